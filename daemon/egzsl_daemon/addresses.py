"""Network addresses, and the passwords that those of cameras hold."""

import hashlib
import re
from urllib.parse import quote

from egzsl_daemon.errors import UserError

_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[\da-f:]+\])(:\d+)?(?=[/?]|$)")


def reachable(host: str) -> str:
    """Where a client on this machine finds a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def http_address(host: str, port: int) -> str:
    shown = reachable(host)
    return f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"


def escape_login(address: str) -> str:
    """FFmpeg ends the host at the first #, / or ?, so one in a password picks another host."""
    scheme, _, rest = address.partition("://")
    login, _, place = rest.rpartition("@")
    if not re.search("[#/?]", login):
        return address
    could_be_a_path = "@" in login or login.startswith("/") or _HOST_AND_PORT.match(login)
    if not could_be_a_path:
        return f"{scheme}://{quote(login, safe=':%', errors='surrogateescape')}@{place}"
    if ":" in login:
        raise UserError(
            "the camera's address could name two hosts; in a password write # as %23, / as %2F "
            "and ? as %3F, and after the host write @ as %40"
        )
    return address


def camera_name(address: str) -> str:
    """The host, and a digest that tells its channels apart. Any other part may hold a password."""
    rest = address.partition("://")[2]
    digest = hashlib.sha256(rest.rpartition("@")[2].encode(errors="replace")).hexdigest()[:4]
    host = _host(rest)
    return f"{host[1] if host else 'camera'}-{digest}"


def redacted(text: str) -> str:
    """Of an address, even a mistyped one, only the scheme and the host. Other text is kept."""
    scheme = found[0] if (found := re.match("[^:@]*://", text)) else ""
    rest = text.removeprefix(scheme)
    has_login = re.search(r":.*@", rest, re.DOTALL)
    if not (scheme or has_login) or _HOST_AND_PORT.fullmatch(rest.rstrip("/")):
        return text
    host = _host(rest)
    return f"{scheme}{host[0]}/..." if host else f"{scheme}..."


def _host(rest: str) -> re.Match[str] | None:
    login, _, place = rest.rpartition("@")
    # After an @ in the path or the query, what looks like a host is the end of a password.
    return None if re.search("[/?&=]", login) else _HOST_AND_PORT.match(place)
