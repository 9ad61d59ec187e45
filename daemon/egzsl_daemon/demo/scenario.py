"""What the demo does to its daemon, all of it through Kafka."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from egzsl_daemon.clients.labels import LabelsClient
from egzsl_daemon.clients.sources import FrameSource, frame_record, frame_records
from egzsl_daemon.demo.client import TIMEOUT_SECONDS, DemoClient
from egzsl_daemon.demo.scene import KNOWN_BY_NAME, UNKNOWN_THING, belt_seconds, render, render_belt
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.media.decode import open_picture
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.outputs import Prediction
from egzsl_daemon.messages.record import Record

CAMERA, BELT = "packing-table", "belt"
THINGS = (*KNOWN_BY_NAME, UNKNOWN_THING)
FRAMES, SHOTS = 6, 5
SECONDS_EACH = 8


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
        say("5. A second camera finds and follows small things on a belt.")
        self._show_belt()
        seconds = self._client.seconds
        median = statistics.median(seconds[1:]) * 1000  # the first waits to join the group
        say(f"Each frame took {median:.0f} ms, Kafka to Kafka (median of {len(seconds)}).")

    def play_scene(self) -> None:
        """Until interrupted. The belt now brings a thing that its crops have yet to teach."""
        for second in itertools.count():
            self._client.ask(self._frame(THINGS[second // SECONDS_EACH % len(THINGS)]))
            self._client.ask(self._belt_frame(THINGS, second % belt_seconds(THINGS)))
            time.sleep(1)

    def play(self, source: FrameSource, objects: bool) -> None:
        """A user's own frames, with a line for each change of answer."""
        if objects:
            self._find_objects(source.camera)
        for words, _ in itertools.groupby(map(_in_words, self._answers(source))):
            self._say(f"   frame {len(self._client.seconds):>5}: {words}")
        self._say(f"{len(self._client.seconds):,} frames were answered.")

    def _answers(self, source: FrameSource) -> Iterator[Prediction]:
        topic, size = self._kafka.topics.frames.name, self._client.sender.max_bytes
        for frame in frame_records(source, size, topic, source.camera, paced=True):
            open_picture(frame.value or b"", 1)  # a bad frame would never be answered
            yield self._client.ask(frame)

    def _show(self, thing: str) -> None:
        answers = Counter(self._client.ask(self._frame(thing)).label for _ in range(FRAMES))
        heard = ", ".join(f"{label or 'unknown'} x{n}" for label, n in answers.most_common())
        self._say(f"   {FRAMES} frames of a {thing:<14} -> {heard}")

    def _show_belt(self) -> None:
        self._find_objects(BELT)
        frames = belt_seconds(KNOWN_BY_NAME)
        began, labels = time.time() - frames, dict[int, str | None]()
        for second in range(frames):
            stamp = int(1000 * (began + second))
            frame = self._belt_frame(KNOWN_BY_NAME, second)._replace(timestamp=stamp)
            labels |= {each.track: each.label for each in self._client.ask(frame).objects or ()}
        heard = ", ".join(label or "unknown" for label in labels.values())
        self._say(f"   {frames} frames, {len(labels)} tracks -> {heard}")

    def _find_objects(self, camera: str) -> None:
        client = LabelsClient(self._kafka)
        client.send(CameraSetup(camera, objects=True))
        client.wait(TIMEOUT_SECONDS)

    def _belt_frame(self, things: Sequence[str], second: int) -> Record:
        picture = render_belt(things, second, self._random)
        return frame_record(self._kafka.topics.frames.name, BELT, picture)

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


def _in_words(answer: Prediction) -> str:
    if answer.objects is None:
        return answer.label or "unknown"
    counts = Counter(each.label or each.status for each in answer.objects)
    return ", ".join(f"{label} x{n}" for label, n in sorted(counts.items())) or "nothing"
