"""From events and predictions to intervals, without a broker. Times here are in seconds."""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egzsl_daemon.clients.events import CameraEvent
from egzsl_daemon.history import queries
from egzsl_daemon.history.coverage import Answered, Coverage
from egzsl_daemon.history.database import Files, connect, prune
from egzsl_daemon.history.intervals import Intervals
from egzsl_daemon.history.queries import History, Query
from support.events import label_event, object_event, prediction, status_event

S = 1000


class Index:
    def __init__(self, folder):
        self.database = connect(Files(folder))
        self.history = History(folder)

    def add(self, *records, lost=False):
        """As a new process would, so that nothing rests on memory."""
        intervals = Intervals(self.database)
        coverage = Coverage(self.database, intervals)
        with self.database:
            if lost:
                coverage.note_loss()
            coverage.add(msgspec.convert(r, Answered) for r in records if "type" not in r)
            for record in records:
                if "type" in record:
                    intervals.add_event(msgspec.convert(record, CameraEvent))
            intervals.derive()

    def seen(self, **query):
        found = self.history.intervals(Query(**query))
        return [(each.label or each.status, each.start / S, each.end / S) for each in found]

    def totals(self, **query):
        found = self.history.totals(Query(**query))
        return {each.label or each.status: (each.count, each.seconds) for each in found}


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path)


def frames(first, last, every=1, **fields):
    return [prediction(second * S, **fields) for second in range(first, last + 1, every)]


def test_a_state_lasts_until_the_next_or_the_last_frame(index):
    index.add(*frames(0, 100), label_event(2 * S, "car"), label_event(40 * S, None))
    index.add(status_event(50 * S, "blank", "unknown"))

    assert index.seen() == [("car", 2, 40), ("unknown", 40, 50), ("blank", 50, 100)]
    assert index.seen(label=" CAR") == index.seen(until=40 * S) == [("car", 2, 40)]
    assert index.totals(since=30 * S, until=45 * S) == {"car": (1, 10), "unknown": (1, 5)}
    (state,) = index.history.at(40 * S, Query())
    assert (state.status, state.frame.offset, state.ongoing) == ("unknown", 40 * S, False)
    assert index.history.at(101 * S, Query()) == []


def test_time_without_frames_is_no_state_though_no_event_says_so(index):
    index.add(*frames(0, 60), label_event(0, "car"))
    index.add(*frames(3600, 3700))

    assert index.seen() == [("car", 0, 60), ("car", 3600, 3700)]
    assert index.totals() == {"car": (2, 160)}
    assert index.history.at(1000 * S, Query()) == []


def test_a_slow_camera_has_gaps_by_its_own_pace(index):
    index.add(*frames(0, 1200, 120), *frames(6000, 6600, 120), label_event(240 * S, "car"))

    assert index.seen() == [("car", 240, 1200), ("car", 6000, 6600)]


def test_a_live_cameras_state_holds_now(index):
    now = int(time.time())
    index.add(*frames(now - 9, now, camera="live"), label_event((now - 5) * S, "a", camera="live"))
    index.add(*frames(now - 99, now - 60), label_event((now - 90) * S, "b"))

    (state,) = index.history.at(int(time.time() * S), Query())
    assert (state.camera, state.ongoing) == ("live", True)


def test_repeats_after_a_crash_count_once(index):
    index.add(*frames(0, 30), label_event(2 * S, "car"), label_event(20 * S, "van"))
    index.add(*frames(10, 50), label_event(12 * S, "car"), label_event(20 * S, "van"))

    assert index.seen() == [("car", 2, 20), ("van", 20, 50)]


def test_one_wrong_timestamp_costs_nothing_else(index):
    index.add(*frames(100, 130), label_event(100 * S, "car"))
    index.add(prediction(2**41), *frames(131, 140), prediction(0))
    index.add(*frames(141, 150))
    index.add(*frames(151, 160))

    assert index.totals(until=2**40)["car"][1] == 58


def test_events_alone_speak_for_the_time_whose_predictions_expired(index):
    silence = status_event(50 * S, "silent", "known"), status_event(80 * S, "known", "silent")
    index.add(label_event(0, "car"), *silence, label_event(90 * S, "van"))
    assert index.seen() == [("car", 0, 50), ("car", 80, 90), ("van", 90, 90)]

    index.add(*frames(200, 210))
    index.add(*frames(900, 910), lost=True)
    index.add(*frames(2000, 2010))
    assert index.seen(label="van") == [("van", 90, 910), ("van", 2000, 2010)]


def test_a_deleted_region_has_no_state(index):
    index.add(*frames(0, 9, regions=["bay"]), label_event(S, "taken", region="bay"))
    index.add(*frames(10, 19))
    assert index.seen(region="bay") == [("taken", 1, 10)]

    index.add(*frames(20, 30, regions=["bay"]))
    assert index.totals(region="bay") == {"taken": (2, 19)}
    assert [(each.camera, each.regions) for each in index.history.cameras()] == [("gate", ["bay"])]


def test_a_track_has_intervals_in_the_frame_and_in_each_zone(index):
    index.add(*frames(0, 60), label_event(0, "yard"))
    for second, phase, label, zones in (
        (5, "began", None, []),
        (8, "changed", "van", []),
        (10, "changed", "van", ["dock"]),
        (20, "changed", "van", []),
        (30, "ended", "van", []),
    ):
        index.add(object_event(second * S, 7, phase, label, zones, began=3 * S))

    assert index.seen(objects=True, region="") == [("unknown", 3, 8), ("van", 8, 30)]
    assert index.seen(region="dock") == [("van", 10, 20)]
    assert index.seen(objects=False) == [("yard", 0, 60)]
    (van,) = index.history.intervals(Query(region="dock"))
    assert (van.track, van.box) == (7, [0.1, 0.2, 0.3, 0.4])


def test_a_track_whose_end_was_lost_ends_when_it_was_last_seen(index):
    index.add(*frames(0, 20, tracks=[7]), object_event(2 * S, 7, "began", "van"))
    index.add(*frames(21, 60))
    assert index.seen() == [("van", 2, 20)]

    index.add(*frames(500, 600))
    assert index.seen() == [("van", 2, 20)]


def test_an_object_that_is_found_again_after_a_crash_counts_once(index):
    beside = object_event(2 * S, 8, "began", "car", box=(0.3, 0.2, 0.5, 0.4))
    index.add(*frames(0, 9, tracks=[7, 8]), object_event(2 * S, 7, "began", "van"), beside)
    again = object_event(2 * S, 9, "began", "van", box=(0.1, 0.21, 0.31, 0.4))
    index.add(*frames(1, 20, tracks=[9]), again)

    assert index.seen() == [("car", 2, 9), ("van", 2, 20)]


def test_a_crowded_timeline_is_sampled_evenly(index):
    index.add(*(label_event(second * S, "ab"[second % 2]) for second in range(1000)))

    whole, part = (index.history.timeline(Query(until=end * S), 50) for end in (1000, 40))
    assert (part.resolution, len(part.intervals)) == (0, 40)
    assert 40 <= len(whole.intervals) <= 50
    assert whole.intervals[0].start < whole.resolution
    assert whole.intervals[-1].end > 999 * S - whole.resolution


@pytest.fixture
def steps(monkeypatch):
    """It grows with the work that SQLite does for queries."""
    steps = []

    def counting(files):
        database = connect(files)
        database.set_progress_handler(lambda: steps.append(1), 10)
        return database

    monkeypatch.setattr(queries, "connect", counting)
    return steps


def test_the_newest_intervals_cost_the_same_however_long_the_history(index, steps):
    def cost(seconds):
        index.add(*(label_event(second * S, "ab"[second % 2]) for second in seconds))
        steps.clear()
        assert len(index.history.intervals(Query(), 50)) == 50
        return len(steps)

    assert cost(range(100)) * 1.2 > cost(range(100, 2000))


def test_a_quiet_cameras_timeline_does_not_read_a_busy_ones(index, steps):
    def cost(seconds):
        index.add(*(label_event(second * S, "ab"[second % 2]) for second in seconds))
        steps.clear()
        assert len(index.history.timeline(Query(camera="quiet")).intervals) == 1
        return len(steps)

    index.add(label_event(0, "car", camera="quiet"))
    assert cost(range(100)) * 1.2 > cost(range(100, 2000))


def test_pruning_keeps_what_still_holds(index):
    index.add(*frames(0, 100), label_event(0, "car"), label_event(10 * S, "van"))
    index.add(label_event(5 * S, "cat", camera="old"), object_event(S, 7, "ended", "dog"))

    prune(index.database, 50 * S)
    index.add(*frames(200, 210))

    assert index.seen() == [("van", 10, 100), ("van", 200, 210)]
    assert index.database.execute("SELECT label FROM changes").fetchall() == [("van",)]


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from("ab-")), min_size=1, max_size=12),
    st.randoms(),
)
def test_the_order_of_arrival_changes_nothing(steps, chance):
    """Against a second-by-second account of the same scene."""
    now, state, batches, events, expected = 0, None, [], [], {}
    for kind, label in steps:
        now += 100 * (kind == 0 and bool(batches))
        batches.append(frames(now, now + 5))
        if label != "-":
            events.append([label_event(now * S, state := label)])
        if state:
            expected[state] = expected.get(state, 0) + 5
        now += 5
    events += chance.sample(events, len(events) // 2)
    chance.shuffle(events)
    with tempfile.TemporaryDirectory() as folder:
        index = Index(Path(folder))
        while batches or events:
            index.add(*chance.choice([each for each in (batches, events) if each]).pop(0))

        assert {label: seconds for label, (_, seconds) in index.totals().items()} == expected
        found = index.seen()
        assert all(a[2] < b[1] or a[0] != b[0] for a, b in pairwise(found))
