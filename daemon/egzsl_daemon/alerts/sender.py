"""One receiver's thread. Each reads the events for itself, so a dead one holds up no other."""

import io
import logging
import time
from collections.abc import Iterator, Mapping

from egzsl_daemon.alerts.alert import Alert
from egzsl_daemon.alerts.answers import Answers
from egzsl_daemon.alerts.config import ReceiverConfig, Rule, milliseconds
from egzsl_daemon.alerts.matcher import Matcher, Source
from egzsl_daemon.alerts.mqtt_topics import slug
from egzsl_daemon.alerts.outbox import Outbox
from egzsl_daemon.alerts.progress import Progress
from egzsl_daemon.alerts.receiver import (
    DeliveryError,
    PartlyDeliveredError,
    Receiver,
    RefusedError,
)
from egzsl_daemon.alerts.sensors import Sensors
from egzsl_daemon.clients.events import camera_events
from egzsl_daemon.clients.past_frames import PastFrames
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.admin import MissingGrantError, MissingTopicError, UnavailableError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import position, timestamp
from egzsl_daemon.media.decode import open_picture, within
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.worker import Worker

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.2
TOPIC_SECONDS = 3
"""A daemon that starts at the same time has made its topics by then."""
PICTURE_BYTES, PICTURE_SIDE = 1_000_000, 1_920


class Sender(Worker):
    def __init__(
        self,
        kafka: KafkaConfig,
        name: str,
        config: ReceiverConfig,
        receiver: Receiver,
        rules: Mapping[str, Rule],
    ) -> None:
        super().__init__(name)
        self.problems = Problems()
        self._kafka, self._receiver, self._rules = kafka, receiver, rules
        self._outbox = Outbox(config.per_minute, milliseconds(config.retry_for))
        self._frames = PastFrames(kafka) if config.picture else None
        watches = receiver.shows_states or any(rule.wait for rule in rules.values())
        self._answers = Answers(kafka) if watches else None
        self._progress = Progress(kafka, kafka.receiver_groups + slug(name), self._forget)
        self._sent = False
        self._topic_due_at: float | None = None
        self._forget()

    def step(self) -> None:
        self._topic_due_at = self._topic_due_at or time.monotonic() + TOPIC_SECONDS
        try:
            self._read()
            self._trouble("events", None)
        except UnavailableError as error:
            if not isinstance(error, MissingTopicError) or time.monotonic() > self._topic_due_at:
                self._trouble("events", f"its alerts are waiting: {error}")
            self.stopping.wait(1)
        self._outbox.add(self._matcher.raised)
        self._matcher.raised.clear()
        # Only a whole backlog can be summed up, and only its last states matter.
        if self._progress.caught_up:
            self._sent = self._deliver()
            self._progress.commit(self._owed())
            self._show()

    def finish(self) -> None:
        self._progress.close()
        self._receiver.close()
        if self._answers:
            self._answers.close()

    def _forget(self) -> None:
        self._matcher, self._sensors = Matcher(self._rules), Sensors(self._progress.holds)
        self._outbox.clear()
        self._announced = False

    def _read(self) -> None:
        messages = self._progress.poll(0 if self._sent else IDLE_SECONDS)
        # A frame's prediction is written before its events, and is read before them.
        if self._answers and self._progress.caught_up:
            self._read_answers(self._answers, hurry=bool(messages))
        for message in messages:
            for event in camera_events([message], self._kafka.group):
                source = Source(*position(message), timestamp(message))
                self._matcher.note_event(event, source, self._progress.standing)
                if self._receiver.shows_states:
                    self._sensors.note_event(event)
        if self._progress.caught_up and not self._announced:
            self._announced = True
            log.info("Ready to send to %s", self.name)

    def _read_answers(self, answers: Answers, hurry: bool) -> None:
        waiting = set(self._matcher.waiting)
        for answer in answers.poll(waiting, at_once=hurry and bool(waiting)):
            self._matcher.note_answer(answer)
            if self._receiver.shows_states:
                self._sensors.note_answer(answer)
        if not hurry:
            self._matcher.note_time(_now(), without_answers=answers.error is not None)
        denied = isinstance(answers.error, MissingGrantError)
        self._trouble("answers", f"durations go by the clock: {answers.error}" if denied else None)

    def _deliver(self) -> bool:
        if (delivery := self._outbox.next(_now())) is None:
            return False
        alert = delivery.alert
        try:
            self._send(alert)
            log.info("Sent to %s: %s", self.name, alert.title)
        except PartlyDeliveredError as error:
            log.error("%s got only a part of an alert (%s): %s", self.name, error, alert.title)
        except RefusedError as error:
            log.error("Gave up on an alert for %s, since %s: %s", self.name, error, alert.title)
        except DeliveryError as error:
            self._trouble("delivery", f"its alerts will be tried again: {error}")
            if lost := self._outbox.failed(_now()):
                log.error(
                    "Gave up on alerts for %s that are past its retry-for: %d", self.name, lost
                )
                if not self._outbox.held:
                    self._trouble("delivery", f"its last alerts were given up: {error}")
            return False
        self._trouble("delivery", None)
        self._outbox.done(delivery)
        return True

    def _send(self, alert: Alert) -> None:
        picture = self._picture(alert)
        try:
            self._receiver.send(alert, picture)
        except RefusedError as error:
            if picture is None:
                raise
            self._receiver.send(alert, None)
            log.warning("%s got an alert without its picture, since %s", self.name, error)

    def _picture(self, alert: Alert) -> bytes | None:
        """An alert matters more than its picture, and goes without."""
        if self._frames is None or alert.frame is None:
            return None
        try:
            file = self._frames.picture(alert.frame)
            return file and _as_jpeg(file)
        except UserError as error:
            log.warning("An alert for %s goes without its picture: %s", self.name, error)
            return None

    def _show(self) -> None:
        try:
            self._receiver.show(self._sensors)
            self._trouble("states", None)
        except DeliveryError as error:
            self._trouble("states", f"its sensors may be out of date: {error}")

    def _owed(self) -> Iterator[tuple[Source, str]]:
        yield from self._matcher.owed()
        yield from ((each.source, each.alert.alert) for each in self._outbox.held)

    def _trouble(self, kind: str, why: str | None) -> None:
        message = why and f"receiver {self.name}: {why}"
        self.problems.update(f"{kind} for {self.name}", message, blocking=False)


def _as_jpeg(file: bytes) -> bytes:
    """Which every mail program and chat shows."""
    if file.startswith(b"\xff\xd8") and len(file) <= PICTURE_BYTES:
        return file
    jpeg = io.BytesIO()
    within(open_picture(file, PICTURE_SIDE // 2), PICTURE_SIDE).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def _now() -> int:
    return int(time.time() * 1000)
