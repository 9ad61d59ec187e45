"""History, on the replica that answered none of the frames."""

import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition
from playwright.sync_api import expect

from support.browser import hit, open_console, press, sees
from support.console import Api, halves, strongest_colour
from support.events import object_event
from support.pictures import photo
from support.rig import headers, until

SECOND, MINUTE, DAY = 1_000, 60_000, 86_400_000
START = (int(time.time()) // 86_400 - 1) * DAY + 14 * 60 * MINUTE  # 14:00 yesterday, in UTC
BAY = "bay <3>"


@pytest.fixture
def new_page(new_page):
    return lambda **device: new_page(timezone_id="Asia/Kolkata", locale="en-GB", **device)


@pytest.fixture(scope="module")
def api(fleet):
    """The bay is taken for 10 minutes and free for 5. After 20 without frames it is free for 5."""
    fleet.start_with()
    for name, colour in (("taken", "red"), ("free", "blue")):
        for seed in range(3):
            fleet.api.change("teach/photo", photo(colour, seed), label=name)
    fleet.serves({"taken": 3, "free": 3})
    fleet.api.command("camera", camera="lot", settle=0, regions={BAY: {"box": [0.5, 0, 1, 0.52]}})
    for colour, first, last in (("red", 0, 59), ("blue", 60, 90), ("blue", 210, 240)):
        frame = halves("green", colour)
        for step in range(first, last + 1):
            fleet.film("lot", frame, timestamp=START + 10 * SECOND * step)
    api = Api(fleet.second)
    until(lambda: moment(api, 40 * MINUTE - SECOND)["interval"])
    return api


def moment(api, after, **query):
    row = {"camera": "lot", "region": BAY, "objects": False}
    return api.get("history/moment", at=START + after, **row | query)


def open_lot(page, daemon, minutes):
    open_console(page, daemon, "history")
    local = datetime.fromtimestamp((START + (330 + minutes) * MINUTE) / 1000, UTC)
    page.get_by_label("Go to a time").fill(f"{local:%Y-%m-%dT%H:%M}")
    hit(page.get_by_role("link", name="lot", exact=True))
    return page.get_by_role("region", name=BAY, exact=True)


def test_a_row_tells_what_held_and_for_how_long_and_a_gap_is_no_state(fleet, api, either):
    bay, box = open_lot(either, fleet.second, 12), either.locator("dialog")
    expect(bay.get_by_role("button")).to_have_text("free")
    totals = bay.locator(".counts .count")
    expect(totals).to_have_count(3)
    assert sorted(totals.all_text_contents()) == ["No data40 min", "free10 min", "taken10 min"]

    bar = bay.locator(".bar-of-time")  # from 18 minutes before the start to 42 after
    spot = {"x": bar.bounding_box()["width"] * (18 + 25) / 60, "y": 10}
    hit(bar, position=spot)
    expect(box).to_contain_text("No data at")
    expect(box.locator("img, .namer")).to_have_count(0)
    press(box, "Previous")
    expect(box).to_contain_text("free for 5 min")
    press(box, "Previous")
    expect(box).to_contain_text("taken for 10 min")
    expect(box).to_contain_text("19:30 to")
    expect(box.get_by_role("button", name="Previous")).to_be_disabled()
    press(box, "Close")
    expect(bay.get_by_role("button")).to_have_text("taken")

    press(either, "5 min")
    expect(totals).to_have_text(["taken2 min 30 s", "No data2 min 30 s"])
    press(either, "Later")
    expect(totals).to_have_text(["taken5 min"])
    press(either, "Now")
    expect(totals).to_have_text(["No data5 min"])


def test_a_past_region_is_taught_from_the_keyboard_as_it_was_shown(fleet, api, page):
    state = open_lot(page, fleet.second, 12).get_by_role("button", name="free")
    state.press("Enter")
    expect(page.locator("dialog canvas")).to_be_visible()
    page.keyboard.type("bay 2\n")
    sees(page, "Taught “bay 2” with 1 shot.")
    expect(state).to_be_focused()
    sent = next(h for m in fleet.rig.read(".labels") if "bay 2" in (h := labelled(m)).values())
    taken = str(START + 12 * MINUTE)
    assert sent.items() >= {"camera": "lot", "cropped": BAY, "taken": taken}.items()
    (shot,) = api.get("shots", **{"class": "bay 2"})["shots"]
    assert strongest_colour(api.picture("shot", shot=shot["shot"])) == "blue"
    press(page, "Undo")
    fleet.serves({"taken": 3, "free": 3})


def labelled(message):
    return headers(message) if message.headers() else {}


def test_the_picture_of_a_moment_has_that_moments_answer(api):
    found = moment(api, 10 * MINUTE - SECOND)  # the next frame shows the bay free
    assert found["interval"]["label"] == "taken"
    assert START + 8 * MINUTE < found["frame"]["timestamp"] < START + 10 * MINUTE


def test_a_brief_object_can_be_hit_and_is_taught_without_its_camera(fleet, api, page):
    frame = moment(api, 3 * MINUTE)["frame"]
    began = frame.pop("timestamp")
    facts = frame | {"group": f"egzsl-{fleet.rig.topic}", "began": began, "zones": [BAY]}
    phases = (began, "began"), (began + SECOND, "ended")
    events = [object_event(at, 7, phase, None, **facts) for at, phase in phases]
    fleet.rig.send(".events", events, key="lot", partition=0)
    open_lot(page, fleet.second, 12)
    row = page.get_by_role("region", name=f"Objects in {BAY}")
    expect(row).to_contain_text("Unknown1 time")
    bar = row.locator(".bar-of-time")
    bar.click(position={"x": bar.bounding_box()["width"] * (18 + 3) / 60 + 6, "y": 10})
    page.get_by_label("Class name").fill("hedge")
    press(page.locator("dialog"), "Teach")
    sees(page, "Taught “hedge” with 1 shot.")
    sent = next(h for m in fleet.rig.read(".labels") if "hedge" in (h := labelled(m)).values())
    assert "camera" not in sent
    (shot,) = api.get("shots", **{"class": "hedge"})["shots"]
    assert strongest_colour(api.picture("shot", shot=shot["shot"])) == "green"


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("history", {"since": -1, "until": 1, "at": 0}),
        ("history", {"since": 0, "until": 2**64, "at": 0}),
        ("history/moment", {"camera": "lot"}),
        ("pictures/past", {"camera": "lot", "partition": 2**40, "offset": 0, "timestamp": 0}),
    ],
)
def test_a_bad_time_or_frame_is_refused(api, path, query):
    assert api.client.get(path, params=query).status_code == 400


def test_an_expired_frame_leaves_its_history_and_cannot_be_taught(fleet, api, page):
    state, box = open_lot(page, fleet.second, 5).get_by_role("button"), page.locator("dialog")
    state.click()
    expect(box.locator("canvas")).to_be_visible()
    (partition,) = fleet.first.status()["partitions"]
    everything = TopicPartition(fleet.rig.topic, partition, -1)
    fleet.rig.admin.delete_records([everything])[everything].result()
    press(box, "free")
    sees(page, "its topic no longer holds a picture of this frame")
    state.click()
    expect(box).to_contain_text("taken for 10 min")
    expect(box).to_contain_text("There is no picture")
    expect(box.locator(".namer")).to_have_count(0)
