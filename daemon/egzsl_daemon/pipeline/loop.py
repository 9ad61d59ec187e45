"""The daemon's loop. `step`, read from top to bottom, is the path of a frame."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from egzsl_daemon.adaptation.worker import AdaptationWorker, CheckpointRequest
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.kafka.consumer import FrameConsumer
from egzsl_daemon.kafka.end_offsets import EndOffsets
from egzsl_daemon.kafka.producer import ReliableProducer
from egzsl_daemon.messages.outputs import ObjectEvent
from egzsl_daemon.messages.record import Record
from egzsl_daemon.monitoring.dead_letters import DeadLetters
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.pipeline.cameras import Cameras
from egzsl_daemon.pipeline.checkpoint_policy import CheckpointPolicy
from egzsl_daemon.pipeline.classify import Batch, classify
from egzsl_daemon.pipeline.counting import count_batch
from egzsl_daemon.pipeline.decode_queue import DecodeQueue, Reject
from egzsl_daemon.pipeline.embed import embed
from egzsl_daemon.pipeline.events import event_record, note_arrivals, settled_events, silence_event
from egzsl_daemon.pipeline.following import Follower
from egzsl_daemon.pipeline.predictions import Origin, predictions
from egzsl_daemon.pipeline.silence import SilenceDetector
from egzsl_daemon.settings import Settings

IDLE_SECONDS = 0.1
FLUSH_SECONDS = 3.0
LAG_SECONDS = 0.5

Observer = Callable[[Batch], None]


class LoopStatus(NamedTuple):
    """What the loop publishes for other threads."""

    partitions: frozenset[int] = frozenset()
    lag: int = 0
    frames_expired: int = 0
    recent_events: tuple[Record, ...] = ()


class Loop:
    def __init__(
        self,
        settings: Settings,
        encoder: ImageEncoder,
        adaptation: AdaptationWorker,
        metrics: Metrics,
        observers: list[Observer],
    ) -> None:
        kafka = settings.kafka
        # A group's offsets go when its topic is deleted, and that does not make it a new group.
        start_from = "earliest" if adaptation.snapshot.has_seen_frames else settings.start_from
        self.consumer = FrameConsumer(kafka, start_from, self._release)
        self.producer = ReliableProducer(kafka.cluster)
        self.cameras = Cameras()
        self.status = LoopStatus()
        self._settings = settings
        self._encoder = encoder
        self._adaptation = adaptation
        self._metrics = metrics
        self._observers = observers
        self._queue = DecodeQueue.for_encoder(
            encoder, self.cameras, settings.max_lag, settings.reuse
        )
        self._origin = Origin(kafka.topics, encoder.folder.manifest.name, kafka.group)
        self._follower = Follower(encoder, self._origin, metrics.objects)
        self._dead_letters = DeadLetters(kafka.topics, kafka.topics.frames, metrics)
        self.producer.on_unfit = self._dead_letters.instead_of
        self._checkpoints = CheckpointPolicy(settings.checkpoint_seconds)
        ends = EndOffsets(kafka)
        self._silence = SilenceDetector(self.cameras, ends.poll)
        if settings.max_lag:
            self._queue.backlog.found = ends.fetch_all()
        self._recent_events: deque[Record] = deque(maxlen=50)
        self._lag, self._lag_at = 0, 0.0
        self._finished = False

    def step(self) -> None:
        consumer, queue, producer = self.consumer, self._queue, self.producer
        timing = self._metrics.timing
        # While output is held up, keep polling, paused: that keeps our place in the group.
        held_up = producer.full
        consumer.set_paused(held_up)
        messages = consumer.poll(queue.room, 0 if queue or held_up else IDLE_SECONDS)
        self._measure_lag()
        self._restore_cameras()
        snapshot = self._adaptation.snapshot
        with timing("parse"):
            queue.add(messages, snapshot.trained.label_state.cameras)
        if queue and not held_up:
            decoded = queue.take()
            self._metrics.stage_seconds.labels("decode").inc(decoded.seconds)
            with timing("encode"):
                patches = snapshot.classifier.uses_patches
                x = embed(decoded.views, self._encoder, queue.cache, patches)
            with timing("classify"):
                batch = classify(snapshot, decoded.jobs, decoded.views, x)
            with timing("objects"):
                followed = self._follower.follow(decoded.jobs, snapshot)
                batch.objects.update(followed.frames)
            with timing("publish"):
                receipt = producer.send(self._outputs(batch, followed.events, decoded.rejects))
                consumer.answered(receipt, decoded.next_offsets())
                count_batch(batch, self._metrics)
                for observe in self._observers:
                    observe(batch)
            if followed.ended:
                self._adaptation.learn(
                    followed.for_learning(snapshot.classifier, consumer.topic_id)
                )
            self._adaptation.learn(batch.for_learning(consumer.topic_id))
            self._checkpoints.unsaved_frames = True
        producer.pump(IDLE_SECONDS if held_up else 0)
        consumer.store_acknowledged()
        self._tend()

    def finish(self) -> None:
        """Checkpoint first: whatever needs the broker may have to be given up."""
        self._release(self.consumer.partitions)
        self._finished = True
        self._queue.close()

    def _outputs(
        self, batch: Batch, objects: list[ObjectEvent], rejects: list[Reject]
    ) -> Iterator[Record]:
        yield from predictions(batch, self._origin)
        yield from self._noted(note_arrivals(batch.jobs, rejects, self.cameras, self._origin))
        yield from self._noted(settled_events(batch, self._origin))
        yield from self._object_events(objects)
        for reject in (each for each in rejects if not each.reported):
            copy = reject.value if self._settings.dead_letter_copies else None
            yield self._dead_letters.record(reject.partition, reject.offset, reject.error, copy)

    def _object_events(self, events: list[ObjectEvent]) -> list[Record]:
        return self._noted(event_record(event, self._origin) for event in events)

    def _noted(self, events: Iterable[Record]) -> list[Record]:
        self._recent_events += (noted := list(events))
        return noted

    def _tend(self) -> None:
        """The work between frames."""
        owned = self.consumer.partitions
        silent = self._silence.newly_silent(owned, self._queue.backlog.waited())
        self.producer.send(self._noted(silence_event(camera, self._origin) for camera in silent))
        setups = self._adaptation.snapshot.trained.label_state.cameras
        self.producer.send(self._object_events(self._follower.tend(setups, silent)))
        if self._checkpoints.is_due(self._adaptation.snapshot, self.cameras.changes):
            self._checkpoint(owned, final=set())
        expired, events = self.consumer.expired, tuple(self._recent_events)
        self.status = LoopStatus(frozenset(owned), self._lag, expired, events)

    def _measure_lag(self) -> None:
        # Skipping needs each frame's arrival. Otherwise a rough figure will do.
        if self._settings.max_lag or time.monotonic() - self._lag_at > LAG_SECONDS:
            self._lag, self._lag_at = self.consumer.lag(), time.monotonic()
            self._queue.backlog.note_lag(self._lag)

    def _restore_cameras(self) -> None:
        while not self._adaptation.restored_cameras.empty():
            self.cameras.restore(*self._adaptation.restored_cameras.get())

    def _checkpoint(self, owned: set[int], final: set[int]) -> None:
        self._restore_cameras()
        self._follower.note_parked()
        self._checkpoints.note_taken(self._adaptation.snapshot, self.cameras.changes)
        request = CheckpointRequest(self.cameras.states(final), set(owned), set(final))
        self._adaptation.checkpoint(request)

    def _release(self, partitions: set[int]) -> None:
        if partitions and not self._finished:
            self._queue.abandon(partitions)
            self.producer.send(self._object_events(self._follower.release(partitions)))
            self._checkpoint(partitions, final=partitions)
            self._adaptation.wait()
            self.producer.flush(FLUSH_SECONDS)
