"""Who may ask for what."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# Sent with every response. The token travels in a header and never in a cookie, and no other
# origin is ever allowed to set that header, so another site cannot act in a user's name.
BROWSER_RULES = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",  # which keeps frames off the viewer's disk too
}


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
        advice = "This needs the token: open the address that `egzsl-daemon console` prints.\n"
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})


def _host_name(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None
