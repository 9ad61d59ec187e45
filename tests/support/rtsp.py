"""Just enough of an RTSP camera, on loopback, with the habits that real ones have."""

import base64
import contextlib
import itertools
import re
import socket
import socketserver
import struct
import threading
import time
from fractions import Fraction

import av
from PIL import Image

SDP = "v=0\r\ns=test\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
AUDIO = "m=audio 0 RTP/AVP 0\r\na=control:audio\r\n"
FRAMES_EACH_CONNECTION = 60
PAYLOAD_BYTES = 1400


def encoded(pictures, rate=25, encoder="libx264", **options):
    """Each picture's bytes as a camera would send them. Options are the encoder's."""
    codec, packets = av.CodecContext.create(encoder, "w"), []
    codec.pix_fmt, codec.time_base, codec.framerate = "yuv420p", Fraction(1, rate), Fraction(rate)
    codec.options = {"tune": "zerolatency"} | {k.replace("_", "-"): v for k, v in options.items()}
    codec.thread_count = 1
    for index, picture in enumerate(pictures):
        if not index:
            codec.width, codec.height = picture.size
        frame = av.VideoFrame.from_image(picture)
        frame.pts = index
        packets += codec.encode(frame)
    return [bytes(packet) for packet in (*packets, *codec.encode())]


def plain(colour, count=10):
    return encoded([Image.new("RGB", (64, 48), colour)] * count)


class Loopback(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.tls = tls
        self.closed = threading.Event()

    def finish_request(self, request, client):
        with contextlib.suppress(OSError):  # the client has hung up
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client)

    @contextlib.contextmanager
    def serving(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.closed.set()
                self.shutdown()


class RtspCamera(Loopback):
    def __init__(self, frames, rate=25, *, login=None, tls=None, no_tcp=None, audio=False):
        """It repeats the frames. A login is USER:PASSWORD, and `no_tcp` its answer to TCP."""
        super().__init__(_Session, tls)
        self.frames, self.rate, self.no_tcp, self.audio = frames, rate, no_tcp, audio
        self.credentials = base64.b64encode(login.encode()) if login else b""
        self.url = f"{'rtsps' if tls else 'rtsp'}://{self.address}/main"
        self.requests = []
        self.viewers = set()

    def film(self):
        """The frames for a new connection, or None to hang up."""
        return itertools.cycle(self.frames)


class FlakyCamera(RtspCamera):
    def __init__(self, colours, login=None):
        """Each connection shows the next colour and is dropped. For None it is still booting."""
        super().__init__([], 1000, login=login)
        self.colours = iter(colours)

    def film(self):
        colour = next(self.colours, None)
        return colour and plain(colour, FRAMES_EACH_CONNECTION)


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        camera, self.udp_port = self.server, None
        if (film := camera.film()) is None:
            return
        while request := b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b"")):
            camera.requests.append(request)
            status, header, body = self._answer(request)
            number = re.search(rb"CSeq: (\d+)", request)[1].decode()
            self.wfile.write(
                f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{header}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if request.startswith(b"PLAY"):
                threading.Thread(target=self._play, args=(film,), daemon=True).start()
        return

    def _answer(self, request):
        camera = self.server
        if camera.credentials not in request:
            return "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"', ""
        if request.startswith(b"DESCRIBE"):
            return "200 OK", "Session: 1", SDP + AUDIO * camera.audio
        if not request.startswith(b"SETUP"):
            return "200 OK", "Session: 1", ""
        if ports := re.search(rb"client_port=((\d+)-\d+)", request):
            self.udp_port = self.udp_port or int(ports[2])
            transport = f"RTP/AVP;unicast;client_port={ports[1].decode()}"
        elif camera.no_tcp:
            return camera.no_tcp, "Session: 1", ""
        else:
            transport = re.search(rb"RTP/AVP/TCP;unicast;interleaved=\d-\d", request)[0].decode()
        return "200 OK", f"Session: 1\r\nTransport: {transport}", ""

    def _play(self, film):
        camera, numbers, started = self.server, itertools.count(1), time.monotonic()
        camera.viewers.add(self)
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as udp:
            for index, frame in enumerate(film):
                if camera.closed.wait(started + index / camera.rate - time.monotonic()):
                    break
                payloads, stamp = _payloads(frame), int(index * 90_000 / camera.rate) % 2**32
                packets = [
                    struct.pack(
                        "!BBHII", 0x80, 96 + 128 * (at == len(payloads)), n % 2**16, stamp, 1
                    )
                    + payload
                    for at, (payload, n) in enumerate(zip(payloads, numbers, strict=False), 1)
                ]
                if self.udp_port and self.connection.fileno() >= 0:
                    for packet in packets:
                        udp.sendto(packet, ("127.0.0.1", self.udp_port))
                    continue
                parts = [struct.pack("!cBH", b"$", 0, len(packet)) + packet for packet in packets]
                if camera.audio:
                    sound = struct.pack("!BBHII", 0x80, 0, index % 2**16, index * 320, 2)
                    parts.append(struct.pack("!cBH", b"$", 2, 332) + sound + bytes(320))
                self.connection.sendall(b"".join(parts))
            self.connection.shutdown(socket.SHUT_WR)
        camera.viewers.discard(self)


def _payloads(frame):
    """H.264's units, with the large ones in fragments (RFC 6184)."""
    payloads = []
    for unit in frame.split(b"\0\0\1")[1:]:
        if len(unit := unit.rstrip(b"\0")) <= PAYLOAD_BYTES:
            payloads.append(unit)
            continue
        for at in range(1, len(unit), PAYLOAD_BYTES):
            place = 0x80 * (at == 1) + 0x40 * (at + PAYLOAD_BYTES >= len(unit))
            header = bytes([unit[0] & 0xE0 | 28, place | unit[0] & 0x1F])
            payloads.append(header + unit[at : at + PAYLOAD_BYTES])
    return payloads
