"""The daemon's loop: frames in, predictions out."""

import time
from collections import deque
from collections.abc import Callable

from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.kafka.feed import Feed
from egzsl_daemon.kafka.outbox import Outbox, Record
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.service.dead_letters import DeadLetters
from egzsl_daemon.service.settings import Settings
from egzsl_daemon.service.steward import Steward
from egzsl_daemon.serving.batch import Batch, Notes, embed
from egzsl_daemon.serving.end_offsets import EndOffsets
from egzsl_daemon.serving.events import note_arrivals, settled_events, silence_event
from egzsl_daemon.serving.intake import Intake, Job, Reject
from egzsl_daemon.serving.replies import Origin, note_cameras, predictions
from egzsl_daemon.serving.silence import SilenceDetector

IDLE_SECONDS = 0.1
FLUSH_SECONDS = 3.0

Observer = Callable[[Batch], None]


class Loop:
    def __init__(
        self,
        settings: Settings,
        intake: Intake,
        encoder: ImageEncoder,
        steward: Steward,
        outbox: Outbox,
        metrics: Metrics,
        observers: list[Observer],
    ) -> None:
        self.steward = steward
        # A group's offsets go when its topic is deleted, and that does not make it a new group.
        start_from = "earliest" if steward.model.has_seen_frames else settings.start_from
        self.feed = Feed(settings.site, start_from, self._release)
        self.outbox = outbox
        self.lag = 0
        self.recent_events: deque[Record] = deque(maxlen=50)
        self._settings = settings
        self._topics = settings.site.topics
        self._intake = intake
        self._encoder = encoder
        self._metrics = metrics
        self._observers = [note_cameras, metrics.count_batch, *observers]
        self._dead_letters = DeadLetters(self._topics, self._topics.frames, metrics)
        outbox.on_unfit = self._dead_letters.instead_of
        self._origin = Origin(self._topics, steward.model.name, settings.site.group)
        ends = EndOffsets(settings.site)
        self._silence = SilenceDetector(steward.model.cameras, ends.poll)
        if settings.max_lag:
            intake.backlog.found = ends.fetch_all()
        self._measured_lag_at = 0.0
        self._finished = False

    def step(self, lesson: Lesson) -> None:
        feed, intake, outbox = self.feed, self._intake, self.outbox
        # While output is held up, keep polling, paused: that keeps our place in the group.
        held_up = outbox.full
        feed.set_paused(held_up)
        messages = feed.poll(intake.room, 0 if intake or held_up else IDLE_SECONDS)
        self._measure_lag()
        self.steward.tend(lesson, feed.partitions)
        with self._metrics.timing("parse"):
            intake.add(messages, lesson.syllabus.cameras)
        if intake and not held_up:
            self._answer(*intake.take())
        outbox.pump(IDLE_SECONDS if held_up else 0)
        feed.store_acknowledged()
        if silent := self._silence.newly_silent(feed.partitions, intake.backlog.waited()):
            events = [silence_event(camera, self._origin) for camera in silent]
            self.recent_events += events
            outbox.send(events)

    def _measure_lag(self) -> None:
        # Skipping needs each frame's arrival. Otherwise a rough figure will do.
        if self._settings.max_lag or time.monotonic() - self._measured_lag_at > 0.5:
            self.lag, self._measured_lag_at = self.feed.lag(), time.monotonic()
            self._intake.backlog.note_lag(self.lag)

    def _answer(self, jobs: list[Job], rejects: list[Reject]) -> None:
        settings, model, timing = self._settings, self.steward.model, self._metrics.timing
        with timing("encode"):
            rows, x = embed(jobs, self._encoder, model.dimension, settings.reuse)
        with timing("classify"):
            batch = model.answer(jobs, rows, x)
        with timing("publish"):
            records = [*predictions(batch, self._origin, model.version)]
            events = [*note_arrivals(jobs, rejects, model.cameras, self._origin)]
            events += settled_events(batch, self._origin)
            records += events
            self.recent_events += events
            records += (
                self._dead_letters.record(
                    p, o, error, value if settings.dead_letter_copies else None
                )
                for p, o, error, value, *_ in rejects
            )
            self.feed.answered(self.outbox.send(records), _next_offsets(jobs, rejects))
            for observe in self._observers:
                observe(batch)
        with timing("evolve"):
            self.steward.learn(Notes.of(batch, self.feed.topic_id))

    def finish(self) -> None:
        """Checkpoint first: whatever needs the broker may have to be given up."""
        self._release(self.feed.partitions)
        self._finished = True
        self._intake.close()

    def _release(self, partitions: set[int]) -> None:
        if partitions and not self._finished:
            self._intake.abandon(partitions)
            self.steward.release(partitions, self.feed.partitions)
            self.outbox.flush(FLUSH_SECONDS)


def _next_offsets(jobs: list[Job], rejects: list[Reject]) -> dict[int, int]:
    offsets = {job.partition: job.offset + 1 for job in jobs}
    for partition, offset, *_ in rejects:
        offsets[partition] = max(offset + 1, offsets.get(partition, 0))
    return offsets
