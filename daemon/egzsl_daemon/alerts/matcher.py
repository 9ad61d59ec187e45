"""Applies the rules to events. It knows nothing of Kafka or of receivers.

An *episode* is a stretch of time in which a view or a track shows what a rule asks for. It
raises one alert, once it has lasted long enough, unless that falls within a cooldown.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cachetools import LRUCache

from egzsl_daemon import limits
from egzsl_daemon.alerts.alert import Alert, alert_of
from egzsl_daemon.alerts.answers import Answer
from egzsl_daemon.alerts.config import Rule
from egzsl_daemon.clients.events import CameraEvent

REMEMBERED, OBJECTS_REMEMBERED = 100_000, 10_000
MOST_DOUBTS = 100
"""A region or a track that so many frames lack was deleted, or lost in a crash."""

Standing = Literal["owed", "handled", "earlier"]
"""Whether an event's alert is yet to be sent, was dealt with, or is from before the first start."""


class Source(NamedTuple):
    """An event's place on its topic."""

    partition: int
    offset: int
    written_at: int


class Kind(NamedTuple):
    """Alerts of one kind share a cooldown."""

    rule: str
    camera: str
    region: str
    state: str


@dataclass(eq=False, slots=True)
class Episode:
    kind: Kind
    event: CameraEvent
    source: Source
    standing: Standing
    start: int
    doubts: int = 0
    """Frames that came after it was due, and did not show it."""
    watched: bool = True
    """False if the frames of when it was due went by before its event, as a backlog's do."""
    ended_by: CameraEvent | None = None

    def includes(self, event: CameraEvent) -> bool:
        """Whether that event's frame is one of its own, answered again after a crash."""
        again, first = event.frame, self.event.frame
        end = self.ended_by and self.ended_by.frame
        if again is None or first is None or again.partition != first.partition:
            return False
        # Offsets start anew with a topic, and clocks are set back, but hardly both at once.
        if end and again.offset < end.offset and again.timestamp <= end.timestamp:
            return True
        return again.offset <= first.offset and again.timestamp <= first.timestamp


class Raised(NamedTuple):
    alert: Alert
    source: Source
    due: int
    """When it had lasted long enough, by its frames' timestamps."""
    raised_at: int
    """The same by the daemon's clock, so that a restart does not make it young again."""


class Matcher:
    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self.raised: list[Raised] = []
        """For the caller to empty."""
        self.waiting: defaultdict[str, list[Episode]] = defaultdict(list)
        """By camera, the episodes that have yet to last long enough."""
        self._rules = rules
        self._current: LRUCache[object, dict[Kind, Episode]] = LRUCache(REMEMBERED)
        self._announced: LRUCache[Kind, Episode] = LRUCache(REMEMBERED)
        self._announced_objects: LRUCache[object, list[CameraEvent]] = LRUCache(OBJECTS_REMEMBERED)
        self._cooling_since: LRUCache[Kind, int] = LRUCache(REMEMBERED)
        self._answered_at: LRUCache[str, int] = LRUCache(limits.CAMERAS)

    def owed(self) -> Iterator[tuple[Source, str]]:
        for episodes in self.waiting.values():
            yield from ((e.source, e.kind.rule) for e in episodes if e.standing == "owed")

    def note_event(
        self, event: CameraEvent, source: Source, standing: Callable[[Source, str], Standing]
    ) -> None:
        camera, state = event.camera or "", event.label or event.status
        subject = camera, event.region, event.track, event.of_silence
        before, now = self._current.pop(subject, {}), {}
        for name, rule in self._rules.items():
            for region in rule.places(event):
                kind = Kind(name, camera, region, state)
                # A track is announced a few frames after it came into view.
                began = event.began if event.phase == "began" else None
                start = event.timestamp if began is None or region else began
                fresh = Episode(kind, event, source, standing(source, name), start)
                now[kind] = before.get(kind, fresh)
        for kind in before.keys() - now.keys():
            self._end(before[kind], event)
        for episode in (each for kind, each in now.items() if kind not in before):
            self.waiting[camera].append(episode)
            episode.watched = self._answered_at.get(camera, 0) < self._due(episode)
            if self._due(episode) <= event.timestamp:
                self._raise(episode)
        if now:
            self._current[subject] = now

    def note_answer(self, answer: Answer) -> None:
        """An episode has lasted when a frame of that time still shows it."""
        self._answered_at[answer.camera or ""] = answer.timestamp
        for episode in list(self.waiting.get(answer.camera or "", ())):
            if answer.timestamp < self._due(episode) or episode.event.of_silence:
                continue
            state = answer.state_of(episode.kind.region, episode.event.track)
            if state == episode.kind.state:
                self._raise(episode)
            elif state is not None or episode.doubts < MOST_DOUBTS:
                episode.doubts += 1
            else:
                self._stop_waiting(episode)

    def note_time(self, now: int, without_answers: bool) -> None:
        """The clock decides where no frame can: for a silence, or if predictions are unreadable."""
        for episode in [each for episodes in self.waiting.values() for each in episodes]:
            due = episode.source.written_at + self._rules[episode.kind.rule].wait
            if due <= now and (without_answers or episode.event.of_silence):
                self._raise(episode)

    def _end(self, episode: Episode, event: CameraEvent) -> None:
        episode.ended_by = event
        if episode not in self.waiting.get(episode.kind.camera, ()):
            return
        if self._due(episode) <= event.timestamp and not (episode.watched and episode.doubts):
            self._raise(episode)  # it came and went while no one was reading
        else:
            self._stop_waiting(episode)

    def _raise(self, episode: Episode) -> None:
        self._stop_waiting(episode)
        kind, event, rule = episode.kind, episode.event, self._rules[episode.kind.rule]
        if episode.standing == "earlier" or not self._announce(episode):
            return
        since = self._cooling_since.get(kind)
        if since is not None and abs(episode.start - since) < rule.pause:
            return
        self._cooling_since[kind] = episode.start
        if episode.standing == "owed":
            alert = alert_of(kind.rule, kind.region, event, rule.wait)
            times = self._due(episode), episode.source.written_at + rule.wait
            self.raised.append(Raised(alert, episode.source, *times))

    def _announce(self, episode: Episode) -> bool:
        """False if it is an earlier one over again, as after a crash of the daemon."""
        kind, event = episode.kind, episode.event
        if event.track is not None:
            others = self._announced_objects.setdefault((kind, event.timestamp), [])
            if any(event.is_object_at(each.box) for each in others):
                return False
            others.append(event)
            return True
        if (announced := self._announced.get(kind)) and announced.includes(event):
            return False
        self._announced[kind] = episode
        return True

    def _stop_waiting(self, episode: Episode) -> None:
        camera = episode.kind.camera
        self.waiting[camera].remove(episode)
        if not self.waiting[camera]:
            del self.waiting[camera]

    def _due(self, episode: Episode) -> int:
        return episode.start + self._rules[episode.kind.rule].wait
