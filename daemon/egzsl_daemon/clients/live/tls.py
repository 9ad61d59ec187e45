"""Which certificates FFmpeg is to trust, and why it refused one, which it does not tell."""

import contextlib
import hashlib
import socket
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi

from egzsl_daemon.clients.live.faults import (
    NO_ANSWER,
    TIMEOUT_SECONDS,
    CameraError,
    UnreachableError,
)
from egzsl_daemon.clients.live.source import TRUST_ANY, LiveSource, pem_certificates

_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443, "rtmp": 1935, "rtmps": 443}
_OUT_OF_DATE = (9, 10)  # OpenSSL's codes for a certificate that is not yet valid, or expired


class Trust:
    def __init__(self, source: LiveSource) -> None:
        self._source = source
        self._pinned: tuple[str, str] | None = None
        """The certificate that has the fingerprint, and the host that it is made out to."""

    @contextlib.contextmanager
    def options(self) -> Iterator[dict[str, str]]:
        """For FFmpeg, which takes certificates only as a file."""
        source = self._source
        if source.trust == TRUST_ANY:
            yield {"tls_verify": "0"}
        elif source.trust is None:
            yield {"tls_verify": "1", "ca_file": _system_authorities()}
        else:
            options = {"tls_verify": "1"}
            if source.authorities:
                certificates = pem_certificates(source.authorities)
            else:
                # A camera's own certificate seldom names the address that it was given later.
                certificates, options["verifyhost"] = self._pinned = self._pinned or self._pin()
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "trusted.pem")).write_text(certificates)
                yield options | {"ca_file": str(file)}

    def context(self) -> ssl.SSLContext:
        """The same, for connections that Python makes."""
        source = self._source
        if source.trust == TRUST_ANY:
            return _unchecked()
        if source.fingerprint:
            certificate, _ = self._pinned = self._pinned or self._pin()
            return _trusting_only(certificate)
        if source.authorities:
            context = ssl.create_default_context(cadata=pem_certificates(source.authorities))
        else:
            context = ssl.create_default_context(cafile=_system_authorities())
        # FFmpeg takes a home-made authority that bends the standard, and the two must agree.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def diagnose(self) -> None:
        """Connect as FFmpeg did, and raise what it reports as "Input/output error"."""
        source = self._source
        if source.scheme not in _PORTS:
            return
        if not source.encrypted:
            self._connect(None)
        elif source.fingerprint:
            self._pin()
        else:
            self._verify(self.context())

    def _pin(self) -> tuple[str, str]:
        certificate, _ = self._connect(_unchecked())
        if (found := hashlib.sha256(certificate).hexdigest()) != self._source.fingerprint:
            raise UnreachableError(f"its certificate is not the trusted one, but sha256:{found}")
        fields = self._verify(_trusting_only(certificate))
        names = [n for kind, n in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
        names += [n for part in fields["subject"] for key, n in part if key == "commonName"]
        return ssl.DER_cert_to_PEM_cert(certificate), next(iter(names), "").replace("*", "any")

    def _verify(self, context: ssl.SSLContext) -> dict[str, Any]:
        try:
            return self._connect(context)[1]
        except ssl.SSLCertVerificationError as error:
            if error.verify_code in _OUT_OF_DATE:
                raise UnreachableError(
                    f'its {error.verify_message}; renew it, or set trust to "{TRUST_ANY}"'
                ) from None
            found = hashlib.sha256(self._connect(_unchecked())[0]).hexdigest()
            why = error.verify_message.partition(",")[0]  # the rest names the host
            raise UnreachableError(
                f"its certificate is not trusted ({why}); if it is your camera's, "
                f'set trust to "sha256:{found}"'
            ) from None

    def _connect(self, context: ssl.SSLContext | None) -> tuple[bytes, dict[str, Any]]:
        """The certificate, and its fields if it was checked. Nothing of the login is sent."""
        try:
            parts = urlsplit(f"//{self._source.url.partition('://')[2]}")
            place = parts.hostname, parts.port or _PORTS[self._source.scheme]
            with socket.create_connection(place, TIMEOUT_SECONDS) as plain:
                if context is None:
                    return b"", {}
                with context.wrap_socket(plain, server_hostname=parts.hostname) as secure:
                    return secure.getpeercert(True) or b"", dict(secure.getpeercert() or {})
        except ssl.SSLCertVerificationError:
            raise
        except ssl.SSLError as error:
            raise CameraError(f"that port does not speak a usable TLS ({error.reason})") from None
        except socket.gaierror:
            raise UnreachableError("its host name is not found") from None
        except OSError as error:
            raise UnreachableError(error.strerror or NO_ANSWER) from None
        except ValueError:
            raise UnreachableError("its host or port is mistyped") from None


def _system_authorities() -> str:
    """The bundled FFmpeg looks only where Red Hat keeps them."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def _trusting_only(certificate: str | bytes) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=certificate)
    context.check_hostname, context.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _unchecked() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
