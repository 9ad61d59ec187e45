"""Builds the daemon's parts, runs them and stops them."""

import hashlib
import logging
import socket
import sqlite3
import threading
import time

from threadpoolctl import threadpool_limits

from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder, resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.outbox import Outbox
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.lessons.shots import Shots
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.monitoring.gauges import Gauges
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.monitoring.status import Status
from egzsl_daemon.service.archivist import Archivist
from egzsl_daemon.service.describe import describe
from egzsl_daemon.service.loop import Loop, Observer
from egzsl_daemon.service.settings import Settings
from egzsl_daemon.service.steward import Steward
from egzsl_daemon.service.teacher import Teacher
from egzsl_daemon.service.topic_watch import TopicWatch
from egzsl_daemon.service.worker import Worker
from egzsl_daemon.serving.cameras import Cameras
from egzsl_daemon.serving.intake import Intake
from egzsl_daemon.serving.model import Model
from egzsl_daemon.state.folder import StateFolder
from egzsl_daemon.state.pool import Pool
from egzsl_daemon.state.shelf import Shelf
from egzsl_daemon.state.topic import StateTopic

log = logging.getLogger(__name__)

STALLED_SECONDS = 60
STOP_SECONDS = 6


class Daemon:
    def __init__(self, settings: Settings) -> None:
        """Quick, so that mistakes show and health checks answer before the model is loaded."""
        self.settings = settings
        self.folder = StateFolder(settings.state_dir, settings.site.topics.labels.name)
        place = hashlib.sha256(bytes(settings.state_dir.resolve())).hexdigest()[:4]
        self.replica = f"{socket.gethostname()}-{place}"
        self.problems = Problems()
        self.metrics = Metrics()
        self.model_name = settings.model
        self.encoder: ImageEncoder | None = None
        self.loop: Loop | None = None
        self.observers: list[Observer] = []
        """Each is shown every batch, on the loop's thread. Add them before `serve`."""
        self.stopping = threading.Event()
        try:
            self.journal = Journal.open(self.folder.lessons)
        except (sqlite3.Error, OSError) as error:
            raise UserError(f"cannot open {self.folder.lessons}: {error}") from error
        self._watch = TopicWatch(settings.site, self.problems)
        self.workers: list[Worker] = [self._watch]
        self._stepped_at: float | None = None
        self.metrics.registry.register(Gauges(self.status))

    def status(self) -> Status:
        return describe(self)

    def why_unhealthy(self) -> str | None:
        """Only what a restart would cure. An absent broker is not among that."""
        for worker in self.workers:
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
        if self._watch.frames and not self.loop.feed.topic_id:
            return "finding where to start"  # with --from latest, a frame sent now might not count
        return "stopping" if self.stopping.is_set() else self.why_unhealthy()

    def load(self) -> tuple[ModelFolder, ImageEncoder]:
        """Slow on the first run, which exports the model. Nothing is lost by interrupting it."""
        self._watch.start()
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
        teacher, archivist = self._start_workers(model, encoder)
        try:
            while self._running() and not (teacher.lesson and self._watch.surveyed):
                time.sleep(0.02)  # not Event.wait, whose lock a signal handler may need
            while self._running() and teacher.lesson:
                self.loop = self.loop or self._start_loop(model, encoder, teacher.lesson, archivist)
                self._stepped_at = time.monotonic()
                self._follow_topic(self.loop)
                self.loop.step(teacher.lesson)
        finally:
            self._stop()

    def _start_workers(
        self, model: ModelFolder, encoder: ImageEncoder
    ) -> tuple[Teacher, Archivist]:
        settings, reporting = self.settings, (self.problems, self.metrics)
        # Evolution is kept apart by all that it depends on, so two kinds can never mix.
        lineage = f"{model.manifest.fingerprint[:16]}-{settings.head}-{settings.evolve}"
        pool = Pool(StateTopic.of_group(settings.site), lineage)
        shelf = Shelf(self.folder.checkpoints / lineage)
        archivist = Archivist(settings.site.cluster, shelf, pool, *reporting)
        shots, text = Shots(self.journal, model, encoder, settings.site.group), TextEncoder(model)
        teacher = Teacher(settings, self.folder, self.journal, shots, text, pool.absorb, *reporting)
        for worker in (teacher, archivist):
            worker.start()
            self.workers.append(worker)
        return teacher, archivist

    def _start_loop(
        self, folder: ModelFolder, encoder: ImageEncoder, lesson: Lesson, archivist: Archivist
    ) -> Loop:
        settings, manifest = self.settings, folder.manifest
        cameras, outbox = Cameras(), Outbox(settings.site.cluster)
        model = Model(lesson, settings.evolve, folder, cameras)
        steward = Steward(settings, self.replica, model, outbox, archivist, self.metrics)
        steward.start()
        intake = Intake(
            Space(manifest.name, manifest.dimension),
            manifest.image_size,
            encoder.batch_size,
            usable_cores(),
            cameras,
            settings.max_lag,
        )
        curriculum = lesson.taught.curriculum
        log.info(
            "Ready, with %d classes and %d shots", len(curriculum.classes), len(curriculum.labels)
        )
        return Loop(settings, intake, encoder, steward, outbox, self.metrics, self.observers)

    def _follow_topic(self, loop: Loop) -> None:
        if self._watch.frames_were_missing:
            loop.feed.topic_is_missing()
        if self._watch.frames:
            loop.feed.follow(self._watch.frames)
        self.problems.update("reading frames", loop.feed.failure)
        self.problems.update("publishing", loop.outbox.failure)

    def _running(self) -> bool:
        for worker in self.workers:
            if worker.error is not None:
                raise worker.error
        return not self.stopping.is_set()

    def _stop(self) -> None:
        waiting: list[threading.Thread] = [worker for worker in self.workers if worker.saves_state]
        if self.loop is not None:
            self.loop.finish()
            waiting.append(threading.Thread(target=self.loop.feed.close, name="feed", daemon=True))
            waiting[-1].start()
        for worker in self.workers:
            worker.stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in waiting:
            thread.join(max(0, deadline - time.monotonic()))
        log.info("Stopped")
