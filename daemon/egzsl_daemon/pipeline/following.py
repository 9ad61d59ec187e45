"""The objects step: finds things in a batch's frames, names their crops and tells of them."""

import time
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from egzsl_daemon.adaptation.snapshot import Snapshot
from egzsl_daemon.adaptation.state import LearningBatch
from egzsl_daemon.arrays import Mask, Pixels
from egzsl_daemon.checkpoint.format import ParkedState
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.media.decode import decoded_for, to_pixels
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.outputs import ObjectEvent
from egzsl_daemon.model.classifier import Classifier
from egzsl_daemon.monitoring.objects import ObjectMetrics
from egzsl_daemon.objects.finder import Finder, Thing
from egzsl_daemon.objects.parked import Parked, average_hash
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.classify import outcomes
from egzsl_daemon.pipeline.objects import Found, FrameObjects, crop_of
from egzsl_daemon.pipeline.predictions import Origin
from egzsl_daemon.pipeline.views import Job
from egzsl_daemon.pipeline.visit import Visit

MOST_CAMERAS = 256
"""Each holds a background of about 10 MB."""
MOST_CROPS = 8
"""For one frame."""
IDLE_SECONDS = 3_600


@dataclass
class _Watch:
    camera: Camera
    finder: Finder
    visits: dict[Thing, Visit]
    picture: Pixels
    """The latest."""
    named_by: object = None
    """The taught model and the classes that its visits' labels come from."""
    seen_at: float = 0.0

    def parked(self) -> dict[Thing, ParkedState]:
        states: dict[Thing, ParkedState] = {}
        for thing, visit in self.visits.items():
            if told := visit.latest:
                if isinstance(thing, Parked):
                    states[thing] = ParkedState(told, thing.hash)
                elif thing.steady and thing.in_sight:
                    states[thing] = ParkedState(told, average_hash(self.picture, told.box))
        return states


class Followed(NamedTuple):
    frames: dict[tuple[int, int], FrameObjects]
    events: list[ObjectEvent]
    ended: list[tuple[Job, Visit]]
    """Each with the frame that ended it."""

    def for_learning(self, classifier: Classifier, topic_id: str) -> LearningBatch:
        """One row a track. It must be learned before its frames are, which moves the offsets on."""
        x = np.array([visit.x for _, visit in self.ended])
        allowed = np.array([_allowed(classifier, job) for job, _ in self.ended])
        # Under a name of its own, no track is taken for the next frame of another.
        views = [
            (row, job.partition, job.offset, f"{job.camera.name}#{visit.answer.track}")
            for row, (job, visit) in enumerate(self.ended)
        ]
        return LearningBatch(topic_id, [], views, x, classifier.answer(x, allowed))


class Follower:
    def __init__(self, encoder: ImageEncoder, origin: Origin, metrics: ObjectMetrics) -> None:
        self._encoder, self._origin, self._metrics = encoder, origin, metrics
        self._watches: dict[str, _Watch] = {}
        self._number = 0

    def follow(self, jobs: list[Job], snapshot: Snapshot) -> Followed:
        followed = Followed({}, [], [])
        for job in jobs:
            name = job.camera.name
            if job.picture is None:
                followed.events.extend(() if job.skipped else self._unpark(job.camera))
                continue
            if name not in self._watches and len(self._watches) < MOST_CAMERAS:
                parked = self._resumed(job.camera)
                visits = dict[Thing, Visit](parked.items())
                self._watches[name] = _Watch(job.camera, Finder(parked), visits, job.picture)
            watch = self._watches.get(name)
            objects = self._see(watch, job, snapshot, followed) if watch else FrameObjects([], True)
            followed.frames[job.partition, job.offset] = objects
            self._metrics.cut.inc(objects.cut)
        self._metrics.count(followed.events)
        return followed

    def tend(
        self, setups: Mapping[str, CameraSetup], silent: Iterable[Camera]
    ) -> list[ObjectEvent]:
        """Ends the tracks of cameras that have stopped. A short outage keeps its background."""
        events, now = [event for each in silent for event in self._unpark(each)], time.monotonic()
        for name, watch in list(self._watches.items()):
            wanted = name in setups and setups[name].objects
            if not wanted or now - watch.seen_at > max(IDLE_SECONDS, watch.camera.pace.limit):
                del self._watches[name]
            if watch.camera.silent or name not in self._watches:
                events += _last_events(watch.visits.values())
                watch.visits.clear()
                watch.camera.parked = []
        self._metrics.count(events)
        return events

    def note_parked(self) -> None:
        """For a checkpoint."""
        for watch in self._watches.values():
            watch.camera.parked = list(watch.parked().values())

    def release(self, partitions: Container[int]) -> list[ObjectEvent]:
        """Ends the tracks that move. The next owner goes on with the others."""
        events = []
        for name, watch in list(self._watches.items()):
            if watch.camera.partition in partitions:
                parked = self._watches.pop(name).parked()
                watch.camera.parked = list(parked.values())
                self._metrics.present.dec(len(parked))
                events += _last_events(v for each, v in watch.visits.items() if each not in parked)
        self._metrics.count(events)
        return events

    def _resumed(self, camera: Camera) -> dict[Parked, Visit]:
        states, camera.parked = camera.parked, []
        self._metrics.present.inc(len(states))
        return {Parked(s.told.box, s.hash): Visit.resumed(s.told, self._origin) for s in states}

    def _unpark(self, camera: Camera) -> list[ObjectEvent]:
        """Ends the tracks from a checkpoint that no frame will take up."""
        if not camera.parked or camera.name in self._watches:
            return []
        return _last_events(self._resumed(camera).values())

    def _see(self, watch: _Watch, job: Job, snapshot: Snapshot, into: Followed) -> FrameObjects:
        assert job.picture is not None and job.setup
        watch.camera, watch.picture, watch.seen_at = job.camera, job.picture, time.monotonic()
        visits = watch.visits
        sightings, cut = watch.finder.see(job.picture, job.timestamp, job.setup.clock)
        present = set(watch.finder.tracks)
        for track in [track for track in visits if track not in present]:
            visit = visits.pop(track)
            into.events.extend(visit.last_events())
            into.ended.extend([(job, visit)] if visit.believed else [])
        for sighting in sightings:
            if sighting.track not in visits:
                facts = self._next_number(), job.camera.name, job.timestamp, self._origin
                visits[sighting.track] = Visit(*facts)
            visits[sighting.track].seen(job, sighting, watch.finder.clock)

        shown = {visits[each.track]: each.alone for each in sightings}
        # The crop of one in a group shows the others too, so only a first one is taken there.
        due = [each for each, alone in shown.items() if not each.encoded or (each.due and alone)]
        due = sorted(due, key=lambda each: (each.encoded, -each.area))[:MOST_CROPS]
        self._encode(job, due)
        named = [each for each in shown if each.encoded]
        named_by = snapshot.trained.digest, job.setup.classes
        for visit in visits.values() if named_by != watch.named_by else ():
            visit.answers = None
        watch.named_by = named_by
        _name([each for each in named if each.answers is None], snapshot.classifier, job)

        found = []
        for visit in named:
            assert visit.answers is not None
            into.events.extend(visit.events())
            crop = crop_of(visit.answer.box, job.picture.shape[1::-1])
            found.append(Found(visit.answer, crop, visit.x, visit.answers, visit in due))
        return FrameObjects(found, cut or len(named) < len(shown))

    def _encode(self, job: Job, visits: list[Visit]) -> None:
        if not visits:
            return
        assert isinstance(job.frame.content, bytes) and job.picture is not None
        size = self._encoder.folder.manifest.image_size
        crops = [crop_of(visit.answer.box, job.picture.shape[1::-1]) for visit in visits]
        with decoded_for(job.frame.content, size, crops) as picture:
            pixels = np.array([to_pixels(picture, size, crop) for crop in crops])
        for visit, embedding in zip(visits, self._encoder.encode(pixels), strict=True):
            visit.add_crop(embedding)
        self._metrics.encodings.inc(len(visits))

    def _next_number(self) -> int:
        """From the clock, so that a restart or another replica repeats none."""
        self._number = max(self._number + 1, int(time.time() * 1000))
        return self._number


def _last_events(visits: Iterable[Visit]) -> list[ObjectEvent]:
    return [event for visit in visits for event in visit.last_events()]


def _name(visits: list[Visit], classifier: Classifier, job: Job) -> None:
    if not visits:
        return
    allowed = np.tile(_allowed(classifier, job), (len(visits), 1))
    answers = classifier.answer(np.array([visit.x for visit in visits]), allowed)
    labels, statuses = outcomes(classifier.base, answers)
    for row, visit in enumerate(visits):
        score = round(float(answers.scores[row, :1].sum()), 4)
        visit.answer = replace(visit.answer, label=labels[row], status=statuses[row], score=score)
        visit.answers = answers.select([row])


def _allowed(classifier: Classifier, job: Job) -> Mask:
    return classifier.base.mask_of(job.setup.classes if job.setup else None)
