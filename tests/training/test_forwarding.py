"""No record on a labels topic with several partitions holds up the others."""

import io

import numpy as np
from confluent_kafka import Producer
from PIL import Image

from support.rig import until


def test_labels_too_large_to_copy_are_shrunk_or_refused_and_hold_up_no_others(rig):
    rig.create(".labels", partitions=2, **{"max.message.bytes": "5000000"})
    noise, photo = np.random.default_rng(0).integers(0, 256, (800, 800, 3), np.uint8), io.BytesIO()
    Image.fromarray(noise).save(photo, "PNG")
    rig.producer = Producer({"bootstrap.servers": rig.broker.address, "message.max.bytes": 10**7})
    rig.send(".labels", [photo.getvalue(), b"x" * 2_000_000], headers={"label": "a"}, partition=1)
    rig.send(".labels", rig.shots(["b"]), partition=1)

    daemon = rig.start()

    until(lambda: daemon.classes() == {"a": 1, "b": 5})
    (letter,) = rig.dead_letters(1)
    assert (letter["partition"], letter["offset"]) == ("1", "1")
    assert "partition 0" in letter["error"]
