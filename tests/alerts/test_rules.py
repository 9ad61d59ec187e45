"""Which events raise alerts, and at what pace they leave. Times here are in seconds."""

import msgspec
import pytest

from egzsl_daemon.alerts import outbox
from egzsl_daemon.alerts.answers import Answer
from egzsl_daemon.alerts.config import Rule
from egzsl_daemon.alerts.matcher import MOST_DOUBTS, Matcher, Source
from egzsl_daemon.alerts.outbox import Outbox
from egzsl_daemon.alerts.unmet import unmet
from egzsl_daemon.clients.events import CameraEvent
from egzsl_daemon.messages.commands import CameraSetup
from support.events import label_event, object_event, status_event

S = 1000


class Site:
    def __init__(self, **rule):
        self.matcher = Matcher({"rule": msgspec.convert({"cooldown": 0} | rule, Rule)})

    def hears(self, *events, standing="owed"):
        for event in events:
            source = Source(0, event["timestamp"], event["timestamp"])
            self.matcher.note_event(
                msgspec.convert(event, CameraEvent), source, lambda *_: standing
            )
        return self.alerts()

    def sees(self, second, label=None, **parts):
        answer = {"camera": "gate", "timestamp": second * S, "label": label} | parts
        self.matcher.note_answer(msgspec.convert(answer, Answer))
        return self.alerts()

    def alerts(self):
        return [(each.alert.what, each.alert.timestamp / S) for each in self.matcher.raised]


SCENE = [
    label_event(1 * S, "Van"),
    label_event(2 * S, "van", camera="yard"),
    label_event(3 * S, "car", region="bay"),
    label_event(4 * S, None),
    status_event(5 * S, "blank", "unknown"),
    object_event(6 * S, 7, "began", "van"),
    object_event(7 * S, 7, "changed", "van", ["bay"]),
    object_event(8 * S, 7, "ended", "van", ["bay"]),
    status_event(9 * S, "silent", "blank"),
    status_event(10 * S, "unknown", "silent"),
]


@pytest.mark.parametrize(
    ("rule", "seconds"),
    [
        ({}, [1, 2, 3, 4, 6]),
        ({"cameras": "yard"}, [2]),
        ({"classes": ["VAN"], "cameras": ["gate"]}, [1, 6]),
        ({"classes": "unknown"}, [4]),
        ({"classes": ["blank", "silent"]}, [5, 9]),
        ({"zones": "bay"}, [3, 7]),
        ({"zones": "bay", "objects": False}, [3]),
        ({"objects": True}, [6]),
    ],
)
def test_a_rule_picks_its_events(rule, seconds):
    assert [second for _, second in Site(**rule).hears(*SCENE)] == seconds


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"classes": ["VAN", "unknown", "silent"], "zones": ["bay 3", ""], "objects": True}, None),
        ({"classes": "vann"}, "'vann', which has not been taught; did you mean 'van'?"),
        ({"zones": "Bay 3"}, "'Bay 3', which its cameras lack; did you mean 'bay 3'?"),
        ({"zones": "bay 3", "cameras": "yard"}, "which its cameras lack"),
        ({"objects": True, "cameras": "yard"}, "makes a camera find them"),
    ],
)
def test_a_rule_that_can_never_match_is_pointed_out(rule, complaint):
    gate = {"camera": "gate", "regions": {"bay 3": {"box": [0, 0, 1, 1]}}, "objects": True}
    setups = {"gate": msgspec.convert(gate, CameraSetup)}

    found = list(unmet({"rule": msgspec.convert(rule, Rule)}, ["van"], setups))

    assert [each.endswith(complaint) for each in found] == ([True] if complaint else [])


def test_a_cooldown_is_for_one_class_in_one_place():
    labels = {0: "van", 10: "car", 20: "van", 50: "car", 61: "van"}
    events = [label_event(second * S, label) for second, label in labels.items()]
    events.append(label_event(62 * S, "van", camera="yard"))

    assert [second for _, second in Site(cooldown="1m").hears(*events)] == [0, 10, 61, 62]


def test_frames_that_are_answered_again_after_a_crash_raise_nothing():
    site = Site()
    before = list(site.hears(label_event(10 * S, "car"), label_event(20 * S, "van")))

    again = label_event(12 * S, "car"), label_event(20 * S, "van"), label_event(25 * S, "van")
    assert site.hears(*again) == before
    assert site.hears(label_event(5 * S, "car", offset=10**6))[2:] == [("car at gate", 5)]
    assert site.hears(label_event(99 * S, "van", offset=0))[3:] == [("van at gate", 99)]


def test_an_object_that_is_found_again_after_a_crash_raises_nothing():
    site = Site()
    boxes = {7: (0.1, 0.2, 0.3, 0.4), 8: (0.3, 0.2, 0.5, 0.4), 9: (0.1, 0.21, 0.31, 0.4)}
    site.hears(*(object_event(S, track, "began", "van", box=boxes[track]) for track in boxes))

    assert [each.alert.track for each in site.matcher.raised] == [7, 8]


@pytest.mark.parametrize(("standing", "count"), [("handled", 0), ("earlier", 1)])
def test_only_alerts_that_were_sent_start_a_cooldown(standing, count):
    site = Site(classes="van", cooldown=60)
    assert site.hears(label_event(0, "van"), label_event(5 * S, "car"), standing=standing) == []
    assert len(site.hears(label_event(10 * S, "van"))) == count


def test_a_least_duration_needs_a_frame_that_still_shows_it():
    site = Site(classes="taken", **{"min-duration": 30})
    bay = [{"region": "bay", "label": "taken"}]
    site.hears(label_event(0, "taken", region="bay"), label_event(20 * S, "free", region="bay"))
    site.hears(label_event(25 * S, "taken", region="bay"))

    site.matcher.note_time(999 * S, without_answers=False)
    assert site.sees(54, regions=bay) == site.sees(55, "taken") == []
    assert [source.offset for source, _ in site.matcher.owed()] == [25 * S]
    assert site.sees(56, regions=bay) == site.sees(57, regions=bay) == [("taken at gate / bay", 25)]
    assert list(site.matcher.owed()) == []


def test_a_settled_state_outlasts_any_number_of_frames_that_disagree():
    site = Site(classes="pallet", **{"min-duration": 30})
    site.hears(label_event(0, "pallet"))

    for _ in range(2 * MOST_DOUBTS):
        assert site.sees(30, "forklift") == []
    assert site.sees(31, "pallet") == [("pallet at gate", 0)]


def test_time_in_which_the_daemon_was_down_is_no_duration():
    site = Site(classes="van", **{"min-duration": 30})
    site.hears(label_event(0, "van"))
    site.sees(3600, "road")

    assert site.hears(label_event(3600 * S, "road")) == []
    missed = label_event(4000 * S, "van"), label_event(4030 * S, "road")
    assert site.hears(*missed) == [("van at gate", 4000)]


def test_a_duration_counts_though_a_backlogs_frames_went_by_before_its_event():
    site = Site(classes="van", **{"min-duration": 10})
    site.sees(19, "van")
    site.hears(label_event(0, "van"))
    site.sees(21, "road")

    assert site.hears(label_event(21 * S, "road")) == [("van at gate", 0)]


def test_a_track_counts_from_its_first_frame_and_one_that_a_crash_lost_is_dropped():
    site = Site(**{"min-duration": 10})
    site.hears(*(object_event(2 * S, track, "began", "van", began=0) for track in (7, 8)))

    for _ in range(MOST_DOUBTS + 1):
        assert site.sees(10, objects=[{"track": 7, "label": "van"}]) == [("van at gate", 2)]
    assert not site.matcher.waiting


def test_a_silence_lasts_by_the_clock():
    site = Site(classes="silent", **{"min-duration": "5m"})
    site.hears(status_event(0, "silent"), status_event(60 * S, "known", "silent"))
    site.hears(status_event(100 * S, "silent"))

    for second, count in ((399, 0), (400, 1)):
        site.matcher.note_time(second * S, without_answers=False)
        assert len(site.alerts()) == count


def raised(count, second):
    site = Site()
    site.hears(*(label_event(second * S + n, "van", camera=f"cam {n}") for n in range(count)))
    return site.matcher.raised


def drain(box, second):
    counts = []
    while delivery := box.next(second * S):
        box.done(delivery)
        counts.append(delivery.alert.count)
    return counts


def test_more_alerts_than_the_pace_allows_become_one_summary():
    box = Outbox(per_minute=5, retry_for=3600 * S)
    box.add(raised(4, 1000))
    assert drain(box, 1000) == [1] * 4

    box.add(raised(30, 1000))
    assert drain(box, 1000) == [30]
    box.add(raised(2, 1001))
    assert (drain(box, 1001), drain(box, 1013)) == ([], [2])


def test_a_backlog_is_counted_whole_and_news_goes_first(monkeypatch):
    monkeypatch.setattr(outbox, "HELD", 200)
    box = Outbox(per_minute=20, retry_for=3600 * S)
    box.add(raised(500, 0) + raised(1, 1000))
    assert drain(box, 1000) == [1, 500]

    trickle = []
    for second in range(1000, 1060):
        box.add(raised(1, 100))
        trickle += drain(box, second)
    assert (trickle, drain(box, 1061)) == ([1, 1], [58])


def test_retries_slow_down_and_end():
    box, tries, given_up = Outbox(per_minute=20, retry_for=100 * S), [], 0
    box.add(raised(1, 0))

    for second in range(300):
        if box.next(second * S):
            tries.append(second)
            given_up += box.failed(second * S)

    assert (tries, given_up) == ([0, 1, 3, 7, 15, 31, 61, 91, 121], 1)
