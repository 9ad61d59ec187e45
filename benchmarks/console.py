"""Times every endpoint and page of the console, on a small site and on a large one.

    python benchmarks/console.py PHOTOS

PHOTOS is a folder of pictures, from which the 1080p frames are made. The large site has 1,000
classes, 300 cameras, a camera with 256 regions and 50,000 events in its history.
"""

import argparse
import contextlib
import itertools
import json
import math
import statistics
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import psutil
from harness import DEFAULT_MODEL, Arena, arena, full_hd_frames, until

from egzsl_daemon.web.api.routes import console_routes
from support.browser import chromium, go, open_console
from support.console import Api
from support.events import label_event, prediction

DAY = 86_400_000
REPEATS = 10
WATCHED_SECONDS = 5
CAMERAS_FILMING = 24  # a page of Live
READY = {
    "live": ".tile img[src]",
    "camera": ".view canvas",
    "review": ".pick img[src]",
    "history": ".bar-of-time",
    "timeline": ".bar-of-time",
    "classes": ".classes .tile",
    "class": ".shot img[src]",
    "model": ".list li",
}
NAMES = {"camera": "lot", "timeline": "lot", "class": "pictured"}


class Size(NamedTuple):
    classes: int
    cameras: int
    regions: int
    events: int


SIZES = {"small": Size(3, 2, 2, 500), "large": Size(1_000, 300, 256, 50_000)}


class Site:
    def __init__(self, rig, size, frames):
        self.rig, self.size, self.frames = rig, size, frames
        self.daemon = rig.start("--evolve", "off")  # whose background work would count as ours
        self.api, self._process = Api(self.daemon), psutil.Process(self.daemon.process.pid)
        self.regions = [f"bay {number}" for number in range(size.regions)]
        self.cameras = ["lot", *(f"yard {number}" for number in range(1, size.cameras))]
        self.now = int(time.time() * 1000)
        self._write_history()
        rig.teach(self.daemon, [f"thing {number}" for number in range(size.classes - 1)])
        self.api.change("teach/photo", frames[0], label="pictured")
        side = math.ceil(math.sqrt(size.regions))
        corners = itertools.product(range(side), repeat=2)
        boxes = ([edge / side for edge in (x, y, x + 1, y + 1)] for y, x in corners)
        regions = {name: {"box": box} for name, box in zip(self.regions, boxes, strict=False)}
        self.api.command("camera", camera="lot", regions=regions)
        for cameras in (self.cameras, *[self.cameras[:CAMERAS_FILMING]] * 10):
            self.film(cameras)
        self.settle()

    def film(self, cameras):
        for camera, frame in zip(cameras, itertools.cycle(self.frames)):
            self.rig.producer.produce(self.rig.topic, frame, key=camera)
        self.rig.producer.flush()

    def settle(self):
        """Until the frames are answered, the history is read and the daemon is idle."""
        until(lambda: self.cpu_share(1) < 0.08 and not self.daemon.status()["lag"], 900)

    def cpu_seconds(self):
        return sum(self._process.cpu_times()[:2])

    def cpu_share(self, seconds, wait=time.sleep):
        cpu, started = self.cpu_seconds(), time.perf_counter()
        wait(seconds)
        return (self.cpu_seconds() - cpu) / (time.perf_counter() - started)

    @contextlib.contextmanager
    def filming(self):
        """A still frame a second from each camera on the first page of Live."""
        done = threading.Event()

        def run():
            while not done.wait(1):
                self.film(self.cameras[:CAMERAS_FILMING])

        (thread := threading.Thread(target=run)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _write_history(self):
        """Half of the events are the car park's. Predictions show that frames came meanwhile."""
        group, count = f"egzsl-{self.rig.topic}", self.size.events
        places = zip(itertools.cycle(self.regions), itertools.cycle(self.cameras[1:]))
        for step, (region, other) in enumerate(itertools.islice(places, count // 2)):
            at = self.now - DAY + step * (DAY - 600_000) // (count // 2)
            label = f"thing {step * 7919 % 1009 % 2}"
            for camera, where in (("lot", region), (other, None)):
                own = {"camera": camera, "group": group}
                messages = {".events": label_event(at, label, region=where, **own)}
                if camera != "lot" or step % 20 == 0 or count < 1000:
                    messages[".predictions"] = prediction(at, self.regions if where else (), **own)
                for suffix, message in messages.items():
                    self.rig.producer.produce(self.rig.topic + suffix, json.dumps(message), camera)
            self.rig.producer.poll(0)
        self.rig.producer.flush()


def requests(site):
    """A path, its query and, for a POST, its body. The changes come last."""
    api, now = site.api, int(time.time() * 1000)
    views = api.get("camera", camera="lot")["views"]
    frame, day = {"frame": views[-1]["id"]}, {"since": now - DAY, "until": now, "at": now - 1000}
    moment = {"camera": "lot", "region": site.regions[0], "objects": False}
    moment["at"] = views[0]["timestamp"] - 1
    past = api.get("history/moment", **moment)["frame"]
    (shot,) = api.get("shots", **{"class": "pictured"})["shots"]
    lesson, photo = {"label": "pictured", "lesson": "timed"}, site.frames[0]
    for path in ("status", "overview", "cameras", "events", "review", "evolution", "classes"):
        yield path, {}, None
    yield from [
        ("sessions", {}, None),
        ("camera", {"camera": "lot"}, None),
        ("shots", {"class": "pictured"}, None),
        ("nearest", frame, None),
        ("history", day, None),
        ("history", day | {"camera": "lot"}, None),
        ("history/moment", moment, None),
        ("pictures/camera", {"camera": "lot", "side": 280}, None),
        ("pictures/frame", {"frame": views[0]["id"], "side": 960}, None),
        ("pictures/seen", frame, None),
        ("pictures/shot", {"shot": shot["shot"]}, None),
        ("pictures/past", past | {"side": 1280}, None),
        ("classify", {}, photo),
        ("outcome", {}, {"positions": [["", 0, 0]]}),
        ("dismiss", {}, [frame["frame"]]),
        ("command", {}, {"op": "resume"}),
        ("describe", {}, {"label": "pictured", "background": False}),
        ("teach/name", lesson, b""),
        ("teach/photo", lesson, photo),
        ("teach/frame", lesson | frame, b""),
        ("teach/past", lesson | past, {}),
    ]


def time_endpoints(site):
    """Milliseconds to the answer, the daemon's CPU milliseconds, and kilobytes."""
    timed, figures = set(), {}
    for path, query, body in requests(site):
        waits, cpu = [], site.cpu_seconds()
        for _ in range(REPEATS):
            started = time.perf_counter()
            if body is None:
                response = site.api.client.get(path, params=query)
            else:
                response = site.api.post(path, body, **query)
            waits.append(time.perf_counter() - started)
            response.raise_for_status()
        cpu = (site.cpu_seconds() - cpu) / REPEATS
        name = f"{path} of a camera" if path == "history" and "camera" in query else path
        figures[name] = 1000 * statistics.median(waits), 1000 * cpu, len(response.content) / 1000
        timed.add(f"/api/{path}")
    routes = {route.path for route in console_routes(None) if route.path.startswith("/api/")}
    assert routes <= timed, f"not timed: {routes - timed}"
    return figures


def time_pages(site, browser):
    """Milliseconds until it shows, then the percent of a core that each side uses meanwhile."""
    figures = {}
    with site.filming():
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.set_default_timeout(120_000)
        send = page.context.new_cdp_session(page).send
        send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            metrics = {
                each["name"]: each["value"] for each in send("Performance.getMetrics")["metrics"]
            }
            return metrics["TaskDuration"]

        open_console(page, site.daemon, "history")
        page.get_by_role("button", name="Day").click()
        for name, selector in READY.items():
            started = time.perf_counter()
            go(page, name, NAMES.get(name))
            page.wait_for_selector(selector)
            shown, before = time.perf_counter() - started, busy()
            share = site.cpu_share(WATCHED_SECONDS, lambda wait: page.wait_for_timeout(1000 * wait))
            own = (busy() - before) / WATCHED_SECONDS
            figures[name] = 1000 * shown, 100 * share, 100 * own
        page.close()
        figures["none"] = 0, 100 * site.cpu_share(WATCHED_SECONDS), 0
    return figures


def table(title, columns, by_size):
    heads = [f"{size}: {column}" for size in by_size for column in columns]
    print(f"\n| {title} | {' | '.join(heads)} |\n{'| --- ' * (1 + len(heads))}|")
    for name in next(iter(by_size.values())):
        cells = (f"{figure:.0f}" for figures in by_size.values() for figure in figures[name])
        print(f"| {name} | {' | '.join(cells)} |")


@contextlib.contextmanager
def on_broker(address):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        yield Arena(SimpleNamespace(address=address), Path(folder), stack)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--brokers", help="a running Kafka, in place of one of its own")
    options = parser.parse_args()
    frames, endpoints, pages = full_hd_frames(options.photos, 4), {}, {}
    with on_broker(options.brokers) if options.brokers else arena() as place, chromium() as browser:
        for size in options.sizes:
            site = Site(place.rig(options.model), SIZES[size], frames)
            pages[size] = time_pages(site, browser)
            site.settle()
            endpoints[size] = time_endpoints(site)
            site.daemon.kill()
    table("Endpoint", ["ms", "CPU ms", "kB"], endpoints)
    table("Page", ["ms to show", "daemon %", "browser %"], pages)


if __name__ == "__main__":
    main()
