"""Objects, from the switch to a taught crop, as a real daemon finds them."""

import itertools
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from support.browser import go, has_touch, hit, open_console, press, sees
from support.rig import headers, until
from support.yard import BLUE, DARK, RED, Yard, fractions, walker

ZONE = "gate <1>"
STEP = 200  # milliseconds from frame to frame
SIZE = (40, 60)


def two_things(step):
    """A red one comes from the left, and a blue one from the right."""
    return [walker(4 + 5 * step, 30, RED, SIZE), walker(276 - 5 * step, 150, BLUE, SIZE)]


def film(fleet, camera, scenes):
    """Returns once the console shows the last frame."""
    yard, times = Yard(), itertools.count(int(time.time() * 1000), STEP)
    for things, last in zip(scenes, times, strict=False):
        fleet.film(camera, yard.jpeg(things), timestamp=last)

    def shown():
        return [view["timestamp"] for view in fleet.api.get("camera", camera=camera)["views"][:1]]

    until(lambda: shown() == [last])


def arrival(fleet, camera):
    """Returns the two things, where they stop."""
    film(fleet, camera, [[]] * 5 + [two_things(min(step, 12)) for step in range(18)])
    return two_things(12)


def drawn(page):
    """The objects' boxes in shares of the picture, read at once since a frame replaces them."""
    script = """all => [...document.querySelectorAll(all)].map(it => it.getBoundingClientRect())
        .map(({left, top, right, bottom}) => [left, top, right, bottom])"""
    (left, top, right, bottom), *boxes = page.evaluate(script, ".stage, .thing")
    return (np.array(sorted(boxes)) - [left, top] * 2) / ([right - left, bottom - top] * 2)


def colour_of_shot(fleet, label):
    """At its middle."""
    (shot,) = fleet.api.get("shots", **{"class": label})["shots"]
    picture = fleet.api.picture("shot", shot=shot["shot"])
    return picture.getpixel((picture.width // 2, picture.height // 2))


def test_the_switch_brings_boxes_and_zone_counts_and_a_box_is_taught(fleet, either):
    camera = f"yard-{has_touch(either)}"
    fleet.start_with()
    fleet.api.command("camera", camera=camera, regions={ZONE: {"box": [0, 0, 0.5, 0.5]}})
    open_console(either, fleet.first, "camera", camera)
    switch, things = either.get_by_role("switch", name="Find objects"), either.locator(".thing")
    hit(switch)
    expect(switch).to_be_checked()

    red, blue = arrival(fleet, camera)
    expect(things).to_have_count(2)
    expect(either.locator(".objects .count")).to_have_text("2Unknown")
    expect(either.get_by_role("region", name=ZONE).locator(".count")).to_have_text("1Unknown")
    expect(either.locator(".object", has_text=f"In {ZONE}")).to_have_count(1)
    until(lambda: np.allclose(drawn(either), [fractions(red), fractions(blue)], atol=0.03))

    (left, top, right, bottom), stage = fractions(red), either.locator(".stage")
    area = stage.bounding_box()
    middle = {"x": (left + right) / 2 * area["width"], "y": (top + bottom) / 2 * area["height"]}
    hit(stage, position=middle)  # it lies over the zone
    either.get_by_label("Class name").fill(f"{camera} barrel")
    press(either.locator("dialog"), "Teach")
    sees(either, "with 1 shot.")
    assert colour_of_shot(fleet, f"{camera} barrel") == pytest.approx(RED, abs=20)
    records = (headers(each) for each in fleet.rig.read(".labels") if each.headers())
    (sent,) = (each for each in records if each.get("label") == f"{camera} barrel")
    assert "camera" not in sent

    go(either, "live")
    expect(either.locator(".tile", has_text=camera)).to_contain_text(f"{ZONE}1Unknown")
    go(either, "camera", camera)
    hit(switch)
    expect(switch).not_to_be_checked()
    expect(things).to_have_count(0)


def test_an_unknown_track_waits_once_as_a_crop_that_one_click_teaches(fleet, page):
    fleet.start_with()
    fleet.api.command("camera", camera="drive", objects=True)
    fleet.api.skip_review()
    van = [[walker(4 + 8 * step, 100, DARK, (80, 50))] for step in range(25)]
    film(fleet, "drive", [[]] * 5 + van)
    open_console(page, fleet.first, "review")
    expect(page.locator(".pick")).to_have_count(1)
    expect(page.locator(".group")).to_contain_text("1 object")

    fleet.api.change("teach/name", label="van")
    press(page.locator(".group"), "van")
    sees(page, "Taught “van” with 1 shot.")
    assert colour_of_shot(fleet, "van") == pytest.approx(DARK, abs=20)
    sees(page, "Nothing to review")
