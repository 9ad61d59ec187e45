"""HTTP cameras and certificates on loopback, and a reader of any camera."""

import contextlib
import hashlib
import http.server
import io
import queue
import ssl
import subprocess

from PIL import Image

from egzsl_daemon.clients.live.camera import LiveCamera
from egzsl_daemon.clients.live.source import LiveSource
from support.rig import until
from support.rtsp import Loopback


class HttpCamera(Loopback):
    def __init__(self, respond, tls=None):
        """`respond` is given each request's handler."""
        handler = type("Handler", (http.server.BaseHTTPRequestHandler,), {})
        handler.do_GET, handler.log_message = respond, lambda *_: None
        super().__init__(handler, tls)
        self.url = f"{'https' if tls else 'http'}://{self.address}"


def answer(request, kind, body=None, status=200, **headers):
    """With no body, the caller goes on to write one."""
    request.send_response(status)
    request.send_header("Content-Type", kind)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    if body is not None:
        request.send_header("Content-Length", len(body))
    request.end_headers()
    request.wfile.write(body or b"")


class Certificate:
    def __init__(self, folder, name, issuer=None, names="", days=2):
        """Self-signed, unless it has an issuer."""
        self.file, self.key = folder / f"{name}.pem", folder / f"{name}.key"
        curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        request = ["req", "-new", *curve, "-keyout", self.key, "-subj", f"/CN={name}"]
        request += ["-addext", f"subjectAltName={names}" if names else "basicConstraints=CA:TRUE"]
        signer = ["-CA", issuer.file, "-CAkey", issuer.key] if issuer else ["-key", self.key]
        sign = ["x509", "-req", "-copy_extensions", "copy", "-days", str(days), *signer]
        made = subprocess.run(["openssl", *request], check=True, capture_output=True).stdout
        signed = subprocess.run(["openssl", *sign], input=made, check=True, capture_output=True)
        self.file.write_bytes(signed.stdout)
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(signed.stdout.decode()))
        self.fingerprint = f"sha256:{digest.hexdigest()}"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.file, self.key)


class Viewer(LiveCamera):
    def __init__(self, address, fps=5, **settings):
        self.frames = queue.Queue()
        source = LiveSource(address, fps, **settings)
        source.check()
        super().__init__("gate", source, self.frames, 10**6)

    def picture(self):
        with contextlib.suppress(queue.Empty):
            return Image.open(io.BytesIO(self.frames.get(timeout=60).jpeg))
        raise AssertionError(self.error or self.fault)

    def why(self):
        """The fault of a camera that must give no frame."""
        until(lambda: self.fault or self.error or not self.frames.empty())
        assert self.frames.empty()
        return self.fault

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        assert self.error is None
