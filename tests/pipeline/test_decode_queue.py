import io
import threading

import pytest
from confluent_kafka import Message
from PIL import Image

from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pipeline.cameras import Cameras
from egzsl_daemon.pipeline.decode_queue import DecodeQueue

BATCH = 4


@pytest.mark.parametrize(("waiting", "taken"), [(BATCH, 1), (BATCH + 1, BATCH)])
def test_a_ready_frame_waits_for_the_next_ones_only_behind_a_backlog(waiting, taken):
    queue = DecodeQueue(Space("m/1", 1), 8, BATCH, 1, Cameras(), max_lag=None)
    # Slowing this queue alone, since another test's decoder may still be at work.
    permits, decode, file = threading.Semaphore(1), queue._decode, io.BytesIO()
    queue._decode = lambda *a: permits.acquire() and decode(*a)
    Image.new("RGB", (8, 8)).save(file, "PNG")
    queue.add([Message(value=file.getvalue(), timestamp=(1, 1))] * waiting, {})
    if taken > 1:
        threading.Timer(0.2, permits.release, [waiting]).start()
    decoded = queue.take()
    permits.release(waiting)
    assert (len(decoded.jobs), decoded.rejects) == (taken, [])
