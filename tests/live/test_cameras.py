"""A live source outlasts what its camera does, and says what is wrong."""

import base64
import hashlib
import io
import logging
import re
import time

import av
import numpy as np
import pytest
from PIL import Image

from egzsl_daemon.clients.live import connection
from support.broker import free_port
from support.cameras import Certificate, HttpCamera, Viewer, answer
from support.pictures import photo, to_bytes
from support.rig import until
from support.rtsp import RtspCamera, encoded, plain

NOISE = to_bytes(Image.effect_noise((160, 120), 60).convert("RGB"), "JPEG")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 2)


def warnings(caplog):
    return [message for message in caplog.messages if message.startswith("No frames")]


def test_motion_jpeg_is_sampled_by_arrival_and_outlasts_a_bad_picture(caplog):
    served = []

    def respond(request):
        answer(request, "multipart/x-mixed-replace; boundary=frame")
        while not camera.closed.wait(0.4):
            served.append(jpeg := b"\xff\xd8 not a picture" if len(served) == 2 else photo("red"))
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg + b"\r\n")

    with HttpCamera(respond).serving() as camera, Viewer(camera.url, fps=2) as viewer:
        for _ in range(4):
            viewer.picture()
        # By the 25 frames a second that FFmpeg takes it for, four would take 38.
        assert len(served) < 20
        assert warnings(caplog) == []


@pytest.mark.parametrize(("path", "kind"), [("/now.jpg", "JPEG"), ("/cgi?channel=1", "PNG")])
def test_a_snapshot_address_is_asked_once_a_period_with_a_digest_login(path, kind, caplog):
    asked = []

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def respond(request):
        proof = md5(md5("admin", "cam", "p@dlock"), "abc", md5("GET", path))
        if proof not in request.headers.get("Authorization", ""):
            challenge = 'Digest realm="cam", nonce="abc"'
            return answer(request, "text/plain", b"", 401, WWW_Authenticate=challenge)
        asked.append(time.monotonic())
        return answer(request, f"image/{kind.lower()}", to_bytes(numbered(len(asked)), kind))

    def numbered(number):
        return Image.new("RGB", (64 + number, 48), "red")

    started = time.monotonic()
    with (
        HttpCamera(respond).serving() as camera,
        Viewer(f"http://admin:p%40dlock@{camera.address}{path}", fps=4) as viewer,
    ):
        assert [viewer.picture().width for _ in range(5)] == [65, 66, 67, 68, 69]
        assert asked[4] - started >= 1
        assert warnings(caplog) == []


@pytest.mark.parametrize("path", ["/now.jpg", "/a%40d.JPG", "/cgi"])
def test_a_snapshot_need_not_state_its_length(path, caplog):
    asked = []

    def respond(request):
        asked.append(request.path)
        answer(request, "image/jpeg")
        request.wfile.write(NOISE)

    with HttpCamera(respond).serving() as camera, Viewer(camera.url + path) as viewer:
        assert [viewer.picture().size for _ in range(3)] == [(160, 120)] * 3
    assert (set(asked), warnings(caplog)) == ({path}, [])


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_a_snapshot_is_judged_by_its_data_and_not_its_end_marker(ending):
    kept = len(NOISE) // 2

    def respond(request):
        answer(request, "image/jpeg", NOISE[:kept] + ending)

    with HttpCamera(respond).serving() as camera, Viewer(camera.url) as viewer:
        assert viewer.why() == "what it sent could not be decoded"
        kept = len(NOISE) - 2
        assert viewer.picture().size == (160, 120)


def test_motion_jpeg_may_come_without_boundaries(caplog):
    served = []

    def respond(request):
        answer(request, "video/x-motion-jpeg")
        while not camera.closed.wait(0.2):
            served.append(request.wfile.write(NOISE))

    with HttpCamera(respond).serving() as camera, Viewer(camera.url) as viewer:
        assert viewer.picture().size == (160, 120)
        assert len(served) < 40
        assert warnings(caplog) == []


def transport_stream(video_frames, sound_frames):
    file = io.BytesIO()
    with av.open(file, "w", "mpegts") as container:
        video = container.add_stream("libx264", 25, {"tune": "zerolatency"}, width=64, height=48)
        audio = container.add_stream("mp2", 48_000, layout="mono")
        for index in range(sound_frames):
            if index < video_frames:
                frame = av.VideoFrame.from_image(Image.new("RGB", (64, 48), "red"))
                container.mux(video.encode(frame))
            sound = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.int16), layout="mono")
            sound.sample_rate, sound.pts = 48_000, 1920 * index
            container.mux(audio.encode(sound))
    return file.getvalue()


def test_video_that_stops_while_audio_goes_on_is_reported_and_reconnected(impatient, caplog):
    data, connections = transport_stream(25, 2000), []

    def respond(request):
        connections.append(request)
        answer(request, "video/mp2t")
        request.wfile.write(data[:200_000])
        for at in range(200_000, len(data), 3760):
            request.wfile.write(data[at : at + 3760])
            camera.closed.wait(0.05)

    with HttpCamera(respond).serving() as camera, Viewer(camera.url) as viewer:
        viewer.picture()
        until(lambda: len(connections) > 1)
        assert "gate: its video has stopped, though its audio" in warnings(caplog)[0]


def test_and_so_is_an_rtsp_cameras(impatient, caplog):
    frames = plain("red") + [b""] * 10_000
    with RtspCamera(frames, audio=True).serving() as camera, Viewer(camera.url) as viewer:
        viewer.picture()
        until(lambda: sum(each.startswith(b"PLAY") for each in camera.requests) > 1)
        assert "No frames from gate: it has sent no video" in warnings(caplog)[0]


def test_a_playlist_is_read_at_its_own_pace_and_not_in_bursts():
    segment = transport_stream(50, 50)
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n0.ts\n#EXT-X-ENDLIST\n"
    asked = []

    def respond(request):
        asked.append(request.path)
        answer(request, "application/x-mpegurl", segment if ".ts" in request.path else playlist)

    with HttpCamera(respond).serving() as camera, Viewer(f"{camera.url}/live.m3u8") as viewer:
        for _ in range(4):
            viewer.picture()
        assert asked.count("/0.ts") < 3


@pytest.mark.parametrize("refusal", ["461 Unsupported Transport", "400 Bad Request"])
def test_a_camera_that_refuses_tcp_is_read_over_udp(refusal, caplog):
    caplog.set_level(logging.INFO, "egzsl_daemon")
    with RtspCamera(plain("red"), no_tcp=refusal).serving() as camera:
        with Viewer(camera.url) as viewer:
            assert viewer.picture().getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=8)
            assert "Connected to gate over UDP" in caplog.messages
            assert warnings(caplog) == []
        with Viewer(camera.url, transport="tcp") as viewer:
            assert refusal[:3] in viewer.why()


def test_wide_pixels_are_made_square():
    frames = encoded([Image.new("RGB", (64, 48))] * 10, x264_params="sar=2/1")
    with RtspCamera(frames).serving() as camera, Viewer(camera.url) as viewer:
        assert viewer.picture().size == (128, 48)


def test_a_wrong_password_is_named_and_not_tried_again_at_once(caplog):
    with (
        RtspCamera(plain("red"), login="admin:right").serving() as camera,
        Viewer(f"rtsp://admin:hunter2@{camera.address}/main") as viewer,
    ):
        assert "refuses the user name or password" in viewer.why()
        assert sum(b"Authorization" in each for each in camera.requests) == 1
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("status", "kind", "body", "why"),
    [
        (404, "text/plain", b"", "no stream at that path"),
        (503, "text/plain", b"", "5XX"),
        (200, "text/html", b"<html><title>Log in</title></html>" * 99, "not video or a picture"),
        (200, "image/jpeg", b"", "not video or a picture"),
        (200, "image/jpeg", photo("red")[:300], "could not be decoded"),
    ],
    ids=["missing", "busy", "page", "empty", "cut"],
)
def test_a_bad_answer_is_named_once_and_the_camera_read_when_it_is_well(
    status, kind, body, why, caplog
):
    answers = iter([(kind, body, status)] * 2)

    def respond(request):
        answer(request, *next(answers, ("image/jpeg", photo("red"))))

    with HttpCamera(respond).serving() as camera, Viewer(camera.url) as viewer:
        viewer.picture()
        assert viewer.fault is None
    (warning,) = warnings(caplog)
    assert why in warning


def test_a_closed_port_is_named():
    with Viewer(f"rtsp://127.0.0.1:{free_port()}/main") as viewer:
        assert viewer.why() == "Connection refused"


@pytest.fixture(params=["rtsps", "https"])
def secure(request):
    def camera(certificate):
        if request.param == "rtsps":
            return RtspCamera(plain("red"), tls=certificate.tls).serving()
        respond = lambda each: answer(each, "image/jpeg", photo("red"))  # noqa: E731
        return HttpCamera(respond, certificate.tls).serving()

    return camera


def test_a_self_signed_camera_is_refused_with_the_line_that_trusts_it(secure, tmp_path):
    with secure(Certificate(tmp_path, "IPC")) as camera:
        with Viewer(camera.url) as viewer:
            why = viewer.why()
        (advice,) = re.findall(r'not trusted \(self.signed.*set trust to "(.*)"', why)
        assert len(why) <= 200  # or a report would cut it
        for trust in (advice, ":".join(re.findall("..", advice[7:])).upper(), "any"):
            with Viewer(camera.url, trust=trust) as viewer:
                assert viewer.picture()


def test_a_fingerprint_trusts_that_certificate_alone(secure, tmp_path):
    maker, other = Certificate(tmp_path, "maker"), Certificate(tmp_path, "other")
    own = Certificate(tmp_path, "IPC", maker, "DNS:*.cameras.test")
    with secure(own) as camera:
        with Viewer(camera.url, trust=other.fingerprint) as viewer:
            assert f"not the trusted one, but {own.fingerprint}" in viewer.why()
        with Viewer(camera.url, trust=own.fingerprint) as viewer:
            assert viewer.picture()
            # Another of the same name and maker takes its place, and FFmpeg connects again.
            camera.tls = Certificate(tmp_path, "IPC", maker, "DNS:*.cameras.test").tls
            for session in list(getattr(camera, "viewers", ())):
                session.connection.shutdown(2)
            until(lambda: "not the trusted one" in (viewer.fault or ""))


def test_an_authority_is_trusted_from_the_system_or_a_file(secure, tmp_path, monkeypatch):
    site = Certificate(tmp_path, "site")
    saved = tmp_path / "saved by notepad.crt"
    saved.write_bytes(b"\xef\xbb\xbf" + site.file.read_bytes().replace(b"\n", b"\r\n"))
    with secure(Certificate(tmp_path, "gate", site, "IP:127.0.0.1")) as camera:
        with Viewer(camera.url, trust=str(saved)) as viewer:
            assert viewer.picture()
        monkeypatch.setenv("SSL_CERT_FILE", str(site.file))
        with Viewer(camera.url) as viewer:
            assert viewer.picture()
    elsewhere = Certificate(tmp_path, "yard", site, "DNS:yard.test")
    with secure(elsewhere) as camera, Viewer(camera.url) as viewer:
        assert "mismatch" in viewer.why()


def test_a_playlists_segments_are_fetched_with_its_trust_and_login(tmp_path):
    segment, own = transport_stream(25, 25), Certificate(tmp_path, "IPC")
    playlist = (
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nlost.ts\n"
        f"#EXTINF:1,\n#EXT-X-BYTERANGE:{len(segment)}@7\n0.ts\n#EXT-X-ENDLIST\n"
    )
    files = {
        ("/live.m3u8", None): playlist.encode(),
        ("/0.ts", f"bytes=7-{len(segment) + 6}"): segment,
    }

    def respond(request):
        body = files.get((request.path, request.headers["Range"]), b"")
        known = request.headers["Authorization"] == f"Basic {base64.b64encode(b'me:a@b').decode()}"
        answer(request, "video/mp2t", body, (200 if body else 404) if known else 401)

    with HttpCamera(respond, own.tls).serving() as camera:
        address = f"https://me:a%40b@{camera.address}/live.m3u8"
        with Viewer(address, trust=own.fingerprint) as viewer:
            assert viewer.picture().size == (64, 48)
        with Viewer(address) as viewer:
            assert own.fingerprint in viewer.why()
        with Viewer(address.replace("%40", ""), trust="any") as viewer:
            assert "refuses the user name or password" in viewer.why()


def test_a_redirection_to_an_untrusted_certificate_is_named(tmp_path):
    with (
        HttpCamera(None, Certificate(tmp_path, "IPC").tls).serving() as to,
        HttpCamera(lambda each: answer(each, "", b"", 302, Location=to.url)).serving() as camera,
        Viewer(camera.url) as viewer,
    ):
        assert "redirects to an untrusted https://" in viewer.why()


def test_an_expired_certificate_is_named(secure, tmp_path):
    old = Certificate(tmp_path, "IPC", days=-1)
    with secure(old) as camera, Viewer(camera.url, trust=old.fingerprint) as viewer:
        assert "certificate has expired" in viewer.why()


def test_tls_to_a_plain_port_is_named():
    with HttpCamera(None).serving() as camera, Viewer(f"https://{camera.address}") as viewer:
        assert "does not speak a usable TLS" in viewer.why()
