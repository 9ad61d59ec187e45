"""Sends the frames of any number of cameras, and a report on each that gives none."""

import contextlib
import logging
import queue
import time
from collections.abc import Callable, Container, Mapping

from confluent_kafka import murmur2

from egzsl_daemon.clients.live.camera import LiveCamera, LiveFrame
from egzsl_daemon.clients.live.source import LiveSource
from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.clients.sources import frame_record
from egzsl_daemon.kafka.admin import UnavailableError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.limits import NAME_LENGTH
from egzsl_daemon.messages.record import Record
from egzsl_daemon.worker import Worker

log = logging.getLogger(__name__)

TEND_SECONDS = 0.5
SHARE_SECONDS = 5.0
REPORT_SECONDS = 60.0
"""A report is repeated, for a daemon that has started since."""
HANG_UP_SECONDS = 2.0


class Publisher(Worker):
    saves_state = True

    def __init__(
        self,
        kafka: KafkaConfig,
        sources: Mapping[str, LiveSource],
        *,
        sender: Sender | None = None,
        partitions: Callable[[], Container[int]] | None = None,
        attended: bool = False,
    ) -> None:
        """Without a `sender` it makes its own, once Kafka answers.

        With `partitions` it reads only the cameras whose frames go to those. Replicas thereby share
        the cameras as they share the partitions, and take over those of one that is lost.

        An `attended` one has a person to read its log. It sends no reports, and fails if its
        camera refuses it from the start.
        """
        super().__init__("publisher")
        self.sent = 0
        self._kafka, self._topic, self._sources = kafka, kafka.topics.frames, sources
        self._sender, self._partitions, self._attended = sender, partitions, attended
        self._frames: queue.Queue[LiveFrame] = queue.Queue(2 * len(sources) + 8)
        self._cameras: dict[str, LiveCamera] = {}
        self._reports: dict[str, tuple[str, float]] = {}
        self._partition_count = 0
        self._tend_at = self._count_at = 0.0
        self._unavailable = ""

    def step(self) -> None:
        if (sender := self._sender or self._make_sender()) is None:
            self.stopping.wait(SHARE_SECONDS)
            return
        if time.monotonic() >= self._tend_at:
            self._share_out(sender)
            self._report(sender)
            sender.pump()
            self._tend_at = time.monotonic() + TEND_SECONDS
        with contextlib.suppress(queue.Empty):
            self._send(sender, self._frames.get(timeout=TEND_SECONDS))

    def finish(self) -> None:
        """A camera that is not told goes on sending over UDP, and may allow only one client."""
        for camera in self._cameras.values():
            camera.stopping.set()
        deadline = time.monotonic() + HANG_UP_SECONDS
        for camera in self._cameras.values():
            camera.join(max(0, deadline - time.monotonic()))
        if self._sender:
            self._sender.flush()

    def _make_sender(self) -> Sender | None:
        try:
            self._sender = Sender(self._kafka.cluster, self._topic, unattended=True)
        except UnavailableError as error:
            if not self._unavailable:
                log.warning("The cameras have to wait: %s", error)
            self._unavailable = str(error)
        return self._sender

    def _share_out(self, sender: Sender) -> None:
        ours = self._ours(sender)
        for name in self._cameras.keys() - ours:
            log.info("Leaving the camera %s to the replica that has its partition", name)
            self._cameras.pop(name).stopping.set()
        for name in ours - self._cameras.keys():
            self._cameras[name] = LiveCamera(
                name, self._sources[name], self._frames, sender.max_bytes, attended=self._attended
            )
            self._cameras[name].start()

    def _ours(self, sender: Sender) -> set[str]:
        if self._partitions is None:
            return set(self._sources)
        if time.monotonic() >= self._count_at:
            with contextlib.suppress(UnavailableError):
                self._partition_count = sender.describe().partitions
            self._count_at = time.monotonic() + SHARE_SECONDS
        owned, count = self._partitions(), self._partition_count
        return {name for name in self._sources if count and murmur2(name.encode(), count) in owned}

    def _report(self, sender: Sender) -> None:
        faults, now = {name: each.fault for name, each in self._cameras.items()}, time.monotonic()
        for _ in range(self._frames.qsize()):  # a frame that followed its report would undo it
            self._send(sender, self._frames.get())
        for name, fault in faults.items():
            if error := self._cameras[name].error:
                raise error
            reported, at = self._reports.get(name, ("", 0.0))
            if fault and not self._attended and (fault != reported or now - at > REPORT_SECONDS):
                self._reports[name] = fault, now
                sender.send(fault_record(self._topic.name, name, fault))

    def _send(self, sender: Sender, frame: LiveFrame) -> None:
        record = frame_record(self._topic.name, frame.camera, frame.jpeg)
        sender.send(record._replace(timestamp=int(frame.arrived * 1000)))
        self._reports.pop(frame.camera, None)
        self.sent += 1


def fault_record(topic: str, camera: str, fault: str) -> Record:
    return Record(topic, camera.encode(), b"", [("camera", camera), ("fault", fault[:NAME_LENGTH])])
