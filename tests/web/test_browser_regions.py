"""A camera with the most regions that there may be, and a camera's settings."""

import pytest
from playwright.sync_api import expect

from egzsl_daemon import limits
from support.browser import drag, go, has_touch, hit, open_console, press, sees
from support.console import halves
from support.pictures import photo
from support.rig import until

SIDE = 16


def bay(number):
    row, column = divmod(number - 1, SIDE)
    return [column / SIDE, row / SIDE, (column + 1) / SIDE, (row + 1) / SIDE]


@pytest.fixture(scope="module")
def lot(fleet):
    """The bays of its left half are red, and the others blue."""
    assert SIDE**2 == limits.REGIONS
    fleet.start_with()
    for name, colour in (("taken", "red"), ("free", "blue")):
        for seed in range(3):
            fleet.api.change("teach/photo", photo(colour, seed), label=name)
    regions = {f"bay {number}": {"box": bay(number)} for number in range(limits.REGIONS, 0, -1)}
    fleet.api.command("camera", camera="lot", regions=regions)
    fleet.film("lot", halves("red", "blue"))
    return until(lambda: fleet.api.get("camera", camera="lot")["views"])


def titles(page):
    return page.locator(".view > * > strong")


def test_regions_are_counted_by_class_and_found_by_name_answer_or_place(fleet, lot, either):
    label = next(view["label"] for view in lot[1:] if view["label"])
    alike = [view["region"] for view in lot[1:] if view["label"] == label]
    open_console(either, fleet.first)
    tile = either.locator(".tile", has_text="lot")
    expect(tile.locator(".count", has_text=label).locator("strong")).to_have_text(str(len(alike)))
    expect(tile).not_to_contain_text("bay")

    go(either, "camera", "lot")
    expect(either.locator(".box")).to_have_count(limits.REGIONS)
    expect(titles(either)).to_have_text(["Whole picture", *(f"bay {256 - n}" for n in range(5))])
    press(either, f"{len(alike)} {label}")
    expect(titles(either)).to_have_text(alike[:6])
    expect(either.locator(".box[data-state=lit]")).to_have_count(len(alike))
    press(either, "Next")
    expect(titles(either)).to_have_text(alike[6:12])
    press(either, f"{len(alike)} {label}")

    either.get_by_label("Find a region").fill("Bay 25")
    expect(titles(either).first).to_have_text("bay 25")
    sees(either, "8 of 256 regions")

    hit(either.locator(".box[data-name='bay 120']"))
    expect(titles(either).first).to_have_text("bay 120")
    teach = either.locator(".picked").get_by_role("button", name="Teach")
    expect(teach).to_be_focused()
    expect(teach).to_be_in_viewport()
    hit(teach)
    expect(either.get_by_role("dialog", name="lot · bay 120")).to_be_visible()


def test_the_smallest_region_can_be_moved_and_one_too_many_is_refused(fleet, lot, page):
    small = {"regions": {"bay 1": {"box": [0.5234, 0.5234, 0.5334, 0.5334]}}}
    fleet.api.command("patch", camera="lot", set=small)
    open_console(page, fleet.first, "camera", "lot")
    drag(page, (0.528, 0.528), (0.728, 0.528))
    sees(page, "Moved “bay 1”.")
    moved = fleet.api.setup("lot")["regions"]["bay 1"]["box"]
    assert moved == pytest.approx([0.7234, 0.5234, 0.7334, 0.5334], abs=0.002)

    press(page, "Add a region")
    page.get_by_label("Name").fill("one more")
    press(page.locator("dialog"), "Save")
    expect(page.locator("dialog").get_by_role("alert")).to_contain_text("256 regions at most")


def test_the_settling_time_is_set_undone_and_refused_if_changed_meanwhile(fleet, either):
    name = f"porch-{has_touch(either)}"
    fleet.film(name, photo("red"))
    open_console(either, fleet.first, "camera", name)
    box = either.locator("dialog")
    press(either, "Settling time 1 s")
    box.get_by_role("spinbutton").fill("0")
    press(box, "Save")
    expect(either.get_by_role("button", name="Settling time 0 s")).to_be_focused()
    assert fleet.api.setup(name)["settle"] == 0
    press(either, "Undo")

    press(either, "Settling time 1 s")
    fleet.api.command("patch", camera=name, set={"settle": 30})
    box.get_by_role("spinbutton").fill("5")
    press(box, "Save")
    expect(box.get_by_role("alert")).to_contain_text("changed meanwhile")
    assert fleet.api.setup(name)["settle"] == 30
