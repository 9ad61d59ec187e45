import json
import time

from support.pictures import photo
from support.rig import cli, until


def test_set_ups_and_health_are_listed(rig, tmp_path):
    daemon = rig.start()
    (spaces := tmp_path / "spaces.csv").write_text(
        "name,left,top,right,bottom\n" + "".join(f"{n},{n},0,{n + 50},50\n" for n in range(256))
    )
    (config := tmp_path / "site.toml").write_text('[cameras.new]\naddress = "rtsp://a:pw@cam/"')
    rig.cli("cameras", "set", "lot", "--regions", spaces, "--pixels", "500x100", "--settle", 30)
    rig.send("", [photo("red")] * 2, key="lot")
    for camera in ("gate", "dock"):
        rig.send("", [b""], key=camera, headers={"fault": "it refuses the password"})
    rig.predictions(2)
    rig.send("", [photo("red")], key="dock")
    until(lambda: rig.committed() == 5)

    def listed(*words):
        return cli("cameras", *words, "--http", daemon.http, "--config", config).stdout

    reports = json.loads(listed("list", "--json"))
    assert [(each["name"], each["health"], each["fault"], each["frames"]) for each in reports] == [
        ("dock", "ok", None, 1),
        ("gate", "fault", "it refuses the password", 0),
        ("lot", "ok", None, 2),
        ("new", "unseen", None, 0),
    ]
    assert reports[2]["setup"]["regions"]["250"] == {"box": [0.5, 0, 0.6, 0.5]}
    assert all(words in listed() for words in ("256 regions", "refuses"))
    first, second, _ = rig.predictions(3)
    assert [region.get("reused") for region in first["regions"]] == [None] * 256
    assert [region.get("reused") for region in second["regions"]] == [True] * 256
    # A report is no frame.
    assert (rig.read(".dead"), daemon.status()["cameras"][0]["refused"]) == ([], 0)


def test_two_sure_frames_raise_an_event_unless_the_camera_asks_for_longer(rig):
    rig.teach(rig.start("--evolve", "off"), ["empty", "car"], 20)
    rig.cli("cameras", "set", "bay", "--settle", 3)
    empty, car, start = rig.embedding(0), rig.embedding(1), 1000 * int(time.time()) - 60_000
    for second, frame in enumerate([empty] * 4 + [car] * 2 + [empty] * 2):
        for camera in ("bay", "gate"):
            rig.send("", [frame], key=camera, timestamp=start + 990 * second)
    until(lambda: rig.committed() == 16)

    events = [(each["camera"], each["label"]) for each in rig.events("label")]

    assert sorted(events, key=lambda event: event[0]) == [
        ("bay", "empty"),
        *(("gate", label) for label in ("empty", "car", "empty")),
    ]
