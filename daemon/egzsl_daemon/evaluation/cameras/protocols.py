"""The two protocols. Each teaches some early frames, and streams the later ones in order."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.choices import EvolveMode
from egzsl_daemon.evaluation.cameras.footage import CameraSets, Frame
from egzsl_daemon.evaluation.cameras.replay import lesson, play
from egzsl_daemon.evaluation.cameras.scores import Novelty, Run, States, score_novelty, score_states
from egzsl_daemon.model.names import TextSource


@dataclass(frozen=True)
class Split:
    classes: Sequence[str]
    shots: Sequence[Frame]
    stream: Sequence[Frame]


@dataclass(frozen=True)
class Sampling:
    shots: int
    """Of each taught class, and never more than half of its frames."""
    early_share: float
    """They are drawn from this much of its frames, none of which is streamed."""

    def split(self, frames: Sequence[Frame], classes: Sequence[str], seed: int) -> Split:
        """The seed draws the shots. The stream is the same for all seeds."""
        shots: list[Frame] = []
        early: set[Frame] = set()
        for name in classes:
            own = [frame for frame in frames if frame.label == name]
            wanted = min(self.shots, len(own) // 2)
            pool = own[: max(wanted, int(len(own) * self.early_share))]
            shots += random.Random(seed).sample(pool, wanted)
            early.update(pool)
        return Split(classes, shots, [frame for frame in frames if frame not in early])


STATES, NOVELTY = Sampling(5, 1 / 5), Sampling(16, 1 / 4)


def classes_of(frames: Iterable[Frame]) -> list[str]:
    return sorted({frame.label for frame in frames})


@dataclass(frozen=True)
class Experiment:
    text: TextSource
    evolve: EvolveMode = "guarded"
    seeds: int = 10
    shots: int | None = None
    """In place of each protocol's own count."""
    together: bool = False
    """One model learns all sets, and their streams follow one another."""
    track: Callable[[Sequence[int]], Iterable[int]] = iter
    """May show progress over the seeds."""

    def states(self, sets: CameraSets) -> dict[str, States]:
        """Every class is taught."""
        classes = {name: classes_of(frames) for name, frames in sets.items()}
        splits = self._splits(STATES, sets, classes, 0)
        by_name = self._run({name: replace(split, shots=()) for name, split in splits.items()})
        runs = self._runs(STATES, sets, classes)
        return {name: score_states(runs[name], by_name[name]) for name in sets}

    def novelty(self, sets: CameraSets, usual: Mapping[str, str]) -> dict[str, Novelty]:
        """Only each set's usual class is taught, so all else should be unknown."""
        runs = self._runs(NOVELTY, sets, {name: [label] for name, label in usual.items()})
        return {name: score_novelty(runs[name], label) for name, label in usual.items()}

    def _runs(
        self, sampling: Sampling, sets: CameraSets, classes: Mapping[str, Sequence[str]]
    ) -> dict[str, list[Run]]:
        runs = defaultdict[str, list[Run]](list)
        for seed in self.track(range(self.seeds)):
            for name, run in self._run(self._splits(sampling, sets, classes, seed)).items():
                runs[name].append(run)
        return runs

    def _splits(
        self, sampling: Sampling, sets: CameraSets, classes: Mapping[str, Sequence[str]], seed: int
    ) -> dict[str, Split]:
        sampling = replace(sampling, shots=self.shots or sampling.shots)
        return {name: sampling.split(sets[name], taught, seed) for name, taught in classes.items()}

    def _run(self, splits: Mapping[str, Split]) -> dict[str, Run]:
        runs: dict[str, Run] = {}
        for group in [list(splits)] if self.together else [[name] for name in splits]:
            classes = sorted({label for name in group for label in splits[name].classes})
            shots = [shot for name in group for shot in splits[name].shots]
            learner = Learner(lesson(classes, shots, self.text), self.evolve)
            runs |= {name: list(play(learner, splits[name].stream)) for name in group}
        return runs
