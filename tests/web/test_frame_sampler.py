"""What the console keeps of the stream stays small, whatever the stream does."""

import random as chance
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from egzsl_daemon import limits
from egzsl_daemon.media.decode import open_picture
from egzsl_daemon.messages.commands import CameraSetup, Region
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.messages.outputs import ObjectAnswer
from egzsl_daemon.model.cameras.patches import Patches
from egzsl_daemon.pipeline.cameras import ESTABLISHED_FRAMES, Camera
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.pipeline.objects import Found, FrameObjects
from egzsl_daemon.pipeline.pace import Pace
from egzsl_daemon.pipeline.views import Job, View
from egzsl_daemon.web import frame_sampler, live, review, samples, spot_check_pool
from egzsl_daemon.web.frame_sampler import FrameSampler
from egzsl_daemon.web.review import group_by_look, in_order_of_use
from egzsl_daemon.web.samples import FrameSample, size_of
from support.pictures import photo

PHOTO = photo("red")
CLASSES = [SimpleNamespace(id=f"{name}/1", name=name) for name in ("thing", "other")]
YARD = CameraSetup("yard", objects=True)
SNAPSHOT = SimpleNamespace(
    trained=SimpleNamespace(
        digest="same",
        label_state=SimpleNamespace(cameras={"yard": YARD}),
        base=SimpleNamespace(cameras=SimpleNamespace(by_camera={"a/taught": None})),
    ),
    classifier=SimpleNamespace(base=SimpleNamespace(training_set=SimpleNamespace(classes=CLASSES))),
)
random, offsets = np.random.default_rng(0), iter(range(10**9))


def look(like=None, spread=0.25):
    vector = random.normal(size=64) / 8
    vector = vector if like is None else like + spread * vector
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def batch(cameras, looks=None, picture=PHOTO, status="unknown", score=1.0, setup=None, anomaly=0):
    """One frame from each camera. By default each is unknown, with a look of its own."""
    pace = Pace()
    pace.frames = ESTABLISHED_FRAMES
    jobs = [
        Job(0, next(offsets), 0, Frame(picture or look(), name), Camera(name, 0, pace=pace), setup)
        for name in cameras
    ]
    regions = ["", *(setup.regions if setup else ())]
    rows = [View(job, region) for job in jobs for region in regions]
    count = len(rows)
    own = [SimpleNamespace(anomaly=anomaly, anomaly_map=None) if anomaly else None] * count
    scores = np.tile([score, 1 - score], (count, 1))
    answers = SimpleNamespace(top=np.tile([0, 1], (count, 1)), scores=scores, by_camera=own)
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
        ({"status": "known", "anomaly": 0.9}, []),
        ({"status": "known", "anomaly": 1.1}, ["anomalous"]),
        ({"status": "background"}, []),
        ({"status": "background", "score": 0.5}, ["unsure"]),
        ({"status": "blank", "score": 0.5}, []),
        ({"picture": None}, []),
    ],
)
def test_only_pictures_that_a_person_could_help_with_wait(watcher, frame, doubts):
    assert [each.verdict.doubt for each in show(watcher, batch(["a"], **frame))] == doubts


def test_a_camera_with_regions_offers_those_and_not_its_whole_frame(watcher, monkeypatch):
    setup = CameraSetup("a", regions={"door": Region((0, 0, 0.5, 1))})
    monkeypatch.setitem(SNAPSHOT.trained.label_state.cameras, "a", setup)
    assert [each.region for each in show(watcher, batch(["a"], setup=setup))] == ["door"]


def test_with_objects_a_region_waits_only_if_it_has_shots_or_a_limit(watcher, monkeypatch):
    assert len(show(watcher, batch(["a"]))) == 1  # from before the set-up
    box = (0, 0, 0.5, 1)
    regions = {"zone": Region(box), "taught": Region(box), "limited": Region(box, ("thing",))}
    setup = CameraSetup("a", regions=regions, objects=True)
    monkeypatch.setitem(SNAPSHOT.trained.label_state.cameras, "a", setup)
    waiting = show(watcher, batch(["a"], setup=setup))
    assert {each.region for each in waiting} == {"taught", "limited"}


@pytest.fixture
def car_park(monkeypatch):
    bays = {f"bay {number}": Region((0, 0, 0.5, 1)) for number in range(limits.REGIONS)}
    setup = CameraSetup("a", regions=bays)
    monkeypatch.setitem(SNAPSHOT.trained.label_state.cameras, "a", setup)
    return setup


def test_the_regions_of_a_still_car_park_fill_review_evenly_and_displace_none(watcher, car_park):
    frame = batch(["a"], setup=car_park)
    assert len(show(watcher, frame)) == frame_sampler.REGIONS_A_FRAME
    for view in frame.views:
        view.reused = True
    full = show(watcher, *[frame] * 40)
    assert len(full) == review.FRAMES
    assert 30 < sum(int(each.region.split()[1]) < limits.REGIONS / 2 for each in full) < 90
    assert show(watcher, *[frame] * 5) == full


def test_a_followed_frame_with_the_most_regions_holds_little(watcher, car_park):
    tracemalloc.start()
    frame = batch(["a"], setup=car_park, status="blank")
    for view in frame.views:
        view.pixels = np.zeros((224, 224, 3), np.uint8)
        view.patches = Patches(np.zeros((196, 512), np.int8), np.ones((14, 14), bool))
    show(watcher, frame)
    del frame, view
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    views = watcher.live.follow("a")
    assert len(views) == 1 + limits.REGIONS
    assert held < size_of(views) < 2**20


def passing(track, width=0.2, status="unknown", encoded=True):
    """A frame of the camera that finds objects, with one of them."""
    frame, row = batch(["yard"], setup=YARD), batch(["yard"], status=status)
    box = (0, 0, width, 1)
    answer = ObjectAnswer(track, box, row.labels[0], status, 1.0)
    found = Found(answer, box, row.x[0], row.answers, encoded)
    return replace(frame, objects={(0, frame.jobs[0].offset): FrameObjects([found])})


def test_a_track_waits_once_with_its_largest_crop_and_its_latest_answer(watcher):
    first, second = show(watcher, passing(1), passing(1, 0.5), passing(2), passing(1, 0.3))
    assert (first.object.track, second.object.track) == (1, 2)
    assert open_picture(first.picture, 999).size == (80, 120)
    first, _ = show(watcher, passing(1, status="known"))
    assert (first.verdict.doubt, first.object.box[2]) == (None, 0.5)


def test_a_track_stays_away_if_it_is_sure_or_was_dismissed_in_any_of_its_frames(watcher):
    assert show(watcher, passing(1, status="known"), passing(2, encoded=False)) == []
    assert show(watcher, passing(3), passing(3, encoded=False))
    _, on_stage = watcher.live.follow("yard")
    watcher.dismiss([on_stage], None)
    assert show(watcher, passing(3)) == []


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
    time = SimpleNamespace(thread_time=lambda: next(clock), monotonic=lambda: 0)
    monkeypatch.setattr(frame_sampler, "time", time)
    watcher = FrameSampler()
    assert len(show(watcher, batch(["a"] * 50), batch(["b"] * 5, status="known"))) == 4
    assert len(watcher.spot_checks.waiting()) == 5  # which must not depend on how busy it is


def test_the_smallest_margin_comes_first_and_takes_turns_with_the_unknown(watcher):
    unsure = [batch(["a"], status="known", score=score) for score in (0.6, 0.69, 0.51, 0.55)]
    groups = in_order_of_use(show(watcher, *unsure, batch(["a"] * 2)))
    assert [first.verdict.top[0].score for first, *_ in groups] == [0.51, 1, 0.55, 1, 0.6, 0.69]


def test_a_full_queue_keeps_the_smallest_margins_and_room_for_the_unknown(watcher):
    scores = random.permutation(np.linspace(0.5, 0.69, 2 * review.FRAMES).round(4))
    unsure = [batch(["a"], status="known", score=score) for score in scores]
    waiting = show(watcher, *unsure[:150], batch(["a"] * 5), *unsure[150:])
    kept = sorted(each.verdict.top[0].score for each in waiting)
    assert kept == [*sorted(scores)[: review.FRAMES - 5], *[1] * 5]
    waiting = show(watcher, batch(["a"] * 2 * review.FRAMES))
    assert sum(each.verdict.doubt == "unsure" for each in waiting) == review.FRAMES // 2


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(spot_check_pool, "random", chance.Random(0))
    monkeypatch.setattr(FrameSample, "cropped", lambda sample: sample)
    return spot_check_pool.SpotCheckPool()


def offer(pool, frames, times=1):
    for _ in range(times):
        frames.jobs[0].offset = next(offsets)
        for row in range(len(frames.views)):
            pool.offer(frames, row)


def test_spot_checks_are_drawn_evenly_from_the_last_day_whenever_people_look(pool):
    """A fifth of the answers fall in a busy hour, just before a person checks all that wait."""
    quiet, busy = batch(["a"], status="known"), batch(["a"], status="known", score=0.6)
    drawn, first = [], []
    for hour in range(24 * 100):
        pool.advance(3600 * hour)
        offer(pool, *((busy, 115) if hour % 24 == 23 else (quiet, 20)))
        if hour % 24 == 23:
            waiting = pool.waiting()
            pool.dismiss(waiting)
            drawn += waiting
            first += waiting[:4]
    assert 16 < len(drawn) / 100 <= 21
    for checks, error in ((drawn, 0.04), (first, 0.07)):
        share = np.mean([each.verdict.doubt == "unsure" for each in checks])
        assert share == pytest.approx(0.2, abs=error)


def test_a_check_is_not_replaced_by_the_next_frame_and_old_ones_go(pool):
    frames = batch(["a"], status="known")
    offer(pool, frames, 20_000)
    pool.dismiss(pool.waiting()[2:])
    offer(pool, frames, 20)
    assert len(pool.waiting()) == 2
    pool.advance(26 * 3600)
    assert pool.waiting() == []


def test_spot_checks_are_answers_with_a_class_and_many_cameras_share_them(pool):
    for status in ("unknown", "blank", "background"):
        offer(pool, batch([status], status=status))
    assert [each.camera for each in pool.waiting()] == ["background"]
    offer(pool, batch(["busy"], status="known"), 5000)
    offer(pool, batch([f"quiet-{number}" for number in range(500)], status="known"), 3)
    cameras = [each.camera for each in pool.waiting()]
    assert spot_check_pool.FRAMES / 2 < len(cameras) <= spot_check_pool.FRAMES
    assert cameras.count("busy") <= 3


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
