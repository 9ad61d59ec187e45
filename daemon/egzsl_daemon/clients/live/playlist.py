"""Fetches HLS over https, since FFmpeg applies its TLS options to the first request alone."""

import base64
import http.client
import io
import ssl
import urllib.request
from urllib.error import HTTPError
from urllib.parse import unquote_to_bytes, urlsplit

from egzsl_daemon.clients.live.faults import (
    CONNECTION_LOST,
    TIMEOUT_SECONDS,
    CameraError,
    refusal,
)

MOST_BYTES = 2**27


class PlaylistFetcher:
    def __init__(self, context: ssl.SSLContext) -> None:
        self.fault: CameraError | None = None
        """Why the last request failed."""
        self._opener = urllib.request.OpenerDirector()  # with no handler for file: or ftp:
        for handler in (
            urllib.request.HTTPSHandler(context=context),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPErrorProcessor(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.UnknownHandler(),
        ):
            self._opener.add_handler(handler)

    def open(self, url: str, _flags: int, options: dict[str, str]) -> io.BytesIO:
        """PyAV's `io_open`. A failure gives an empty file, so a lost segment costs only itself."""
        self.fault = None
        try:
            with self._opener.open(_request(url, options), timeout=TIMEOUT_SECONDS) as response:
                return io.BytesIO(response.read(MOST_BYTES))
        except HTTPError as error:
            error.close()
            self.fault = refusal(error.code)
        except (OSError, ValueError, http.client.HTTPException) as error:
            untrusted = isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError)
            why = "its playlist leads to a host whose certificate is not trusted"
            self.fault = CameraError(why if untrusted else CONNECTION_LOST)
        return io.BytesIO()


def _request(url: str, options: dict[str, str]) -> urllib.request.Request:
    """FFmpeg keeps the login in a relative address, and so only for the playlist's own host."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    if login:
        basic = base64.b64encode(unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {basic}")
    if "end_offset" in options:
        request.add_header("Range", f"bytes={options['offset']}-{int(options['end_offset']) - 1}")
    return request
