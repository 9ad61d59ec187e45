"""Cameras in the console: no edit is lost or made by accident, and stale things look stale."""

import signal
import time
import uuid

import pytest
from playwright.sync_api import expect

from support.browser import drag, go, has_touch, hit, holding, on_stage, open_console, press, sees
from support.console import halves
from support.pictures import photo
from support.rig import until

DOOR = [0.1, 0.1, 0.4, 0.5]
ALL = [0, 0, 1, 1]


@pytest.fixture
def gate(fleet):
    """The name of a new camera, whose door lies under a larger region. It has sent one frame."""
    name = f"gate-{uuid.uuid4().hex[:6]}"
    fleet.api.command("camera", camera=name, regions={"door": {"box": DOOR}, "all": {"box": ALL}})
    fleet.film(name, halves("red", "blue"))
    until(lambda: fleet.api.get("camera", camera=name)["views"])
    return name


def boxes(fleet, camera):
    return {name: region["box"] for name, region in fleet.api.setup(camera)["regions"].items()}


def near(box):
    return pytest.approx(box, abs=0.01)


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_tap_only_opens_a_region_and_a_scroll_only_scrolls(fleet, gate, phone):
    fleet.start_with("open", "shut")
    open_console(phone, fleet.first, "camera", gate)
    before, box = fleet.api.setup(gate), phone.locator("dialog")
    phone.touchscreen.tap(*on_stage(phone, 0.9, 0.9))
    tick = box.get_by_label("open").bounding_box()
    press(box, "Cancel")

    # Where the dialog's first class will be: once, and then twice in a row.
    stage = phone.locator(".stage").bounding_box()
    x, y = tick["x"] + 9, tick["y"] + 9
    phone.evaluate("by => scrollBy(0, by)", stage["y"] + stage["height"] / 2 - y)
    for touch in (phone.touchscreen.tap, phone.mouse.dblclick):
        touch(x, y)
        expect(box.get_by_label("open")).not_to_be_checked()
        press(box, "Cancel")

    phone.evaluate("scrollTo(0, 0)")
    drag(phone, (0.25, 0.45), (0.25, -0.3))
    phone.wait_for_function("() => scrollY > 0")
    expect(phone.locator("dialog, .toast")).to_have_count(0)
    assert fleet.api.setup(gate) == before


def test_quick_drags_all_count_and_undo_takes_back_the_last(fleet, gate, either):
    open_console(either, fleet.first, "camera", gate)
    expect(card(either, "door").locator(".pill")).to_be_visible()
    if has_touch(either):
        press(either, "Draw and move")
    with holding(either, "command") as first_move:
        drag(either, (0.25, 0.3), (0.45, 0.3))
        first_move()
        drag(either, (0.45, 0.3), (0.45, 0.6))
    until(lambda: either.wait_for_timeout(20) or boxes(fleet, gate)["door"][1] > 0.3)
    assert boxes(fleet, gate) == {"door": near([0.3, 0.4, 0.6, 0.8]), "all": ALL}

    # The camera has stopped, so what it said of the old box no longer counts.
    expect(card(either, "door")).to_contain_text("Waiting for a frame")
    expect(card(either, "door").locator("canvas")).to_have_count(0)
    expect(either.locator(".spinner")).to_have_count(0)
    press(either, "Undo")
    sees(either, "Undone.")
    assert boxes(fleet, gate)["door"] == near([0.3, 0.1, 0.6, 0.5])


def test_a_refused_region_keeps_its_form_and_a_deleted_one_can_come_back(fleet, gate, either):
    fleet.start_with("open", "shut")
    fleet.api.command("patch", camera=gate, set={"classes": ["shut"]})
    open_console(either, fleet.first, "camera", gate)
    box, door = either.locator("dialog"), card(either, "door")
    expect(door).to_contain_text("Only shut (the camera's limit)")
    press(door, "Edit")
    expect(box).to_contain_text("the camera's limit holds: shut")
    box.get_by_label("open").check()
    box.get_by_label("Right %").fill("5")
    press(box, "Save")
    expect(box.get_by_role("alert")).to_have_text("Right must be more than 1% past Left.")
    box.get_by_label("Right %").fill("50")
    press(box, "Save")
    expect(door).to_contain_text("Only open")
    expect(door.get_by_role("button", name="Edit")).to_be_focused()

    press(door, "Edit")
    press(box, "Delete the region")
    expect(door).to_have_count(0)
    assert [view["region"] for view in fleet.api.get("camera", camera=gate)["views"]] == ["", "all"]
    press(either, "Undo")
    expect(door).to_contain_text("Only open")
    assert boxes(fleet, gate)["door"] == [0.1, 0.1, 0.5, 0.5]


def test_two_users_on_two_replicas_keep_both_edits_or_are_refused(fleet, gate, page, phone):
    fleet.start_with("open", "shut")
    open_console(page, fleet.first, "camera", gate)
    open_console(phone, fleet.second, "camera", gate)
    sees(phone, "this replica has had no frame from it")
    ours, theirs = page.locator("dialog"), phone.locator("dialog")

    press(page, "Limit")
    ours.get_by_label("shut").check()
    press(phone, "Add a region")
    theirs.get_by_label("Name").fill("__proto__")
    press(theirs, "Save")
    sees(phone, "Saved “__proto__”.")
    press(ours, "Save")
    expect(card(page, "__proto__")).to_contain_text("Only shut")

    for user, dialog, right in ((page, ours, "60"), (phone, theirs, "70")):
        press(card(user, "door"), "Edit")
        dialog.get_by_label("Right %").fill(right)
    press(theirs, "Save")
    sees(phone, "Saved “door”.")
    press(ours, "Save")
    expect(ours.get_by_role("alert")).to_contain_text("has been changed meanwhile")
    assert boxes(fleet, gate)["door"][2] == 0.7
    press(ours, "Cancel")

    press(page, "Limit")
    ours.get_by_label("open").check()
    go(phone, "class", "open")
    press(phone, "Describe")
    theirs.get_by_label("What it looks like").fill("a gap")
    fleet.api.command("rename", **{"class": "open", "to": "ajar"})
    fleet.serves({"ajar": 0, "shut": 0})
    for dialog in (ours, theirs):
        press(dialog, "Save")
        expect(dialog.get_by_role("alert")).to_contain_text("'open' has been renamed")
    assert fleet.api.setup(gate)["classes"] == ["shut"]
    fleet.serves({"ajar": 0, "shut": 0})


def test_a_camera_that_is_not_well_says_so_on_live_and_on_its_page(fleet, page):
    fleet.film("odd-late", photo("red"), timestamp=int(1000 * (time.time() - 3 * 3600)))
    fleet.film("odd-broken", *[photo("red")[:700]] * 2)
    fleet.film("odd-edge", fleet.rig.embedding(0))
    fleet.film("odd-dark", *[photo("black", noise=0)] * 10)
    open_console(page, fleet.first)
    for name, words in [
        ("odd-late", "a backlog, or a wrong clock"),
        ("odd-broken", "2 frames refused. The last: the picture is damaged"),
        ("odd-dark", "Blank"),
        ("odd-edge", "ends embeddings"),
    ]:
        go(page, "live")
        tile = page.locator(".tile", has_text=name)
        expect(tile).to_contain_text(words)
        tile.click()
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        sees(page, words)
        expect(page.locator(".stale")).to_have_count(int(name == "odd-late"))
    expect(page.get_by_role("button", name="Add a region")).to_be_hidden()
    assert "odd-dark" not in str(fleet.api.get("review"))

    go(page, "live")
    expect(page.get_by_role("listitem").filter(has_text="odd-dark")).to_contain_text("Blank")

    go(page, "camera", "nowhere")
    sees(page, "No such camera")
    expect(page.get_by_role("button")).to_have_count(0)


def test_an_answer_that_a_new_limit_rules_out_is_not_shown(fleet, page):
    fleet.start_with("open")
    fleet.api.change("teach/photo", photo("red"), label="shut")
    fleet.film("hatch", photo("red"))
    open_console(page, fleet.first, "camera", "hatch")
    expect(page.locator(".pill")).to_contain_text("shut")
    fleet.api.command("patch", camera="hatch", set={"classes": ["open"]})
    expect(card(page, "Whole picture")).to_contain_text("Waiting for a frame")


def test_a_camera_that_has_stopped_says_so_on_its_page(fleet, gate, page):
    def an_hour_later(route):
        route.fulfill(
            json=fleet.api.get("camera", camera=gate) | {"silent_since": time.time() - 3600}
        )

    page.route("**/api/camera?*", an_hour_later)
    open_console(page, fleet.first, "camera", gate)
    expect(page.locator(".stale")).to_contain_text("No frame since")
    page.unroute_all(behavior="ignoreErrors")


def test_many_cameras_are_told_apart_and_back_returns_to_the_same_page(fleet, either):
    names = [f"warehouse-north-loading-dock-ceiling-camera-{number}" for number in range(1, 27)]
    for name in names:
        fleet.film(name, fleet.rig.embedding(0))
    open_console(either, fleet.first)
    either.get_by_placeholder("Find a camera").fill("warehouse")
    titles = either.locator(".tile strong")
    expect(titles).to_have_text(names[:24])
    assert titles.evaluate_all("all => all.every(it => it.scrollWidth <= it.clientWidth)")
    press(either, "Next")
    expect(titles).to_have_text(names[24:])

    hit(titles.last)
    press(either, "Limit")
    either.go_back()
    expect(titles).to_have_text(names[24:])
    expect(either.locator("dialog")).to_have_count(0)

    go(either, "classes")
    press(either, "New class")
    either.goto(f"http://{fleet.first.http}/#token=another")
    sees(either, "egzsl-daemon console")
    expect(either.locator("dialog")).to_have_count(0)


def test_live_fetches_a_picture_only_when_its_tile_comes_near(fleet, phone):
    for number in range(9):
        fleet.film(f"aisle-{number}", photo("red"))
    open_console(phone, fleet.first)
    phone.get_by_placeholder("Find a camera").fill("aisle")
    tiles = phone.locator(".tile")
    expect(tiles).to_have_count(9)
    expect(tiles.first.locator("img[src]")).to_be_visible()
    expect(tiles.last.locator(".pill")).to_be_visible()
    expect(tiles.last.locator("img[src]")).to_have_count(0)
    tiles.last.scroll_into_view_if_needed()
    expect(tiles.last.locator("img[src]")).to_be_visible()


def test_a_frozen_daemon_looks_offline_until_it_thaws(fleet, page):
    open_console(page, fleet.second)
    expect(page.locator(".dot.good, .dot.warn")).to_be_visible()
    fleet.second.process.send_signal(signal.SIGSTOP)
    try:
        sees(page, "The daemon does not answer")
        expect(page.locator(".dot.bad, main.stale")).to_have_count(2)
    finally:
        fleet.second.process.send_signal(signal.SIGCONT)
    expect(page.locator(".dot.bad, main.stale")).to_have_count(0)
