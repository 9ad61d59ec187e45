"""The console's API on a running daemon: its guards, and its changes."""

import io
import socket

import httpx
import numpy as np
import pytest
from PIL import Image

from egzsl_daemon import limits
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.web.api.cameras import freshness
from egzsl_daemon.web.api.routes import console_routes
from egzsl_daemon.web.server import listen
from support.console import Api, halves, strongest_colour
from support.pictures import photo, to_bytes
from support.rig import Rig, headers, until

GUARDED = [
    (min(route.methods), route.path)
    for route in console_routes(None)
    if route.path.startswith("/api/")
]


@pytest.fixture(scope="module")
def rig(broker, tmp_path_factory, tiny_model):
    with Rig(broker, tmp_path_factory.mktemp("console"), tiny_model) as made:
        yield made


@pytest.fixture(scope="module")
def daemon(rig):
    return rig.start()


@pytest.fixture(scope="module")
def api(daemon):
    return Api(daemon)


@pytest.fixture(scope="module")
def stranger(daemon):
    return httpx.Client(base_url=f"http://{daemon.http}", trust_env=False, timeout=60)


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_every_picture_and_change_needs_the_token(daemon, stranger, method, path):
    for attempt in (
        {},
        {"headers": {"Authorization": "Bearer wrong"}},
        {"headers": {"Cookie": f"token={daemon.token}"}},
        {"params": {"token": daemon.token}},
    ):
        assert stranger.request(method, path, **attempt).status_code == 401


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/status", "/api/review", "/none"])
def test_every_response_keeps_other_sites_out(daemon, stranger, path):
    response = stranger.get(path, headers={"Origin": "http://elsewhere.test"})
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert response.headers["cross-origin-resource-policy"] == "same-origin"
    assert response.headers["x-content-type-options"] == "nosniff"
    assert response.headers["cache-control"] == "no-store"
    assert not [name for name in response.headers if name.startswith("access-control")]
    assert daemon.token not in response.text


def test_a_connection_sends_small_answers_without_delay():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_foreign_host_is_refused_even_with_the_token(api):
    assert api.client.get("review", headers={"Host": "elsewhere.test"}).status_code == 403


def test_only_the_consoles_own_files_are_served(stranger):
    assert stranger.get("/static/%2e%2e/access.py").status_code == 404


def test_an_upload_past_the_limit_is_refused(api):
    too_much = bytes(limits.MESSAGE_BYTES + 1)
    assert api.post("teach/photo", too_much, label="x").status_code == 413
    assert api.client.post("command", content=iter([bytes(2**19)] * 2)).status_code == 413


@pytest.mark.parametrize(
    ("path", "body", "query", "reason"),
    [
        ("teach/photo", b"plain words", {"label": "x"}, "not a picture"),
        ("teach/photo", b'{"op": "rollback"}', {"label": "x"}, "not a picture"),
        ("teach/photo", photo("red")[:700], {"label": "x"}, "cut short"),
        ("teach/photo", photo("red"), {"label": " "}, "name is empty"),
        ("teach/photo", photo("red"), {"label": "x" * 201}, "the limit is 200"),
        ("teach/photo", photo("red"), {}, "bad label"),
        ("teach/frame", b"", {"label": "x", "frame": "1-0-0-0"}, "no longer in memory"),
        ("teach/photo", photo("red"), {"label": "x", "existing": True}, "renamed or forgotten"),
        ("describe", {"label": "x", "op": "rollback"}, {}, "unknown field"),
        ("describe", {"label": "x", "description": "y"}, {}, "renamed or forgotten"),
        ("command", {"op": "rollback", "checkpoint": 10**12}, {}, "no longer has that checkpoint"),
        ("command", {"op": "rollback", "checkpont": 1}, {}, "unknown field"),
        ("command", b"", {}, "bad JSON"),
        ("outcome", {"positions": []}, {}, "length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_reason(api, path, body, query, reason):
    response = api.post(path, body, **query)
    assert response.is_client_error
    assert reason in response.text


def test_a_command_that_the_log_refuses_tells_why(api):
    outcome = api.change("command", {"op": "forget", "class": "nothing"})
    assert outcome["refused"] == ["there is no class named 'nothing'"]


def test_a_large_photo_is_shrunk_and_goes_through_the_labels_topic(rig, daemon, api):
    noise = np.random.default_rng(0).integers(0, 256, (900, 1200, 3), np.uint8)
    large = to_bytes(Image.fromarray(noise), "PNG")
    assert len(large) > 3_000_000
    outcome = api.change("teach/photo", large, label="../static", lesson="first")
    assert outcome["refused"] == []
    assert outcome["session"]["shots_added"] == 1
    assert daemon.classes()["../static"] == 1
    (record,) = [m for m in rig.read(".labels") if m.headers() and "static" in headers(m)["label"]]
    assert Image.open(io.BytesIO(record.value())).format == "JPEG"
    assert api.change("teach/photo", large, label="../static", lesson="again")["session"] is None


def test_a_removed_shots_picture_is_gone(api):
    api.change("teach/photo", photo("green"), label="brief")
    (shot,) = [each["shot"] for each in api.get("shots", **{"class": "brief"})["shots"]]
    assert strongest_colour(api.picture("shot", shot=shot)) == "green"
    api.change("command", {"op": "remove", "shot": shot})
    assert api.client.get("pictures/shot", params={"shot": shot}).status_code == 404


def test_a_region_is_taught_from_the_crop_that_was_shown(rig, api):
    def draw(box):
        api.change("command", {"op": "camera", "camera": "gate", "regions": {"bay": {"box": box}}})

    draw([0.5, 0, 1, 1])
    rig.send("", [halves("red", "blue")], key="gate")
    _, bay = until(lambda: api.get("camera", camera="gate")["views"])
    seen = api.picture("seen", frame=bay["id"])
    assert (seen.size, strongest_colour(seen)) == ((64, 64), "blue")

    draw([0, 0, 0.5, 1])
    api.change("teach/frame", label="lorry", frame=bay["id"])
    sent = {"label": "lorry", "camera": "gate", "cropped": "bay", "taken": str(bay["timestamp"])}
    assert sent in [headers(m) for m in rig.read(".labels") if m.headers()]
    nearest = api.get("nearest", frame=bay["id"])[0]
    assert (nearest["label"], nearest["cosine"]) == ("lorry", pytest.approx(1, abs=0.01))
    shot = api.picture("shot", shot=nearest["shot"], side=1000)
    assert (shot.size, strongest_colour(shot)) == ((320, 360), "blue")


def test_a_camera_that_sends_embeddings_has_an_answer_and_no_picture(rig, api):
    rig.send("", [rig.embedding(0, camera="edge")])
    (view,) = until(lambda: api.get("camera", camera="edge")["views"])
    assert not view["pictured"]
    assert api.client.get("pictures/camera", params={"camera": "edge"}).status_code == 404
    assert "no picture" in api.post("teach/frame", label="x", frame=view["id"]).text
    region = {"op": "patch", "camera": "edge", "set": {"regions": {"a": {"box": [0, 0, 1, 1]}}}}
    assert "sends embeddings" in api.post("command", region).text
    assert "no objects" in api.post("command", region | {"set": {"objects": True}}).text


@pytest.mark.parametrize(
    ("camera", "stamped_at", "amiss"),
    [
        ({"answered_at": 995}, 994, {}),
        ({"answered_at": 900}, 899, {"silent_since": 900}),
        ({"answered_at": 960, "silent": True}, 960, {"silent_since": 960}),
        ({"answered_at": 995}, 100, {"off_time": True}),
        ({"answered_at": 995}, 5000, {"off_time": True}),
        ({"answered_at": 995, "refused": 2, "refused_at": 100}, 994, {}),
        ({"refused": 2, "refused_at": 100}, None, {"refused": {"frames": 2, "reason": "why"}}),
    ],
)
def test_a_camera_is_fresh_unless_it_is_silent_late_or_refused(camera, stamped_at, amiss):
    facts = freshness(Camera("gate", 0, refusal="why", **camera).status(), stamped_at, now=1000)
    assert {name: fact for name, fact in facts.items() if fact} == amiss


def test_unlabelled_frames_stay_off_the_disk(rig, daemon, api):
    frame = photo("purple", seed=7)
    rig.send("", [frame], key="private")
    (view,) = until(lambda: api.get("camera", camera="private")["views"])
    api.picture("frame", frame=view["id"])

    def on_disk():
        files = [path for path in daemon.state_dir.rglob("*") if path.is_file()]
        return any(frame[-200:] in path.read_bytes() for path in files if path.exists())

    api.change("command", {"op": "resume"})
    assert not on_disk()
    api.change("teach/frame", label="now a shot", frame=view["id"])
    assert until(on_disk)
