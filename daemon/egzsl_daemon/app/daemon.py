"""Builds the daemon's parts, runs them and stops them."""

import hashlib
import logging
import socket
import sqlite3
import threading
import time
from importlib.metadata import version

from threadpoolctl import threadpool_limits

from egzsl_daemon.adaptation.model_events import ModelEvents
from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.adaptation.state import AdaptationState
from egzsl_daemon.adaptation.worker import AdaptationWorker
from egzsl_daemon.app.status import add_model, add_pipeline
from egzsl_daemon.app.topic_monitor import TopicMonitor
from egzsl_daemon.checkpoint.changelog import CheckpointChangelog
from egzsl_daemon.checkpoint.store import CheckpointStore
from egzsl_daemon.checkpoint.writer import CheckpointWriter
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder, resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import UserError
from egzsl_daemon.monitoring.gauges import Gauges
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.monitoring.status import Status
from egzsl_daemon.pipeline.loop import Loop, Observer
from egzsl_daemon.settings import Settings
from egzsl_daemon.state.folder import StateFolder
from egzsl_daemon.state.topic import StateTopic
from egzsl_daemon.text import count
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.shots import Shots
from egzsl_daemon.training.worker import TrainingWorker
from egzsl_daemon.worker import Worker

log = logging.getLogger(__name__)

VERSION = version("egzsl-daemon")
STALLED_SECONDS = 60
STOP_SECONDS = 6


class Daemon:
    def __init__(self, settings: Settings) -> None:
        """Quick, so that mistakes show and health checks answer before the model is loaded."""
        self.settings = settings
        self.folder = StateFolder(settings.state_dir, settings.kafka.topics.labels.name)
        place = hashlib.sha256(bytes(settings.state_dir.resolve())).hexdigest()[:4]
        self.replica = f"{socket.gethostname()}-{place}"
        self.problems = Problems()
        self.metrics = Metrics()
        self.model_name = settings.model
        self.encoder: ImageEncoder | None = None
        self.adaptation: AdaptationWorker | None = None
        self._writer: CheckpointWriter | None = None
        self.loop: Loop | None = None
        self.observers: list[Observer] = []
        """Each is shown every batch, on the loop's thread. Add them before `serve`."""
        self.stopping = threading.Event()
        try:
            self.labels = LabelStore.open(self.folder.lessons)
        except (sqlite3.Error, OSError) as error:
            raise UserError(f"cannot open {self.folder.lessons}: {error}") from error
        self._monitor = TopicMonitor(settings.kafka, self.problems, settings.reads_cameras)
        self._workers: list[Worker] = []
        self._stepped_at: float | None = None
        self.metrics.registry.register(Gauges(self.status))

    @property
    def snapshot(self) -> Snapshot | None:
        return self.adaptation.snapshot if self.adaptation and self.loop else None

    def status(self) -> Status:
        settings, metrics = self.settings, self.metrics
        status = Status(
            version=VERSION,
            replica=self.replica,
            topic=settings.kafka.topics.frames.name,
            group=settings.kafka.group,
            ready=self.why_not_ready() is None,
            problems=[problem.message for problem in self.problems.current().values()],
            model=self.model_name,
            head=settings.head,
            evolve=settings.evolve,
            frames=metrics.frames,
            frames_skipped=metrics.skipped,
            kept_share=min(1.0, metrics.kept / metrics.seen) if metrics.seen else None,
        )
        if encoder := self.encoder:
            status.provider, status.precision = encoder.provider, encoder.precision
            status.fallback = encoder.fallback
        if self.loop and self._writer and (snapshot := self.snapshot):
            add_model(status, snapshot)
            add_pipeline(status, self.loop)
            status.checkpoints = self._writer.store.ids()
            status.checkpointed_at = self._writer.written_at
        return status

    def why_unhealthy(self) -> str | None:
        """Only what a restart would cure. An absent broker is not among that."""
        for worker in self._workers:
            if worker.error is not None:
                return f"the {worker.name} thread has died"
        if self._stepped_at and time.monotonic() - self._stepped_at > STALLED_SECONDS:
            return f"the loop has not turned for {STALLED_SECONDS} seconds"
        return None

    def why_not_ready(self) -> str | None:
        blocking = [each.message for each in self.problems.current().values() if each.blocking]
        if blocking:
            return "\n".join(blocking)
        if self.loop is None:
            return "loading the model" if self.encoder is None else "applying the labels"
        if self._monitor.frames and not self.loop.consumer.topic_id:
            return "finding where to start"  # with --from latest, a frame sent now might not count
        return "stopping" if self.stopping.is_set() else self.why_unhealthy()

    def load(self) -> tuple[ModelFolder, ImageEncoder]:
        """Slow on the first run, which exports the model. Nothing is lost by interrupting it."""
        self.start(self._monitor)
        model = resolve_model(self.settings.model)
        self.model_name = model.manifest.name
        self.encoder = encoder = ImageEncoder(model, self.settings.device)
        log.info(
            "Encoding with %s on %s in %s", self.model_name, encoder.provider, encoder.precision
        )
        if encoder.fallback:
            log.warning("The GPU is not in use: %s", encoder.fallback)
        return model, encoder

    def serve(self, model: ModelFolder, encoder: ImageEncoder) -> None:
        """Until `stopping` is set. A worker's failure is raised here."""
        # The head's matrices are small, and BLAS threads would spin on the encoder's cores.
        threadpool_limits(1, "blas")
        training, writer = self._start_training(model, encoder)
        try:
            while self._running() and not (training.trained and self._monitor.surveyed):
                time.sleep(0.02)  # not Event.wait, whose lock a signal handler may need
            while self._running():
                self.loop = self.loop or self._start_serving(encoder, training, writer)
                self._stepped_at = time.monotonic()
                self._follow_topic(self.loop)
                self.loop.step()
        finally:
            self._stop()

    def start(self, worker: Worker) -> None:
        self._workers.append(worker)
        worker.start()

    def _start_training(
        self, model: ModelFolder, encoder: ImageEncoder
    ) -> tuple[TrainingWorker, CheckpointWriter]:
        settings, kafka, reporting = (
            self.settings,
            self.settings.kafka,
            (self.problems, self.metrics),
        )
        # Evolution is kept apart by all that it depends on, so two kinds can never mix.
        lineage = f"{model.manifest.fingerprint[:16]}-{settings.head}-{settings.evolve}"
        changelog = CheckpointChangelog(StateTopic.of_group(kafka), lineage)
        store = CheckpointStore(self.folder.checkpoints / lineage)
        self._writer = writer = CheckpointWriter(kafka.cluster, store, changelog, *reporting)
        shots, text = Shots(self.labels, model, encoder, kafka.group), TextEncoder(model)
        training = TrainingWorker(
            settings, self.folder, self.labels, shots, text, changelog.absorb, *reporting
        )
        self.start(training)
        self.start(writer)
        return training, writer

    def _start_serving(
        self, encoder: ImageEncoder, training: TrainingWorker, writer: CheckpointWriter
    ) -> Loop:
        settings, metrics, trained = self.settings, self.metrics, training.trained
        assert trained is not None
        state = AdaptationState(trained, settings.evolve, encoder.folder.manifest)
        events = ModelEvents(settings.kafka, self.replica, metrics)
        self.adaptation = AdaptationWorker(state, training, writer, events, metrics)
        self.start(self.adaptation)
        taught = trained.base.training_set
        sizes = count(len(taught.classes), "class"), count(len(taught.labels), "shot")
        log.info("Ready, with %s and %s", *sizes)
        return Loop(settings, encoder, self.adaptation, metrics, self.observers)

    def _follow_topic(self, loop: Loop) -> None:
        if self._monitor.frames_were_missing:
            loop.consumer.topic_is_missing()
        if self._monitor.frames:
            loop.consumer.follow(self._monitor.frames)
        self.problems.update("reading frames", loop.consumer.failure)
        self.problems.update("publishing", loop.producer.failure)

    def _running(self) -> bool:
        for worker in self._workers:
            if worker.error is not None:
                raise worker.error
        return not self.stopping.is_set()

    def _stop(self) -> None:
        waiting: list[threading.Thread] = [worker for worker in self._workers if worker.saves_state]
        if self.loop is not None:
            self.loop.finish()
            waiting.append(
                threading.Thread(target=self.loop.consumer.close, name="consumer", daemon=True)
            )
            waiting[-1].start()
        for worker in self._workers:
            worker.stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in waiting:
            thread.join(max(0, deadline - time.monotonic()))
        log.info("Stopped")
