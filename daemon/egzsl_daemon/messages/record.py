"""A message on its way to a topic."""

from typing import NamedTuple

ANY_PARTITION = -1


class Record(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, str | bytes | None]] | None = None
    partition: int = ANY_PARTITION
    timestamp: int = 0
    """In milliseconds; 0 means now."""

    @property
    def size(self) -> int:
        parts = (self.key, self.value, *(value for _, value in self.headers or ()))
        return sum(len(part) for part in parts if part)
