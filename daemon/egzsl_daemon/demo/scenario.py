"""What the demo does to its daemon, all of it through Kafka."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from egzsl_daemon.clients.labels import LabelsClient
from egzsl_daemon.clients.sources import FrameSource, frame_record, frame_records
from egzsl_daemon.demo.client import TIMEOUT_SECONDS, DemoClient
from egzsl_daemon.demo.scene import KNOWN_BY_NAME, UNKNOWN_THING, render
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.media.decode import open_picture
from egzsl_daemon.messages.record import Record

CAMERA = "packing-table"
FRAMES, SHOTS = 6, 5
SCENE_FPS, SECONDS_EACH = 1, 8


class Scenario:
    def __init__(self, kafka: KafkaConfig, say: Callable[[str], None]) -> None:
        self._kafka = kafka
        self._say = say
        # It sends one frame at a time, since the embedded broker would drop a backlog.
        self._client = DemoClient(kafka)
        self._random = np.random.default_rng(0)

    def tell(self) -> None:
        say = self._say
        say(f"1. The daemon knows only three names: {', '.join(KNOWN_BY_NAME)}.")
        for thing in KNOWN_BY_NAME:
            self._show(thing)
        say("2. Something that it has never heard of comes into view.")
        self._show(UNKNOWN_THING)
        labels = self._kafka.topics.labels.name
        say(f"3. {SHOTS} photos of it go to {labels}, labelled {UNKNOWN_THING}.")
        self._teach(UNKNOWN_THING)
        say("4. New frames, with no restart.")
        for thing in (UNKNOWN_THING, *KNOWN_BY_NAME):
            self._show(thing)
        seconds = self._client.seconds
        median = statistics.median(seconds[1:]) * 1000  # the first waits to join the group
        say(f"Each frame took {median:.0f} ms, Kafka to Kafka (median of {len(seconds)}).")

    def play_scene(self) -> None:
        """Until interrupted."""
        for thing in itertools.cycle((*KNOWN_BY_NAME, UNKNOWN_THING)):
            for _ in range(SCENE_FPS * SECONDS_EACH):
                self._client.ask(self._frame(thing))
                time.sleep(1 / SCENE_FPS)

    def play(self, source: FrameSource) -> None:
        """A user's own frames, with a line for each change of answer."""
        for label, _ in itertools.groupby(self._labels(source)):
            self._say(f"   frame {len(self._client.seconds):>5}: {label or 'unknown'}")
        self._say(f"{len(self._client.seconds):,} frames were answered.")

    def _labels(self, source: FrameSource) -> Iterator[str | None]:
        topic, size = self._kafka.topics.frames.name, self._client.sender.max_bytes
        for frame in frame_records(source, size, topic, source.camera, paced=True):
            open_picture(frame.value or b"", 1)  # a bad frame would never be answered
            yield self._client.ask(frame).label

    def _show(self, thing: str) -> None:
        answers = Counter(self._client.ask(self._frame(thing)).label for _ in range(FRAMES))
        heard = ", ".join(f"{label or 'unknown'} x{n}" for label, n in answers.most_common())
        self._say(f"   {FRAMES} frames of a {thing:<14} -> {heard}")

    def _teach(self, thing: str) -> None:
        client, started = LabelsClient(self._kafka), time.monotonic()
        for _ in range(SHOTS):
            client.send(render(thing, self._random), label=thing)
        client.end_session()
        event = client.wait(TIMEOUT_SECONDS).event
        seconds = time.monotonic() - started
        self._say(f"   After {seconds:.1f} s the daemon serves {event.classes} classes.")

    def _frame(self, thing: str) -> Record:
        return frame_record(self._kafka.topics.frames.name, CAMERA, render(thing, self._random))
