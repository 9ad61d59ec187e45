"""Objects, from a camera's frames to what listeners hear."""

import time

import numpy as np

from support.rig import until
from support.yard import BLUE, RED, Yard, fractions, shot, walker

CAR = {"colour": BLUE, "size": (60, 30)}


def test_objects_are_taught_counted_learned_once_and_kept_through_a_restart(rig):
    yard, began, sent = Yard(), time.time() - 600, []

    def film(*scenes):
        for things in scenes:
            sent.append(int(1000 * (began + len(sent))))
            rig.send("", [yard.jpeg(things)], key="gate", timestamp=sent[-1])
        return rig.predictions(len(sent))[-1]

    def told(count):
        events = until(lambda: len(found := rig.events("object")) >= count and found)
        return [(each["phase"], each["label"], each["zones"]) for each in events]

    daemon = rig.start()
    rig.send(".labels", [shot(RED, n) for n in range(5)], headers={"label": "person"})
    rig.send(".labels", [shot(seed=n, **CAR) for n in range(5)], headers={"label": "car"})
    rig.cli("cameras", "set", "gate", "--objects", "--region", "bay=0.5,0,1,0.5")
    until(lambda: daemon.classes() == {"person": 5, "car": 5})

    car = walker(200, 40, **CAR)
    film([], *([walker(20 + 30 * n, 40, **CAR)] for n in range(7)))
    answer = film(*([car, walker(20 + 25 * n, 150)] for n in range(6)))

    parked, person = answer["objects"]
    assert (parked["label"], parked["zones"], person["label"]) == ("car", ["bay"], "person")
    assert np.allclose(parked["box"], fractions(car), atol=0.02)
    assert answer["regions"][0]["counts"] == {"car": 1}
    assert daemon.metric("egzsl_objects_present") == 2

    film(*[[car]] * 4)
    story = [("began", "car", []), ("changed", "car", ["bay"])]
    story += [("began", "person", []), ("ended", "person", [])]
    assert told(4) == story
    assert daemon.metric("egzsl_objects_total", **{"class": "person"}) == 1
    assert until(lambda: daemon.metric("egzsl_evolution_seen_frames_total")) == 1

    daemon.stop()
    daemon = rig.start()
    assert [each["track"] for each in film(*[[car]] * 3)["objects"]] == [parked["track"]]
    assert daemon.metric("egzsl_objects_present") == 1

    assert film(*[[]] * 15)["objects"] == []
    assert told(5) == [*story, ("ended", "car", ["bay"])]
    assert daemon.metric("egzsl_objects_present") == 0
