"""Contenders on one Apache Kafka node, and the frames to feed them. Shared by the benchmarks."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from confluent_kafka import Consumer, TopicPartition
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.models import cache_path
from egzsl_daemon.media.files import files_under, is_picture
from support.broker import Broker
from support.rig import Rig, until

PEERS = Path(__file__).with_name("peers.py")
PLAIN_ONNX = cache_path() / "benchmarks" / "plain.onnx"


def plain_onnx(engine):
    """The path of torch's own ONNX export, which is made if this peer's engine reads it."""
    if engine in ("onnx", "openvino") and not PLAIN_ONNX.exists():
        PLAIN_ONNX.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, PEERS, "export", PLAIN_ONNX], check=True)
    return PLAIN_ONNX


@contextlib.contextmanager
def arena():
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder) / "kafka") as broker,
        contextlib.ExitStack() as stack,
    ):
        yield Arena(broker, Path(folder), stack)


class Arena:
    def __init__(self, broker, folder, stack):
        self.broker, self.folder, self.stack = broker, folder, stack

    def rig(self, model=DEFAULT_MODEL, partitions=1):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        rig = self.stack.enter_context(Rig(self.broker, folder, model, partitions))
        rig.defaults = []  # the product's own defaults, not the tests' hurried ones
        return rig

    def daemon(self, *options, model=DEFAULT_MODEL, classes=100):
        """With five shots of each class, so that all of the learning code is at work."""
        contender = Contender(self.rig(model))
        contender.daemon = contender.rig.start(*options)
        contender.rig.teach(contender.daemon, [f"thing {number}" for number in range(classes)])
        contender.process = contender.daemon.process
        return contender

    def peer(self, engine):
        contender = Contender(self.rig())
        arguments = [engine, self.broker.address, contender.rig.topic, plain_onnx(engine)]
        contender.process = subprocess.Popen([sys.executable, PEERS, *arguments])
        self.stack.callback(contender.process.kill)
        return contender


class Contender:
    """Anything that answers a topic of frames on a topic of predictions."""

    def __init__(self, rig):
        self.rig, self.process, self.daemon = rig, None, None
        rig.create(".predictions")
        self._answers = TopicPartition(f"{rig.topic}.predictions", 0)
        settings = {"bootstrap.servers": rig.broker.address, "group.id": "clock", "log_level": 0}
        self._consumer = Consumer(settings)

    def answered(self):
        return self._consumer.get_watermark_offsets(self._answers, 60)[1]

    def wait_for(self, count):
        until(lambda: self.answered() >= count, 1800)

    def rate(self, values, timestamps=None, **options):
        """Frames a second through a backlog, which is stored while the contender is held still."""
        process, goal = psutil.Process(self.process.pid), self.answered() + len(values)
        process.suspend()
        if timestamps is None:
            self.rig.send("", values, **options)
        for value, timestamp in zip(values, timestamps or (), strict=False):
            self.rig.producer.produce(self.rig.topic, value, timestamp=timestamp, **options)
        self.rig.producer.flush()
        started = time.perf_counter()
        process.resume()
        self.wait_for(goal)
        return len(values) / (time.perf_counter() - started)


def full_hd_frames(photos, count):
    """Distinct 1080p JPEGs with real detail: mosaics of the photos under a folder."""
    paths, random = list(filter(is_picture, files_under(photos))), np.random.default_rng(0)
    frames = []
    for _ in range(count):
        frame, file = Image.new("RGB", (1920, 1080)), io.BytesIO()
        for cell, path in enumerate(random.choice(paths, 6)):
            frame.paste(Image.open(path).resize((640, 540)), (cell % 3 * 640, cell // 3 * 540))
        frame.save(file, "JPEG", quality=90)
        frames.append(file.getvalue())
    return frames


def embedding_messages(rig, count, looks):
    return [json.dumps(each).encode() for each in rig.frames(count, looks=looks, cameras=40)]
