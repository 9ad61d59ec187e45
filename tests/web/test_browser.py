"""The console in Chromium, used as a person uses it."""

import base64
import http.server
import socket

import pytest
from playwright.sync_api import expect

from support.browser import drag, open_console, press, sees
from support.console import Api, halves, strongest_colour
from support.pictures import photo
from support.rig import until
from support.rtsp import Loopback

HOSTILE = "<img src=x onerror=alert(1)><script>"
DROP = """encoded => {
    const dataTransfer = new DataTransfer();
    for (const [name, data] of Object.entries(encoded))
        dataTransfer.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt())], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_from_an_unknown_frame_to_a_taught_class(rig, page):
    # Square, since black bars would make them all look alike to the untrained model.
    red, green, blue = (photo(colour, size=(160, 160)) for colour in ("red", "green", "blue"))
    daemon = rig.start()
    open_console(page, daemon)
    assert daemon.token not in page.url
    sees(page, "Waiting for the first frame")

    rig.send("", [blue] * 5, key="yard")
    rig.send("", [red] * 5, key=HOSTILE)
    tile = page.locator(".tile", has_text=HOSTILE)
    expect(tile).to_contain_text("Unknown")
    expect(tile.locator("img")).to_have_js_property("naturalWidth", 160)
    rig.send("", [green], key="lawn")
    expect(page.locator(".badge")).to_have_text("3")  # each scene counts once

    page.keyboard.press("r")
    page.locator(".group", has_text="lawn").focus()
    page.keyboard.press("x")
    expect(page.locator(".group")).to_have_count(2)
    for camera, label in ((HOSTILE, HOSTILE), ("yard", "sky")):
        page.locator(".group", has=page.locator(".hint", has_text=camera)).focus()
        page.keyboard.press("n")
        page.keyboard.type(f"{label}\n")
        sees(page, f"Taught “{label}” with 1 shot.")
    sees(page, "Nothing to review")
    assert daemon.classes() == {HOSTILE: 1, "sky": 1}

    rig.send("", [red] * 10, key=HOSTILE)
    assert rig.predictions(21)[-1]["label"] == HOSTILE
    page.keyboard.press("l")
    expect(tile.locator(".pill")).to_contain_text(HOSTILE)
    expect(page.locator(".list")).to_contain_text(f"{HOSTILE}, had no label")

    tile.click()
    press(page, "Teach")
    expect(page.locator(".nearest .shot").first).to_contain_text(HOSTILE)
    page.keyboard.press("2")  # a correction
    until(lambda: daemon.classes() == {HOSTILE: 0, "sky": 2})
    press(page, "Undo")
    until(lambda: daemon.classes() == {HOSTILE: 1, "sky": 1})


def test_classes_are_made_mended_and_forgotten_on_a_phone(rig, page):
    daemon = rig.start()
    rig.teach(daemon, ["constructor"])
    page.set_viewport_size({"width": 360, "height": 740})
    open_console(page, daemon)
    page.get_by_role("link", name="Classes").click()
    box = page.locator("dialog")

    files = {f"{seed}.jpg": photo("red", seed) for seed in range(3)} | {"notes.txt": b"words"}
    page.evaluate(DROP, {name: base64.b64encode(data).decode() for name, data in files.items()})
    page.keyboard.type("tomato\n")
    sees(page, "Taught “tomato” with 3 shots.")
    sees(page, "notes.txt: it is not a picture")
    press(page.locator(".failed"), "Dismiss")
    page.locator(".tile", has_text="tomato").click()

    page.get_by_label("Open the shot").first.click()
    press(box, "Remove the shot")
    press(box, "Remove")
    expect(page.get_by_label("Open the shot")).to_have_count(2)

    long_name = "w" * 200
    press(page, "Rename")
    page.keyboard.type("Constructor\n")
    sees(page, "there is a class named 'constructor' already")
    box.get_by_label("New name").fill(long_name)
    press(box, "Rename")
    expect(page.get_by_role("heading", name=long_name)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "Dismiss")

    press(page, "Forget")
    page.keyboard.press("Enter")  # Cancel has the focus
    expect(box).to_have_count(0)
    assert daemon.classes() == {"constructor": 5, long_name: 2}
    press(page, "Forget")
    press(box, "Forget for good")
    expect(page.locator(".tile")).to_have_count(1)
    assert daemon.classes() == {"constructor": 5}

    page.get_by_role("link", name="Model").click()
    sees(page, "1 new class · 5 new shots")
    press(page, "Pause evolution")
    sees(page, "Resume evolution")
    assert daemon.status()["evolution_paused"]
    press(page.get_by_role("listitem").filter(has_text="Before any evolution"), "Roll back")
    press(box, "Roll back")
    sees(page, "Evolution is back at the taught model.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_regions_are_drawn_limited_taught_moved_and_deleted(rig, page):
    daemon = rig.start("--classes", "open,shut,forklift")
    api, box = Api(daemon), page.locator("dialog")
    rig.send("", [halves("red", "blue")], key="gate")
    open_console(page, daemon)
    page.locator(".tile").click()
    expect(page.locator(".stage")).to_be_visible()

    def door():
        return api.get("camera", camera="gate")["setup"]["regions"]["door"]

    drag(page, (0.9, 0.6), (0.6, 0.1))
    page.keyboard.type("door")
    box.get_by_label("open").check()
    box.get_by_label("shut").check()
    press(box, "Save")
    sees(page, "Saved “door”.")
    drawn = pytest.approx([0.6, 0.1, 0.9, 0.6], abs=0.01)
    assert door() == {"box": drawn, "classes": ["open", "shut"]}

    rig.send("", [halves("red", "blue")], key="gate")
    (region,) = rig.predictions(2)[-1]["regions"]
    assert {each["label"] for each in region["top"]} == {"open", "shut"}
    card = page.get_by_role("region", name="door")
    press(card, "Teach")
    press(box, "shut")
    sees(page, "Taught “shut” with 1 shot.")
    (shot,) = api.get("shots", **{"class": "shut"})["shots"]
    assert strongest_colour(api.picture("shot", shot=shot["shot"])) == "blue"

    drag(page, (0.7, 0.4), (0.5, 0.5))
    sees(page, "Moved “door”.")
    assert door()["box"] == pytest.approx([0.4, 0.2, 0.7, 0.7], abs=0.01)

    press(page, "Limit")
    box.get_by_label("forklift").check()
    press(box, "Save")
    sees(page, "Only forklift")
    press(card, "Edit")
    press(box, "Delete the region")
    expect(page.locator(".box")).to_have_count(0)
    assert api.get("camera", camera="gate")["setup"]["classes"] == ["forklift"]


def test_a_suspect_shot_is_found_and_moved(rig, page):
    daemon = rig.start()
    rig.teach(daemon, ["nut", "bolt", "washer"], count=12)
    rig.send(".labels", [rig.embedding(0, label="bolt")])
    open_console(page, daemon)
    page.keyboard.press("c")
    sees(page, "bolt taken for nut")
    sees(page, "Taught as “bolt”, looks like “nut”")
    press(page, "Move")
    expect(page.get_by_text("Suspect shots")).to_have_count(0)
    assert daemon.classes() == {"nut": 13, "bolt": 12, "washer": 12}


def test_without_kafka_it_says_why_and_refuses_changes(rig, page):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        daemon = rig.start("--brokers", f"127.0.0.1:{deaf.getsockname()[1]}", wait=False)
        daemon.status()
        page.goto(f"http://{daemon.http}/#token={daemon.token}")
        refusal = Api(daemon).post("command", {"op": "pause"})
        assert (refusal.status_code, refusal.text[:18]) == (503, "cannot reach Kafka")
        sees(page, "Cannot reach Kafka")
        sees(page, "as soon as the problem above is solved")


class BlankSite(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_it_is_locked_to_strangers_and_other_sites_and_says_when_it_is_offline(rig, page):
    daemon = rig.start()
    page.goto(f"http://{daemon.http}/")
    sees(page, "This console is locked")
    page.get_by_label("Address or token").fill("a guess")
    press(page, "Unlock")
    sees(page, "not this daemon's token")
    page.get_by_label("Address or token").fill(f"http://{daemon.http}/#token={daemon.token}")
    press(page, "Unlock")
    sees(page, "Waiting for the first frame")

    with Loopback(BlankSite).serving() as kafka:
        other = page.context.new_page()
        other.goto(f"http://{kafka.address}/")
    outcomes = other.evaluate(
        """async ([base, token]) => {
            const pause = {method: "POST", body: '{"op": "pause"}'};
            const headers = {Authorization: `Bearer ${token}`};
            const frame = Object.assign(document.createElement("iframe"), {src: base});
            await new Promise(loaded => document.body.appendChild(frame).onload = loaded);
            const attempts = await Promise.allSettled([
                fetch(`${base}/api/status`),
                fetch(`${base}/api/command`, {...pause, mode: "no-cors", credentials: "include"}),
                fetch(`${base}/api/command`, {...pause, headers}),
            ]);
            return attempts.map(attempt => attempt.status);
        }""",
        [f"http://{daemon.http}", daemon.token],
    )
    assert outcomes == ["rejected"] * 3
    assert other.frames[1].locator("#tabs").count() == 0
    assert rig.read(".labels") == []

    other.close()
    daemon.kill()
    sees(page, "The daemon does not answer")
