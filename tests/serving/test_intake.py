import io
import threading

import pytest
from confluent_kafka import Message
from PIL import Image

from egzsl_daemon import limits
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.serving import intake as module
from egzsl_daemon.serving.cameras import Cameras

BATCH = 4


@pytest.mark.parametrize(("waiting", "taken"), [(BATCH, 1), (BATCH + 1, BATCH)])
def test_a_ready_frame_waits_for_the_next_ones_only_behind_a_backlog(waiting, taken, monkeypatch):
    permits, read_views, file = threading.Semaphore(1), module.read_views, io.BytesIO()
    monkeypatch.setattr(module, "read_views", lambda *a: permits.acquire() and read_views(*a))
    Image.new("RGB", (8, 8)).save(file, "PNG")
    intake = module.Intake(Space("m/1", 1), 8, BATCH, 1, Cameras(), max_lag=None)
    intake.add([Message(value=file.getvalue(), timestamp=(1, 1))] * waiting, {})
    if taken > 1:
        threading.Timer(0.2, permits.release, [waiting]).start()
    jobs, rejects = intake.take()
    permits.release(waiting)
    assert (len(jobs), rejects) == (taken, [])


def test_large_messages_are_taken_fewer_at_a_time():
    intake = module.Intake(Space("m/1", 1), 8, 64, 1, Cameras(), max_lag=None)
    large = Message(value=bytes(limits.MESSAGE_BYTES), timestamp=(1, 1))
    intake.add([large], {})
    assert (len(intake) + intake.room) * limits.MESSAGE_BYTES <= module.MOST_BYTES
