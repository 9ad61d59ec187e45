"""Teaching in the console: keys teach only what was meant, notes are true, and Undo is exact."""

import pytest
from playwright.sync_api import expect

from support.browser import drop, go, hit, holding, open_console, press, sees
from support.pictures import lesson_folder, photo
from support.rig import until


@pytest.fixture
def photos(tmp_path):
    """The folders red and blue, of six photos each."""
    return lesson_folder(tmp_path / "photos", ["red", "blue"], count=6)


def teach(page, label, files=()):
    press(page, "New class")
    page.locator("input[type=file]").set_input_files(list(files))
    page.get_by_label("Class name").fill(label)
    press(page.locator("dialog"), "Teach")


def note(page, text):
    return page.locator(".toast", has_text=text)


def to_review(fleet, colours):
    """Nothing else waits, and each frame has a camera of its own."""
    fleet.api.skip_review()
    for colour in colours:  # square, or black bars would make them alike to the untrained model
        fleet.film(colour, photo(colour, size=(160, 160), noise=40))
    until(lambda: fleet.api.get("overview")["to_review"] == len(colours))


def test_keys_teach_only_a_group_in_view_and_a_name_may_hold_digits(fleet, page):
    fleet.start_with()
    to_review(fleet, ["red", "lime", "blue", "yellow", "cyan", "magenta", "white", "black"])
    page.set_viewport_size({"width": 800, "height": 600})
    open_console(page, fleet.first, "review")
    groups = page.locator(".group")
    expect(groups.first).to_be_focused()
    first = groups.first.element_handle()

    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("1")
    expect(page.locator(".group:focus")).to_be_in_viewport()
    assert first.query_selector(".namer input").input_value() == ""
    page.keyboard.type("desk 1\n")
    sees(page, "Taught “desk 1”")
    assert first.is_visible()

    groups.first.get_by_label("Look closer").first.click()
    page.keyboard.type("shelf 1\n")
    sees(page, "Taught “shelf 1” with 1 shot.")
    before = fleet.first.classes()
    assert list(before) == ["desk 1", "shelf 1"]

    for _ in ("untick", "tick"):
        groups.first.get_by_label("Include this frame").first.click()
    page.keyboard.press("2")
    until(lambda: page.wait_for_timeout(20) or fleet.first.classes()["shelf 1"] > 1)
    assert fleet.first.classes()["desk 1"] == before["desk 1"]


def test_undone_frames_return_to_review_whoever_undoes_them(fleet, page, phone):
    fleet.start_with()
    to_review(fleet, ["teal"])
    open_console(phone, fleet.first, "review")
    open_console(page, fleet.second, "model")

    def name_it(label):
        phone.get_by_label("Class name").fill(label)
        press(phone, "Teach")
        sees(phone, "Nothing to review")

    name_it("barrel")
    press(phone, "Undo")
    expect(phone.locator(".pick")).to_have_count(1)
    fleet.serves({})
    name_it("crate")
    press(page.get_by_role("listitem").filter(has_text="crate"), "Undo")
    press(page, "Undo the session")
    expect(phone.locator(".pick")).to_have_count(1)
    expect(page.get_by_role("listitem").filter(has_text="barrel")).to_contain_text("Undone")


def test_a_slow_lesson_and_one_within_it_are_each_undone_exactly(fleet, page, phone, photos):
    fleet.start_with()
    open_console(page, fleet.first, "classes")
    open_console(phone, fleet.second, "classes")
    with holding(page, "teach/photo", after=3) as fourth:
        teach(page, "red", (photos / "red").iterdir())
        fourth()
        teach(phone, "blue", (photos / "blue").iterdir())
        sees(phone, "Taught “blue” with 6 shots.")
        fleet.api.command("close", through={0: 10**9})  # as the daemon does after a quiet time
    sees(page, "Taught “red” with 6 shots.")
    press(page, "Undo")
    fleet.serves({"blue": 6})
    press(phone, "Undo")
    fleet.serves({})


def test_a_dropped_folder_teaches_its_class_or_its_classes(fleet, page, photos):
    fleet.start_with()
    open_console(page, fleet.first, "classes")
    drop(page, photos / "red")
    expect(page.get_by_label("Class name")).to_have_value("red")
    page.keyboard.press("Enter")
    sees(page, "Taught “red” with 6 shots.")

    (photos / ".DS_Store").write_bytes(b"litter")
    (photos / "stray.jpg").write_bytes(photo("green"))
    (photos / "blue" / "cut.jpg").write_bytes(photo("blue")[:700])
    (photos / "blue" / "more").mkdir()
    for number in range(101):  # more than a browser lists at once
        (photos / "blue" / "more" / f"{number}.txt").write_text("words")
    drop(page, photos)
    sees(page, "115 files chosen, for 2 classes: blue, red")
    page.keyboard.press("Enter")
    sees(page, "Taught 2 classes with 6 shots. Another 6 were known already.")
    refusal = note(page, "103 left out.").inner_text()
    assert all(f"/{number}.txt" in refusal for number in range(101))
    assert "photos/stray.jpg: it is in no class's folder." in refusal
    assert "photos/blue/cut.jpg: the picture is damaged or cut short." in refusal
    assert "value" not in refusal
    assert "bytes" not in refusal
    fleet.serves({"red": 6, "blue": 6})


def test_leaving_an_upload_warns_and_a_cut_one_says_how_far_it_came(fleet, page, photos):
    fleet.start_with()
    open_console(page, fleet.first, "classes")
    with holding(page, "teach/photo", after=3) as fourth:
        teach(page, "red", (photos / "red").iterdir())
        route = fourth()
        page.once("dialog", lambda warning: warning.dismiss())
        with page.expect_event("dialog") as warning:
            page.close(run_before_unload=True)
        assert warning.value.type == "beforeunload"
        route.abort()
    sees(page, "Only 3 of 6 pictures are sure to have arrived")
    fleet.serves({"red": 3})
    press(page, "Undo")
    fleet.serves({})


def test_notes_count_what_changed(fleet, either, photos):
    fleet.start_with()
    reds, box = sorted((photos / "red").iterdir()), either.locator("dialog")
    open_console(either, fleet.second, "classes")
    teach(either, "red", reds[:2])
    sees(either, "Taught “red” with 2 shots.")
    teach(either, "rose")
    sees(either, "Added “rose” by name.")
    teach(either, "Rose")
    expect(box.get_by_role("alert")).to_contain_text("“rose” is a class already")
    press(box, "Cancel")
    teach(either, "red", reds[:3])
    sees(either, "Taught “red” with 1 shot. Another 2 were known already.")
    teach(either, "rose", reds[2:4])
    sees(either, "Taught “rose” with 2 shots. 1 was taken from “red”.")
    teach(either, "rose", reds[2:4])
    sees(either, "Nothing changed")
    expect(either.get_by_role("button", name="Undo")).to_have_count(0)

    go(either, "class", "red")
    shots = either.get_by_label("Open the shot")
    expect(shots.locator("img[src]")).to_have_count(2)
    hit(shots.first)
    either.keyboard.press("1")
    sees(either, "The shot belongs to 'red' already.")
    press(either.locator(".failed"), "Dismiss")
    with holding(either, "pictures/shot"):  # the other shot's picture is not fetched again
        hit(shots.first)
        either.keyboard.press("2")
        sees(either, "Moved to “rose”.")
        expect(shots).to_have_count(1)
        expect(shots.locator("img")).to_have_js_property("naturalWidth", 160)
    expect(shots).to_be_focused()


def test_the_model_page_lists_every_session_and_offers_only_an_undo_that_counts(fleet, page):
    fleet.start_with()
    labels = [fleet.rig.embedding(n, label=f"part {n}", lesson=f"p{n}") for n in range(22)]
    fleet.rig.send(".labels", labels)
    until(lambda: len(fleet.second.classes()) == 22)
    fleet.api.command("forget", **{"class": "part 20"})
    open_console(page, fleet.second, "model")
    rows = page.locator(".panel", has_text="Learning sessions").get_by_role("listitem")
    expect(rows.first).to_contain_text("part 21")
    expect(rows).to_have_count(20)
    expect(rows.get_by_role("button", name="Undo")).to_have_count(19)
    expect(rows.nth(1).get_by_role("button")).to_have_count(0)

    press(page, "Next")
    oldest = rows.filter(has_text="part 0")
    press(oldest, "Undo")
    press(page, "Undo the session")
    sees(page, "Undone.")
    assert sorted(fleet.second.classes()) == sorted(f"part {n}" for n in (*range(1, 20), 21))
    press(page, "Pause evolution")
    expect(page.get_by_role("button", name="Resume evolution")).to_be_focused()
