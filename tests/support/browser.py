"""Headless Chromium, and what a person does with it in the console."""

import contextlib
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error, expect, sync_playwright

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 60_000  # milliseconds; it only keeps a failure from hanging


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("the console's tests need Chromium, and chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


def open_console(page, daemon, where="live", name=None):
    page.goto(f"http://{daemon.http}/#token={daemon.token}")
    expect(page.get_by_role("heading", name="Live")).to_be_visible()
    if where != "live":
        go(page, where, name)


def go(page, where, name=None):
    address = f"#/{where}?{urlencode({'name': name})}" if name else f"#/{where}"
    page.evaluate("address => location.hash = address", address)
    expect(page.get_by_role("heading", name="Live", exact=True)).to_have_count(int(where == "live"))


def has_touch(page):
    return page.evaluate("navigator.maxTouchPoints > 0")


def hit(locator, **options):
    """With a finger where there is one."""
    (locator.tap if has_touch(locator.page) else locator.click)(**options)


def press(inside, name):
    hit(inside.get_by_role("button", name=name, exact=True))


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def on_stage(page, x, y):
    """A point of the camera's picture, from shares of its sides."""
    expect(page.locator(".stage")).to_be_visible()
    area = page.locator(".stage").bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def drag(page, start, end):
    """Across the camera's picture, with a finger where there is one."""
    if not has_touch(page):
        page.locator(".stage").scroll_into_view_if_needed()  # a click that was retried scrolls
    (x1, y1), (x2, y2) = on_stage(page, *start), on_stage(page, *end)
    path = [(x1 + (x2 - x1) * step / 4, y1 + (y2 - y1) * step / 4) for step in range(5)]
    if has_touch(page):
        send = page.context.new_cdp_session(page).send
        for kind, (x, y) in zip(["touchStart"] + ["touchMove"] * 4, path, strict=True):
            send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.move(x1, y1)
        page.mouse.down()
        page.mouse.move(x2, y2, steps=4)
        page.mouse.up()


def drop(page, *paths):
    """Files or folders, as from a file manager."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    send = page.context.new_cdp_session(page).send
    for kind in ("dragEnter", "dragOver", "drop"):
        send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})
    expect(page.locator("dialog")).to_be_visible()


@contextlib.contextmanager
def holding(page, path, after=0):
    """A slow link: past the first `after`, requests to `path` wait until the block ends."""
    held, passed, slow = [], [], True

    def handle(route):
        if slow and len(passed) >= after:
            held.append(route)
        else:
            passed.append(route.continue_())

    def next_held():
        while not held:
            page.wait_for_timeout(20)
        return held[0]

    page.route(f"**/api/{path}?*", handle)
    yield next_held
    slow = False
    for route in held:
        with contextlib.suppress(Error):  # the test has dealt with it
            route.continue_()
