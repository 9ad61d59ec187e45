"""Who may ask for what."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """Everything under /api/ needs the token, except the status on loopback."""

    def __init__(self, app: ASGIApp, token: str, on_loopback: bool) -> None:
        self._app = app
        self._expected = f"Bearer {token}".encode()
        self._on_loopback = on_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers, path = Headers(scope=scope), scope["path"]
        # A site that points its own name at 127.0.0.1 could otherwise read our answers.
        if self._on_loopback and not is_loopback(_host_name(headers.get("host", ""))):
            return PlainTextResponse("This server answers only to localhost.\n", 403)
        if not path.startswith("/api/") or (path == "/api/status" and self._on_loopback):
            return None
        if secrets.compare_digest(headers.get("authorization", "").encode(), self._expected):
            return None
        advice = "This needs the token: open the address that the daemon printed.\n"
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None
