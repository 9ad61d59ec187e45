"""Evolution of the cameras' heads: each class's foreground moves toward the frames sure to show it.

Labels come from the taught head, so errors cannot feed on themselves.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from egzsl_daemon.adaptation.averages import MovingAverages
from egzsl_daemon.checkpoint.format import Shard
from egzsl_daemon.model.cameras.answering import CameraAnswer, CameraClassifier
from egzsl_daemon.model.cameras.head import CameraHead
from egzsl_daemon.model.cameras.heads import CameraHeads
from egzsl_daemon.model.cameras.prototypes import Prototypes
from egzsl_daemon.model.linear import softmax

# The taught head's score from which a frame is learned from.
SURE = 0.8
# EGZSL's m1: a class's foreground is an exponential moving average over its frames.
MOMENTUM = 0.99

_PREFIX = "head/"


class CameraEvolution:
    def __init__(self, heads: CameraHeads) -> None:
        self._averages: defaultdict[int, dict[str, MovingAverages]] = defaultdict(dict)
        """By partition, and then by the digest of the head."""
        self._runs: dict[str, tuple[int, int]] = {}
        """Each camera's latest class, and how many frames in a row have had it."""
        self.adopt(heads)

    @property
    def partitions(self) -> set[int]:
        return {partition for partition, heads in self._averages.items() if heads}

    def adopt(self, heads: CameraHeads) -> None:
        """A head that the lesson left as it was keeps what it has learned."""
        self._heads, digests = heads, {head.digest for head in heads.distinct}
        for by_head in self._averages.values():
            for digest in by_head.keys() - digests:
                del by_head[digest]
        self.classifier = CameraClassifier(heads)
        self._publish(heads.distinct)

    def learn(self, answers: list[CameraAnswer], partition: int) -> int:
        """Says how many frames it kept."""
        # Only a camera with shots of its own is sure to show what its head knows.
        own = [each for each in answers if self._heads.by_camera.get(each.camera) is each.head]
        kept = [each for each in own if each.known and self._add(each, partition)]
        self._publish({each.head for each in kept})
        return len(kept)

    def export(self, partition: int) -> dict[str, np.ndarray]:
        return {
            f"{_PREFIX}{digest}": np.column_stack([averages.counts, averages.sums])
            for digest, averages in self._averages[partition].items()
        }

    def import_shards(self, shards: Mapping[int, Shard]) -> None:
        for partition, shard in shards.items():
            self._averages[partition] = {
                name.removeprefix(_PREFIX): MovingAverages(rows[:, 0], rows[:, 1:], MOMENTUM)
                for name, rows in shard.arrays.items()
                if name.startswith(_PREFIX)
            }
        self.adopt(self._heads)

    def _add(self, answer: CameraAnswer, partition: int) -> bool:
        head, scores = answer.head, softmax(answer.found.logits[None])
        best = int(scores.argmax())
        before, length = self._runs.get(answer.camera, (best, 0))
        self._runs[answer.camera] = best, (length := length + 1 if before == best else 1)
        if scores[0, best] <= SURE:
            return False
        labels = np.zeros_like(scores)
        labels[0, best] = 1 / length  # One visit is little more than one example.
        by_head = self._averages[partition]
        classes, width = head.prototypes.means.shape
        so_far = by_head.get(head.digest) or MovingAverages.empty(classes, width, MOMENTUM)
        by_head[head.digest] = so_far.after(
            answer.found.foreground[None], labels, np.ones((1, 1), np.float32)
        )
        return True

    def _publish(self, heads: Iterable[CameraHead]) -> None:
        evolved = {head: self._evolved(head) for head in heads}
        self.classifier = CameraClassifier(self._heads, {**self.classifier.prototypes, **evolved})

    def _evolved(self, head: CameraHead) -> Prototypes:
        """All classes move as far as the rarest can, or the commonest would swallow the others."""
        taught = head.prototypes
        parts = [each[head.digest] for each in self._averages.values() if head.digest in each]
        counts = np.sum([part.counts for part in parts], axis=0)
        if not (frames := counts.min()):
            return taught
        seen = np.sum([part.sums for part in parts], axis=0) / counts[:, None]
        share = (frames / (frames + np.bincount(head.labels)))[:, None]
        means = taught.means + share * (seen - taught.means)
        return replace(taught, means=means.astype(np.float32))
