"""The predictions as they come. Events tell of changes; only these show that a state goes on."""

import time
from collections.abc import Iterator

import msgspec
from confluent_kafka import Message

from egzsl_daemon.kafka.admin import UnavailableError, UnreachableError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.reader import json_values

POLL_SECONDS = 0.25


class Part(msgspec.Struct, gc=False):
    """A region or an object."""

    label: str | None = None
    status: str = "unknown"
    region: str = ""
    track: int | None = None
    zones: tuple[str, ...] = ()


class Answer(Part, kw_only=True):
    timestamp: int
    camera: str | None = None
    group: str | None = None
    skipped: bool = False
    regions: tuple[Part, ...] = ()
    objects: tuple[Part, ...] = ()

    def state_of(self, region: str, track: int | None) -> str | None:
        """None if there is no such region, or no such track in it."""
        for each in (self, *self.regions, *self.objects):
            if each.track == track and region in (each.region, *each.zones):
                return each.label or each.status
        return None


class Answers:
    def __init__(self, kafka: KafkaConfig) -> None:
        self.error: UnavailableError | None = None
        """Why the topic cannot be read, though the cluster answers."""
        self._reader = kafka.reader(kafka.topics.predictions)
        self._group = kafka.group
        self._poll_at = 0.0

    def poll(self, every_frame_of: set[str], at_once: bool) -> Iterator[Answer]:
        """Of other cameras only the newest is parsed, since frames can come by the thousand."""
        if time.monotonic() < self._poll_at and not at_once:
            return
        messages = self._read()
        self._poll_at = time.monotonic() + (10 if self.error else 1) * POLL_SECONDS
        wanted = {name.encode() for name in every_frame_of}
        newest = {message.key(): message for message in messages}
        chosen = [m for m in messages if (m.key() or b"") in wanted or newest[m.key()] is m]
        for answer in json_values(chosen, Answer):
            if answer.group in (self._group, None) and not answer.skipped:
                yield answer

    def close(self) -> None:
        self._reader.close()

    def _read(self) -> list[Message]:
        try:
            if self._reader.facts is None:
                self._reader.skip_to_end()
            messages, self.error = self._reader.poll(20_000, 0), None
        except UnreachableError:  # the events' reader tells of that
            return []
        except UnavailableError as error:
            messages, self.error = [], error
        return messages
