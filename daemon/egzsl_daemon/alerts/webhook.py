"""Posts each alert as JSON."""

import re

import httpx
import msgspec

from egzsl_daemon.alerts.alert import Alert
from egzsl_daemon.alerts.config import ReceiverConfig
from egzsl_daemon.alerts.receiver import (
    TIMEOUT_SECONDS,
    DeliveryError,
    Receiver,
    RefusedError,
    tls_context,
)
from egzsl_daemon.errors import UserError

_BAD_MESSAGE = (400, 413, 415, 422)


class Webhook(Receiver):
    def __init__(self, config: ReceiverConfig) -> None:
        for name, value in config.headers.items():
            # Checked here, since the client's own complaint would quote the value.
            if not (re.fullmatch(r"[\w-]+", name, re.A) and re.fullmatch(r"[ -~]*", value)):
                raise UserError(f"the header {name!r} needs a plain name and one line of ASCII")
        self._url = config.url
        self._client = httpx.Client(
            headers={name: value.strip() for name, value in config.headers.items()},
            verify=tls_context(config.ca_file),
            timeout=TIMEOUT_SECONDS,
        )
        try:
            self._client.build_request("POST", self._url)
        except httpx.InvalidURL, ValueError:
            raise UserError("the url is not a valid address") from None

    def send(self, alert: Alert, picture: bytes | None) -> None:
        body = msgspec.json.encode(msgspec.structs.asdict(alert) | {"picture": picture})
        headers = {"Content-Type": "application/json", "Idempotency-Key": alert.id}
        try:
            # As a stream, so that the answer's body is never read.
            with self._client.stream("POST", self._url, content=body, headers=headers) as answer:
                code = answer.status_code
        except httpx.ConnectError as error:
            raise DeliveryError(f"cannot connect: {error}") from None
        except (httpx.HTTPError, UnicodeError) as error:  # its text may quote the request
            raise DeliveryError(f"no proper answer came ({type(error).__name__})") from None
        if not 200 <= code < 300:
            kind = RefusedError if code in _BAD_MESSAGE else DeliveryError
            raise kind(f"it answered {code} {httpx.codes.get_reason_phrase(code)}")

    def close(self) -> None:
        self._client.close()
