"""The default evolution. Its model is a function of the lesson and the remembered frames."""

from collections.abc import Mapping, Sequence

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.learning.answers import Answers
from egzsl_daemon.learning.evolution.contract import Progress, Shard
from egzsl_daemon.learning.evolution.estimate import Estimate
from egzsl_daemon.learning.evolution.guard import Verdict, judge
from egzsl_daemon.learning.evolution.memory import CAPACITY, Memory
from egzsl_daemon.learning.evolution.pseudo_labels import NEIGHBOURS
from egzsl_daemon.learning.evolution.revision import Revision
from egzsl_daemon.learning.taught import Taught

MICRO_BATCH = 16
# A full estimate is due when new frames reach this share of the old, so its cost stays flat.
RENEWAL = 0.25
LEAST_FRAMES = 4
CHUNK = 512
LAGGING_RATE = 0.25
# Frames closer than this are one parked scene: a squared distance in grains, or a share of the
# shots' spread if that is less.
PARKED_GRAINS, PARKED_SHARE = 3, 0.25

Solution = tuple[Estimate | None, Verdict | None]


class GuardedEvolution:
    def __init__(self, taught: Taught, patient: bool) -> None:
        self._patient = patient
        self._memory = Memory(taught.weights.shape[1])
        self.verdict: Verdict | None = None
        self._unreported: str | None = None
        self._since_step = self._since_estimate = 0
        self._estimate: Estimate | None = None
        self._prepared: dict[Taught, Solution] = {}
        """For the memory as it stands."""
        self.adopt(taught)

    @property
    def momentum(self) -> Floats:
        return self._revision.change.weights

    @property
    def partitions(self) -> set[int]:
        return set(self._memory.admitted)

    @property
    def frames_by_class(self) -> Floats:
        return self._estimate.found if self._estimate else np.zeros_like(self._revision.bonus)

    @property
    def renewal_due(self) -> bool:
        new = self._since_estimate
        outdated = self._estimate is not None and self._estimate.outdated
        return outdated or new >= max(MICRO_BATCH, RENEWAL * (len(self._memory) - new))

    def revise(self, x: Floats, taught: Floats) -> Floats:
        return self._revision(x, taught) if self._estimate else taught

    def learn(
        self, x: Floats, answers: Answers, cameras: Sequence[str], partition: int
    ) -> Progress:
        before, steps, kept = self._revision, 0, 0
        self._prepared = {}
        usable = np.flatnonzero(answers.known & ~answers.overruled)
        for start in range(0, len(usable), CHUNK):
            rows = usable[start : start + CHUNK]
            count = self._memory.offer(x[rows], [cameras[i] for i in rows], partition, self._parked)
            kept += count
            self._since_step += count
            self._since_estimate += count
            if self._since_step >= MICRO_BATCH:
                steps += 1
                self._step()
        return Progress(steps, len(x), kept, self._revision is not before, self._report())

    def prepare(self, taught: Taught) -> None:
        if taught is not self._taught or self._since_estimate:
            self._prepared = {taught: self._solve(taught)}

    def renew(self) -> Progress:
        self._catch_up()
        return Progress(rolled_back=self._report())

    def adopt(self, taught: Taught) -> None:
        """The remembered frames are labelled again, so a lesson corrects what was learned too."""
        self._taught = taught
        self._parked = PARKED_GRAINS * taught.names.grain
        if geometry := taught.strangers.geometry:
            self._parked = min(self._parked, PARKED_SHARE * geometry.spread)
        self._unrevised = Revision.none(*taught.weights.shape)
        self._estimate_afresh()

    def export_shard(self, partition: int) -> Shard:
        self._catch_up()  # So that the shards restore exactly the model that serves.
        return Shard(self._taught.class_ids, self._memory.export(partition))

    def import_shards(self, shards: Mapping[int, Shard]) -> None:
        if ours := {p: shard.arrays for p, shard in shards.items() if "frames" in shard.arrays}:
            self._memory.replace(ours)
            self._prepared, self._since_step = {}, 0
            self._since_estimate = CAPACITY  # Any of the frames may be new.
            if not self._patient:
                self._catch_up()

    @property
    def _revision(self) -> Revision:
        return self._estimate.revision if self._estimate else self._unrevised

    def _report(self) -> str | None:
        reason, self._unreported = self._unreported, None
        return reason

    def _catch_up(self) -> None:
        if self._since_estimate:
            self._estimate_afresh()

    def _step(self) -> None:
        if self._estimate and not self.renewal_due:
            recent = slice(-self._since_step - 2 * NEIGHBOURS, None)
            x, cameras = self._memory.x[recent], self._memory.cameras[recent]
            self._estimate.extend(x, cameras, self._since_step)
        self._since_step = 0
        if self.renewal_due and (not self._patient or self._memory.room < 2 * CHUNK):
            self._catch_up()

    def _estimate_afresh(self) -> None:
        taught, was_worse = self._taught, self.verdict and self.verdict.worse
        estimate, verdict = self._prepared.get(taught) or self._solve(taught)
        self._prepared = {}
        self._since_step = self._since_estimate = 0
        self._estimate, self.verdict = None if verdict and verdict.worse else estimate, verdict
        if verdict and verdict.worse and not was_worse:
            self._unreported = (
                f"held-out shots fell from {verdict.frozen:.1%} to {verdict.evolved:.1%} right"
            )

    def _solve(self, taught: Taught) -> Solution:
        self._memory.trim()
        known = taught.knows(self._memory.x)  # A lesson may have made strangers of some.
        if known.sum() < LEAST_FRAMES:
            return None, None
        x, cameras = self._memory.x[known], self._memory.cameras[known]
        estimate = Estimate(taught, x, cameras, lagging=self._memory.rate < LAGGING_RATE)
        verdict = judge(taught, estimate)
        if verdict and verdict.worse:
            # Shots cover all classes alike, so favouring the common ones always costs them some.
            estimate.halve_bonus()
            verdict = judge(taught, estimate)
        return estimate, verdict
