"""The index and the pictures on a real broker."""

import base64
import contextlib
import time

import pytest

from egzsl_daemon.clients.events import FrameRef
from egzsl_daemon.history import worker as worker_module
from egzsl_daemon.history.pictures import DAY, Pictures
from egzsl_daemon.history.queries import Query
from egzsl_daemon.history.worker import HistoryWorker
from egzsl_daemon.settings import Settings
from support.events import kafka_of, label_event, prediction
from support.pictures import photo
from support.rig import until

START = int(time.time() - 3600) * 1000


@pytest.fixture
def following(rig, monkeypatch):
    monkeypatch.setattr(worker_module, "PAUSE_SECONDS", 0.05)
    rig.create(".events")
    rig.create(".predictions")

    @contextlib.contextmanager
    def run(**settings):
        worker = HistoryWorker(Settings(kafka_of(rig), rig.folder / "box", ("", 0), "", **settings))
        worker.start()
        try:
            yield worker
        finally:
            worker.stopping.set()
            worker.join()
        assert worker.error is None

    return run


def labels(worker):
    return [each.label for each in worker.history.intervals(Query())]


def test_the_index_outlives_restarts_expiry_and_damage_and_holds_one_group(rig, following):
    junk = [b"", b'{"type": "label", "label": "\xff"}', b"[" * 5000, label_event(2**70, "far")]
    rig.send(".events", [*junk, label_event(START, "car"), label_event(START, "x", group="trial")])
    rig.send(".predictions", [prediction(START + 1000 * n) for n in range(6)])
    rig.send(".predictions", [prediction(START + 9000, group="trial"), *junk])
    with following() as worker:
        until(lambda: labels(worker) == ["car"] and worker.history.caught_up_at)
        assert worker.history.totals(Query())[0].seconds == 5

    rig.delete(".events")
    until(lambda: f"{rig.topic}.events" not in rig.admin.list_topics(timeout=30).topics)
    rig.create(".events")
    rig.send(".events", [label_event(START + 3000, "van")])
    with following() as worker:
        until(lambda: labels(worker) == ["car", "van"])
        assert worker.problem is None

    (rig.folder / "box/history/index.sqlite").write_bytes(b"damaged" * 1000)
    with following() as worker:
        until(lambda: list(rig.folder.glob("box/history/*.damaged-*")))
        until(lambda: labels(worker) == ["van"])


def test_a_frame_shows_while_its_topic_holds_it_or_a_copy_was_asked_for(rig, following):
    red, blue = photo("red"), photo("blue")
    as_json = {"camera": "gate", "image": base64.b64encode(blue).decode()}
    sent = [(red, "gate"), (red, "yard"), (as_json, None), (rig.embedding(0), "gate")]
    for offset, (value, key) in enumerate(sent):
        rig.send("", [value], key=key, timestamp=START + offset)
    first, third = FrameRef("gate", 0, 0, START), FrameRef("gate", 0, 2, START + 2)

    rig.send(".events", [label_event(START, "red", offset=0)])
    with following() as worker:
        until(lambda: labels(worker))
        pictures = worker.pictures
        assert (pictures.of(first), pictures.of(third)) == (red, blue)
        assert pictures.find("gate", START + 1) == third
        assert pictures.find("gate", START + 3) is pictures.find("gate", START - DAY) is None
        for other in (
            (0, 1, START + 1),
            (0, 0, 5),
            (0, 3, START + 3),
            (0, 4, 5),
            (0, 99, 5),
            (7, 0, 5),
        ):
            assert pictures.of(FrameRef("gate", *other)) is None
    assert not (rig.folder / "box/history/pictures").exists()

    rig.send(".events", [label_event(START + 2, "blue", offset=2)])
    with following(picture_days=1) as worker:
        until(lambda: list(rig.folder.glob("box/history/pictures/*.frame")))
    rig.expire("")
    pictures = Pictures(kafka_of(rig), rig.folder / "box")
    pictures.prune()
    assert (pictures.of(first), pictures.of(third)) == (None, blue)

    Pictures(kafka_of(rig), rig.folder / "box", keep_days=0.01).prune()
    assert pictures.of(third) is None
