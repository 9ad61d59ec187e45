"""The text encoder, loaded only when a text is met for the first time."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.encoder.cores import usable_cores
from egzsl_daemon.encoder.disk_cache import DiskCache
from egzsl_daemon.encoder.folder import TEXT_GRAPH, ModelFolder
from egzsl_daemon.encoder.models import cache_path
from egzsl_daemon.encoder.runtime import open_session

_TOKENS_A_BATCH = 1024


class TextTower:
    """The tokenizer and the graph, with no cache."""

    def __init__(self, folder: ModelFolder) -> None:
        from egzsl_daemon.encoder.tokenizer import Tokenizer  # A warm start never needs it.

        self._shape = folder.manifest.text
        self._tokenize = Tokenizer(folder.path)
        self._session = open_session(folder.path / TEXT_GRAPH, usable_cores(), lasting=False)

    def batches(self, texts: Sequence[str]) -> Iterator[dict[str, Floats]]:
        """Texts of one length go together: a causal tower then needs no padding at all."""
        by_length: dict[int, list[tuple[str, list[int]]]] = defaultdict(list)
        for text, ids in zip(texts, self._tokenize(texts), strict=True):
            if self._shape.causal:
                ids = ids[: np.argmax(ids) + 1]  # The end token has the highest id.
            else:
                ids = ids + [self._shape.pad_id] * (self._shape.context_length - len(ids))
            by_length[len(ids)].append((text, ids))

        for length, group in by_length.items():
            size = max(1, _TOKENS_A_BATCH // length)
            for start in range(0, len(group), size):
                batch, rows = zip(*group[start : start + size], strict=True)
                (vectors,) = self._session.run(None, {"tokens": np.array(rows, np.int64)})
                yield dict(zip(batch, vectors, strict=True))

    def encode(self, texts: Sequence[str]) -> Floats:
        found = {text: vector for batch in self.batches(texts) for text, vector in batch.items()}
        return np.stack([found[text] for text in texts])


class TextEncoder:
    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.dimension = folder.manifest.dimension
        self.logit_scale = folder.manifest.logit_scale
        self._cache = DiskCache(cache_path() / "texts" / f"{folder.manifest.fingerprint}.sqlite")
        self._tower: TextTower | None = None
        self._loading = threading.Lock()

    def encode(self, texts: Sequence[str]) -> Floats:
        """One unit row for each text."""
        distinct = dict.fromkeys(texts)
        found = {
            text: np.frombuffer(row, np.float32) for text, row in self._cache.get(distinct).items()
        }
        if missing := [text for text in distinct if text not in found]:
            for batch in self._loaded().batches(missing):
                self._cache.put({text: vector.tobytes() for text, vector in batch.items()})
                found.update(batch)
        return np.array([found[text] for text in texts], np.float32).reshape(-1, self.dimension)

    def release(self) -> None:
        """Free the tower's memory. The next new text loads it again."""
        self._tower = None

    def _loaded(self) -> TextTower:
        with self._loading:
            self._tower = tower = self._tower or TextTower(self.folder)
            return tower
