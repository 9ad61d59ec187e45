"""The IOS head in a running daemon."""

import pytest

from support.rig import until


def test_a_daemon_trains_each_session_once_and_answers_alike_after_a_restart(rig):
    options, frames = ("--head", "ios", "--evolve", "off"), rig.frames(12, cameras=1)
    daemon = rig.start(*options)
    rig.teach(daemon, ["forklift", "pallet", "person"])
    until(lambda: daemon.status()["sessions"])
    rig.send("", frames)
    rig.predictions(12)
    daemon.stop()
    assert daemon.log.count("Training IOS session") == 1

    daemon = rig.start(*options)
    rig.send("", frames)
    scores = [{c["label"]: c["score"] for c in each["top"]} for each in rig.predictions(24)]
    assert len(scores[0]) == 3
    assert scores[12:] == [pytest.approx(before, abs=1e-3) for before in scores[:12]]
    assert "Training IOS session" not in daemon.log
