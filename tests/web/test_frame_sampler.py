"""What the console keeps of the stream stays small, whatever the stream does."""

from types import SimpleNamespace

import numpy as np
import pytest

from egzsl_daemon.messages.commands import CameraSetup, Region
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.pipeline.cameras import Camera
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.pipeline.views import Job, View
from egzsl_daemon.web import frame_sampler, live, review, samples
from egzsl_daemon.web.frame_sampler import FrameSampler
from egzsl_daemon.web.review import group_by_look
from egzsl_daemon.web.samples import FrameSample, size_of
from support.pictures import photo

PHOTO, PIXELS = photo("red"), np.zeros((8, 8, 3), np.uint8)
CLASSES = [SimpleNamespace(name="thing")]
SNAPSHOT = SimpleNamespace(
    trained=SimpleNamespace(digest="same", label_state=None),
    classifier=SimpleNamespace(base=SimpleNamespace(training_set=SimpleNamespace(classes=CLASSES))),
)
random, offsets = np.random.default_rng(0), iter(range(10**9))


def look(like=None, spread=0.25):
    vector = random.normal(size=64) / 8
    vector = vector if like is None else like + spread * vector
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def batch(cameras, looks=None, picture=PHOTO, status="unknown", score=1.0, setup=None):
    """One frame from each camera. By default each is unknown, with a look of its own."""
    jobs = [
        Job(0, next(offsets), 0, Frame(picture or look(), name), Camera(name, 0), setup)
        for name in cameras
    ]
    regions = ["", *(setup.regions if setup else ())]
    rows = [View(job, region, pixels=picture and PIXELS) for job in jobs for region in regions]
    count = len(rows)
    answers = SimpleNamespace(top=np.zeros((count, 1), int), scores=np.full((count, 1), score))
    labels = ["thing" if status == "known" else None] * count
    x = np.array(looks or [look() for _ in rows])
    return Batch(jobs, SNAPSHOT, rows, x, None, answers, labels, [status] * count)


@pytest.fixture
def watcher(monkeypatch):
    monkeypatch.setattr(frame_sampler, "TICK_SECONDS", 0)
    monkeypatch.setattr(frame_sampler, "REVIEW_BURST_SECONDS", 1000)
    return FrameSampler()


def show(watcher, *batches):
    """Returns what then waits for review."""
    for each in batches:
        watcher.observe(each)
    watcher.step()
    return watcher.review.waiting(SNAPSHOT)


@pytest.mark.parametrize(
    ("frame", "doubts"),
    [
        ({"status": "unknown"}, ["unknown"]),
        ({"status": "known", "score": 0.5}, ["unsure"]),
        ({"status": "known"}, []),
        ({"status": "background"}, []),
        ({"status": "background", "score": 0.5}, ["unsure"]),
        ({"status": "blank", "score": 0.5}, []),
        ({"picture": None}, []),
    ],
)
def test_only_pictures_that_a_person_could_help_with_wait(watcher, frame, doubts):
    assert [each.verdict.doubt for each in show(watcher, batch(["a"], **frame))] == doubts


def test_a_camera_with_regions_offers_those_and_not_its_whole_frame(watcher):
    setup = CameraSetup("a", regions={"door": Region((0, 0, 0.5, 1))})
    assert [each.region for each in show(watcher, batch(["a"], setup=setup))] == ["door"]


def test_a_parked_scene_waits_once_and_stays_away_once_dismissed(watcher):
    scene = look()

    def again():
        return show(watcher, batch(["a"] * 50, [look(scene, 0.05) for _ in range(50)]))

    (waiting,) = again()
    watcher.review.dismiss([waiting])
    assert again() == []


def test_a_busy_camera_cannot_push_a_quiet_one_out_of_review(watcher):
    waiting = show(watcher, batch(["quiet"] * 3), batch(["busy"] * 3 * review.FRAMES))
    assert len(waiting) == review.FRAMES
    assert sum(each.camera == "quiet" for each in waiting) == 3


def test_review_stops_when_its_share_of_time_is_spent(monkeypatch):
    monkeypatch.setattr(frame_sampler, "TICK_SECONDS", 0)
    clock = iter(np.arange(0, 100, frame_sampler.REVIEW_BURST_SECONDS / 4))
    monkeypatch.setattr(frame_sampler, "time", SimpleNamespace(thread_time=lambda: next(clock)))
    assert len(show(FrameSampler(), batch(["a"] * 50))) == 4


def test_groups_hold_one_look_each_and_stay_small(watcher):
    things = {"many": (look(), 30), "some": (look(), 5), "one": (look(), 1)}
    batches = [batch([name] * n, [look(x) for _ in range(n)]) for name, (x, n) in things.items()]
    groups = group_by_look(show(watcher, *batches))
    cameras = [[each.camera for each in group] for group in groups]
    assert sum(map(len, groups)) == 36
    assert all(len(set(group)) == 1 and len(group) <= review.GROUP_FRAMES for group in cameras)
    assert ["some"] * 5 in cameras


def test_of_twenty_thousand_cameras_a_few_are_followed_and_any_can_be(watcher):
    names = [f"camera-{number}" for number in range(20_000)]
    frames = batch(names, picture=None)
    show(watcher, frames)
    assert sum(bool(watcher.live.follow(name)) for name in names[:200]) <= live.CAMERAS
    assert watcher.live.follow(names[-1]) == []
    show(watcher, frames)
    assert [view.camera for view in watcher.live.follow(names[-1])] == [names[-1]]


def test_huge_frames_stay_within_the_memory_limits(watcher):
    names = list("abcdefgh")
    frames = batch(names, picture=bytes(30 * 2**20), status="known")
    watcher.live.follow("h")
    show(watcher, frames)
    held = [views for name in names if (views := watcher.live.follow(name))]
    assert sum(map(size_of, held)) <= live.BYTES
    assert held[-1][0].camera == "h"

    views = [FrameSample.of(frames, row) for row in range(len(names))]
    for view in views:
        watcher.shown.hold([view])
    found = [view for view in views if watcher.shown.find(view.id)]
    assert found == views[-(samples.SHOWN_BYTES // size_of(views[:1])) :]
