import json

import pytest

from support.rig import cli


@pytest.mark.parametrize("embedded", [True, False])
def test_bench_reports_figures_that_agree_and_leaves_no_topics(rig, embedded):
    brokers = "embedded" if embedded else rig.broker.address

    done = cli(
        "bench", "--seconds", 1, "--fps", 0.5, "--json", "--model", rig.model, "--brokers", brokers
    )

    speed = json.loads(done.stdout)
    assert speed["cameras"] == int(2 * speed["frames_per_second"]) > 0
    assert speed["lone_frame_milliseconds"] > 0 < speed["stage_milliseconds"]["decode"]
    assert not [name for name in rig.admin.list_topics(timeout=30).topics if "bench" in name]
