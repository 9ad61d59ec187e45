"""Just enough of an RTSP camera: H.264 over TCP, with a connection that keeps dropping."""

import base64
import re
import socketserver
import struct
from fractions import Fraction

import av
from PIL import Image

SDP = "v=0\r\ns=test\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"
FRAMES_EACH_CONNECTION = 60


class FlakyCamera(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, colours, login=None):
        """Each connection shows the next colour. A login is USER:PASSWORD."""
        super().__init__(("127.0.0.1", 0), _Session)
        self.colours = iter(colours)
        self.credentials = base64.b64encode(login.encode()) if login else b""
        self.address = f"127.0.0.1:{self.server_address[1]}"


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        if (colour := next(self.server.colours, None)) is None:
            return None  # it is still booting
        while request := b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b"")):
            body = SDP if request.startswith(b"DESCRIBE") else ""
            number = re.search(rb"CSeq: (\d+)", request)[1].decode()
            if self.server.credentials not in request:
                self.wfile.write(
                    f"RTSP/1.0 401 Unauthorized\r\nCSeq: {number}\r\n"
                    'WWW-Authenticate: Basic realm="camera"\r\n\r\n'.encode()
                )
                continue
            self.wfile.write(
                f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\nSession: 1\r\n"
                "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if request.startswith(b"PLAY"):
                return self._play(colour)
        return None

    def _play(self, colour):
        codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt = 64, 48, "yuv420p"
        codec.time_base, codec.options = Fraction(1, 30), {"tune": "zerolatency"}
        sequence = 0
        for index in range(FRAMES_EACH_CONNECTION):
            frame = av.VideoFrame.from_image(Image.new("RGB", (64, 48), colour))
            frame.pts = index
            for packet in codec.encode(frame):
                for unit in re.split(b"\0?\0\0\1", bytes(packet))[1:]:
                    sequence += 1
                    rtp = struct.pack("!BBHII", 0x80, 96, sequence, 3000 * index, 1) + unit
                    self.wfile.write(struct.pack("!cBH", b"$", 0, len(rtp)) + rtp)
