"""The metrics that count events. Those that describe the present are in gauges.py."""

import time
from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from egzsl_daemon.messages.outputs import AnswerStatus
from egzsl_daemon.monitoring.labels import ClassSeries
from egzsl_daemon.monitoring.objects import ObjectMetrics

FRAME_STAGES = ("parse", "decode", "encode", "classify", "publish", "evolve")
STAGES = (*FRAME_STAGES, "objects", "teach", "checkpoint")


class BatchHistogram(Collector):
    """Takes a batch at once. The library's histogram would cost more than classifying a frame."""

    def __init__(self, name: str, help: str, bounds: Sequence[float]) -> None:
        self._name, self._help, self._bounds = name, help, bounds
        self._totals = np.zeros(len(bounds) + 1, np.int64), 0.0

    def observe(self, values: np.ndarray) -> None:
        counts, total = self._totals
        buckets = np.bincount(np.searchsorted(self._bounds, values), minlength=len(counts))
        self._totals = counts + buckets, total + float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        counts, total = self._totals
        bounds = [*(str(float(bound)) for bound in self._bounds), "+Inf"]
        buckets = list(zip(bounds, counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._help, buckets, total)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, help: str, label: str = "", values: Sequence[str] = ()) -> Counter:
            made = Counter(f"egzsl_{name}", help, [label] if label else [], registry=self.registry)
            for value in values:  # a series that starts at zero shows its first increase
                made.labels(value)
            return made

        self.stage_seconds = counter("stage_seconds", "Time spent in each stage.", "stage", STAGES)
        self.dead_letters = counter(
            "dead_letters", "Messages that could not be used.", "source", ("frames", "labels")
        )
        self.rollbacks = counter(
            "evolution_rollbacks", "Rollbacks of evolution.", "cause", ("guard", "command")
        )
        self.learning_sessions = counter("learning_sessions", "Learning sessions that have ended.")
        self._frames = counter("frames", "Frames that got a prediction.")
        self._skipped = counter("frames_skipped", "Frames that were skipped to stay live.")
        self._reused = counter("frames_reused", "Frames of an unchanged scene, not encoded again.")
        self._unknown = counter("unknown_frames", "Frames that were answered as unknown.")
        self._answers = counter(
            "answers", "Frames answered with each status.", "status", get_args(AnswerStatus)
        )
        self._predictions = ClassSeries(
            counter("predictions", "Frames answered with each class.", "class")
        )
        self._steps = counter("evolution_steps", "Micro-batch steps of evolution.")
        self._seen = counter("evolution_seen_frames", "Frames that evolution looked at.")
        self._kept = counter("evolution_kept_frames", "Frames that evolution learned from.")
        self.latency = BatchHistogram(
            "egzsl_latency_seconds",
            "From a frame's timestamp to its prediction.",
            (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 3600),
        )
        self.confidence = BatchHistogram(
            "egzsl_confidence_ratio",
            "The score of each frame's best class.",
            (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
        )
        self.registry.register(self.latency)
        self.registry.register(self.confidence)
        self.objects = ObjectMetrics(self.registry)
        self.frames = self.skipped = self.seen = self.kept = 0

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.stage_seconds.labels(stage).inc(time.perf_counter() - started)

    def count_frames(
        self, answers: Mapping[tuple[AnswerStatus, str | None], int], skipped: int, reused: int
    ) -> None:
        """`answers` counts the frames that were not skipped, by status and label."""
        self.frames += sum(answers.values())
        self.skipped += skipped
        self._frames.inc(sum(answers.values()) + skipped)
        self._skipped.inc(skipped)
        self._reused.inc(reused)
        self._unknown.inc(answers.get(("unknown", None), 0))
        statuses: Tally[AnswerStatus] = Tally()
        for (status, label), count in answers.items():
            statuses[status] += count
            if label is not None:
                self._predictions.of(label).inc(count)
        for status, count in statuses.items():
            self._answers.labels(status).inc(count)

    def count_evolution(self, steps: int, seen: int, kept: int) -> None:
        self.seen += seen
        self.kept += kept
        self._steps.inc(steps)
        self._seen.inc(seen)
        self._kept.inc(kept)
