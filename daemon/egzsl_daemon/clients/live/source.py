"""Where a live camera is, and how to read it."""

import re
import ssl
from pathlib import Path
from typing import Literal

import msgspec

from egzsl_daemon.addresses import camera_name, escape_login
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import read_text

MOST_FPS = 100_000
TRUST_ANY = "any"

Transport = Literal["auto", "tcp", "udp"]


class LiveSource(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A [cameras.NAME] table of the config file."""

    address: str
    fps: float = 1.0
    trust: str | None = None
    """A certificate's fingerprint, a file of authorities, or "any". Default: the system's."""
    transport: Transport = "auto"

    def __repr__(self) -> str:
        return "LiveSource(...)"  # the address may hold a password

    @property
    def scheme(self) -> str:
        """Empty for a webcam."""
        return self.address.partition("://")[0].lower() if "://" in self.address else ""

    @property
    def url(self) -> str:
        return escape_login(self.scheme + self.address[len(self.scheme) :])

    @property
    def encrypted(self) -> bool:
        return self.scheme in ("rtsps", "https", "rtmps")

    @property
    def fingerprint(self) -> str | None:
        """In lower-case hex, if `trust` is one, as we, OpenSSL or a browser print it."""
        digits = re.sub(r"^sha256:|[: ]", "", (self.trust or "").lower())
        return digits if re.fullmatch("[0-9a-f]{64}", digits) else None

    @property
    def authorities(self) -> Path | None:
        is_file = self.trust and self.trust != TRUST_ANY and not self.fingerprint
        return Path(self.trust).expanduser() if self.trust and is_file else None

    def check(self) -> None:
        """Raises UserError for what no waiting would mend."""
        if not is_live(self.address):
            raise UserError("the address must begin like rtsp:// or http://, or be /dev/videoN")
        if self.scheme and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^\0\r\n]+", self.url):
            raise UserError("the address is not of the form SCHEME://HOST/PATH")
        if not 0 < self.fps <= MOST_FPS:
            raise UserError("fps takes a number above 0")
        if self.transport != "auto" and self.scheme != "rtsp":
            raise UserError("transport is for rtsp:// addresses")
        if self.trust and not self.encrypted:
            raise UserError("trust is for rtsps:// and https://; this address is not encrypted")
        if file := self.authorities:
            if str(file).lower().startswith("sha256:"):
                raise UserError("a fingerprint has 64 hexadecimal digits")
            try:
                ssl.create_default_context(cadata=pem_certificates(file) or "none")
            except ssl.SSLError as error:
                raise UserError(f"{file} holds no certificate in PEM form") from error


def pem_certificates(file: Path) -> str:
    """Without the comments and the byte order mark that TLS libraries stumble over."""
    blocks = re.findall(rf"{ssl.PEM_HEADER}[\w+/=\s]+{ssl.PEM_FOOTER}", read_text(file), re.ASCII)
    return "\n".join(blocks)


def is_live(source: str) -> bool:
    return "://" in source or source.isdecimal() or source.startswith(("/dev/video", "/dev/v4l/"))


def live_name(source: str) -> str:
    if "://" in source:
        return camera_name(escape_login(source))
    return f"webcam-{Path(source).name.removeprefix('video')}"
