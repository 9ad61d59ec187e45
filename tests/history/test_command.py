import csv
import io
import json
import time
from datetime import UTC, datetime

import pytest

from egzsl_daemon.errors import UserError
from egzsl_daemon.history.times import parse_time
from support.events import GROUP, label_event, prediction
from support.pictures import photo
from support.rig import until

NOW = datetime(2027, 1, 31, 9, 30)


@pytest.mark.parametrize(
    ("typed", "start", "seconds"),
    [
        ("8:05", datetime(2027, 1, 31, 8, 5), 60),
        ("yesterday 14:02", datetime(2027, 1, 30, 14, 2), 60),
        ("14:02:07  Yesterday", datetime(2027, 1, 30, 14, 2, 7), 1),
        ("yesterday", datetime(2027, 1, 30), 86_400),
        ("2026-12-24", datetime(2026, 12, 24), 86_400),
        ("2026-12-24 7:15", datetime(2026, 12, 24, 7, 15), 60),
        ("2026-12-24T07:15Z", datetime(2026, 12, 24, 7, 15, tzinfo=UTC), 60),
        ("2026-12-24 08:15:00+01:00", datetime(2026, 12, 24, 7, 15, tzinfo=UTC), 1),
        ("1.5h ago", datetime(2027, 1, 31, 8), 0.001),
        ("1798900000000", datetime.fromtimestamp(1798900000), 0.001),
    ],
)
def test_times_are_read_as_people_type_them(typed, start, seconds):
    first, last = parse_time(typed, NOW)
    assert (first / 1000, (last - first) / 1000) == (start.timestamp(), seconds)


@pytest.mark.parametrize(
    "typed", ["", "25:00", "tomorrow", "31/01/2027", "9" * 30 + "d", "0001-01-01"]
)
def test_other_times_are_refused(typed):
    with pytest.raises(UserError, match="is not a time"):
        parse_time(typed, NOW)


def test_history_prints_a_table_json_csv_and_a_picture(rig):
    start, name = int(time.time() // 60 - 30) * 60_000, "=1+1 [red]\x1b"
    rig.create(".events")
    rig.create(".predictions")
    rig.send("", [photo("red")], key="gate", timestamp=start + 61_000)
    rig.send(".predictions", [prediction(start + 1000 * n, ["bay 3"]) for n in range(201)])
    states = ((0, "free"), (50, name), (125, "free"))
    rig.send(".events", [label_event(start + 1000 * n, s, region="bay 3") for n, s in states])

    def history(*arguments):
        return rig.cli("history", "--group", GROUP, "--state-dir", rig.folder / "box", *arguments)

    totals = history("--region", "bay 3", "--totals").stdout.splitlines()
    assert [" ".join(line.split()) for line in totals[1:]] == [
        "gate bay 3 free 2 2 min 5 s",
        "gate bay 3 =1+1 [red]\\x1b 1 1 min 15 s",
    ]
    minute = f"{datetime.fromtimestamp(start / 1000 + 60):%F %H:%M}"
    (found,) = json.loads(history("--at", minute, "--json").stdout)
    assert (found["label"], found["end"]) == (name, start + 125_000)
    done = history("--csv", "--limit", 2)
    rows = [(row["label"], row["seconds"]) for row in csv.DictReader(io.StringIO(done.stdout))]
    assert rows == [("'=1+1 [red]\\x1b", "75.0"), ("free", "75.0")]
    assert "the newest 2" in done.stderr
    assert "Did you mean 'gate'?" in history("--camera", "gait").stderr
    assert "Did you mean 'free'?" in history("--label", "Fre").stderr
    history("--camera", "gate", "--at", minute, "--picture", rig.folder / "then.jpg")
    assert (rig.folder / "then.jpg").read_bytes() == photo("red")


def test_the_time_that_a_daemon_was_down_has_no_state(rig):
    start = int(time.time() - 3600) * 1000
    for number, first in enumerate((start, start + 600_000), start=1):
        daemon = rig.start()
        rig.teach(daemon, ["car", "van"])
        for second in range(11):
            rig.send("", [rig.embedding(0, camera="gate")], timestamp=first + 1000 * second)
        rig.predictions(11 * number)
        until(lambda: rig.events("label"))
        daemon.stop()

    done = rig.cli("history", "--state-dir", daemon.state_dir, "--label", "car", "--json")

    (event,) = rig.events("label")
    assert [(each["start"], each["end"]) for each in json.loads(done.stdout)] == [
        (event["timestamp"], start + 10_000),
        (start + 600_000, start + 610_000),
    ]
