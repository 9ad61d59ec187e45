"""The daemon's topics: their names, their settings and the rights that it needs on them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from egzsl_daemon.errors import UserError

BROKER_DEFAULT = -1
# Managed services refuse some of these. The daemon is right without them, though it gives less.
OPTIONAL_SETTINGS = ("max.compaction.lag.ms", "segment.bytes", "flush.messages")


@dataclass(frozen=True)
class Topic:
    name: str
    rights: tuple[str, ...]
    """The ACL operations that the daemon needs."""
    partitions: int = BROKER_DEFAULT
    settings: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", self.name) or self.name in (".", ".."):
            raise UserError(
                f"{self.name!r} is not a topic name: use up to 249 letters, digits, and . _ -"
            )


_LABEL_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "flush.messages": "1",  # a lone edge broker would otherwise lose labels in a power cut
}
_STATE_SETTINGS = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 * 2**20),  # the open segment is never compacted
    "max.compaction.lag.ms": str(24 * 3_600_000),  # bounds how long an erased shot lingers
}


@dataclass(frozen=True)
class Topics:
    """In the order of creation: once the last two can be read, answers have somewhere to go."""

    frames: Topic
    predictions: Topic
    events: Topic
    dead: Topic
    labels: Topic
    state: Topic

    @classmethod
    def named(cls, frames: str, **names: str | None) -> Topics:
        """Each topic is `frames` with a suffix, unless `names` sets it."""

        def name(role: str) -> str:
            return names.get(role) or f"{frames}.{role}"

        topics = cls(
            frames=Topic(frames, ("READ",)),
            labels=Topic(name("labels"), ("READ", "WRITE"), 1, _LABEL_SETTINGS),
            predictions=Topic(name("predictions"), ("WRITE",)),
            events=Topic(name("events"), ("WRITE",)),
            dead=Topic(name("dead"), ("WRITE",)),
            state=Topic(name("state"), ("READ", "WRITE"), 1, _STATE_SETTINGS),
        )
        used = [topic.name for topic in topics]
        for topic in topics:
            if used.count(topic.name) > 1:
                raise UserError(f"the topic {topic.name} is given two jobs; each needs its own")
        return topics

    def __iter__(self) -> Iterator[Topic]:
        return iter(vars(self).values())


def default_group(frames: str) -> str:
    return f"egzsl-{frames}"
