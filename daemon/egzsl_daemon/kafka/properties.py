"""The user's librdkafka properties: reading them, checking them and keeping their secrets."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from confluent_kafka import KafkaException, Producer

from egzsl_daemon.errors import UserError
from egzsl_daemon.text import read_text

log = logging.getLogger(__name__)

_SECRET = re.compile(r"password|passphrase|secret|\.pem\s*=|\.config\s*=|\.extensions\s*=", re.I)
_PLAIN_NAME = re.compile(r"(?!sasl|ssl)[a-z]+(\.[a-z]+)+")
_NO_SUCH_PROPERTY = "egzsl.end.of.check"


def read_properties(path: Path) -> dict[str, str]:
    """Errors give a line's number rather than its text, any of which could be a password."""
    properties = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        key, equals, value = (part.strip() for part in line.partition("="))
        if not key or key.startswith("#"):
            continue
        well_formed = equals and re.fullmatch(r"[\w.]+", key)
        if fault := _fault(key, value) if well_formed else "expected property=value":
            raise UserError(f"{path}, line {number}: {fault}")
        properties[key] = value
    return properties


def _fault(key: str, value: str) -> str | None:
    # librdkafka sets properties in order and stops at the first bad one, so no client is made.
    try:
        Producer({key: value, _NO_SUCH_PROPERTY: ""})
    except (KafkaException, TypeError, ValueError) as error:
        if _NO_SUCH_PROPERTY in str(error):
            return None
        if re.search(r"No such configuration property|Java", str(error)):
            plain = _PLAIN_NAME.fullmatch(key) and not _SECRET.search(f"{key}={value}")
            name = f"property {key}" if plain and value.strip("=") else "such property"
            return f"librdkafka has no {name}; its names differ from Java's in places"
    return "librdkafka does not take this value for the property"


def check_protocol(properties: Mapping[str, str]) -> None:
    """librdkafka ignores TLS and SASL settings that `security.protocol` does not turn on."""
    protocol = properties.get("security.protocol", "PLAINTEXT").upper()
    given = {part for key, value in properties.items() if value for part in key.split(".")[:2]}
    tls, sasl = "ssl" in given, "sasl" in given
    if not protocol.endswith("SSL") and (tls or (sasl and protocol == "PLAINTEXT")):
        raise UserError(
            f"--kafka-config has {'ssl' if tls else 'sasl'}.* settings, but they would be ignored "
            "and everything sent in plain text; set security.protocol="
            f"{'SASL_SSL' if sasl else 'SSL'}, or remove them"
        )
    if sasl and protocol == "SSL":
        log.warning("The sasl.* settings are ignored: they need security.protocol=SASL_SSL")


def redact(message: str, properties: Mapping[str, str]) -> str:
    """Blank out every word of a secret value, since librdkafka quotes what it cannot parse."""
    secrets = (value for key, value in properties.items() if _SECRET.search(f"{key}={value}"))
    words = {word for value in secrets for word in re.findall(r"[^\s=,]+", value)}
    for word in sorted(words, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", "***", message)
    return message
