"""How long history's queries take on a million events. The target is a second for any.

    python benchmarks/history.py [--one-camera]

The events go through Apache Kafka. Each command is timed whole, from starting Python to its last
line, with no daemon to keep the index for it. The console's queries are timed in this process.
"""

import argparse
import itertools
import json
import random
import resource
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from egzsl_daemon.history.queries import History, Query
from support.broker import Broker
from support.events import GROUP, label_event, object_event, prediction
from support.rig import cli

DAY, DAYS = 86_400_000, 30
LABELS = ("free", "taken", "van", "person", None)
COMMANDS = [
    [],
    ["--at", "yesterday 14:02"],
    ["--at", "29d", "--json"],
    ["--totals", "--json"],
    ["--totals"],
    ["--totals", "--camera", "camera 0", "--region", "bay 3"],
    ["--totals", "--label", "taken", "--since", "7d", "--csv"],
    ["--label", "never seen"],
    ["--objects", "--until", "20d"],
    ["--camera", "camera 0", "--csv"],
    ["--json"],
]


def records(count, cameras, end):
    """A month of cameras with 25 regions each, off for an hour a day. A fifth is of objects."""
    chance, start = random.Random(0), end - DAYS * DAY
    names, regions = [f"camera {n}" for n in range(cameras)], [f"bay {n}" for n in range(25)]
    for at in range(start, end, 600_000):
        if at % DAY > DAY / 24:
            yield from ((".predictions", prediction(at, regions, camera=name)) for name in names)
    step, states, number = DAYS * DAY // count, {}, 0
    while number < count:
        at, camera, region = start + number * step, chance.choice(names), chance.choice(regions)
        if chance.random() < 1 / 9:
            for phase, seen in (("began", at), ("ended", at + step)):
                facts = {"camera": camera, "began": at}
                yield ".events", object_event(seen, number, phase, "van", [region], **facts)
            number += 2
        else:
            label = chance.choice([x for x in LABELS if x != states.get((camera, region))])
            states[camera, region] = label
            yield ".events", label_event(at, label, camera=camera, region=region)
            number += 1


def cpu_seconds():
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def timed(name, work, repeats=3):
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"{wall:7.3f} s  {cpu:7.3f} s of CPU  {name}", flush=True)
    return wall


def measure(brokers, topic, folder, now):
    common = ["--topic", topic, "--brokers", brokers, "--group", GROUP, "--state-dir", folder]
    timed("building the index, once", lambda: cli("history", *common), repeats=1)
    history = History(folder)
    count = sum(each.count for each in history.totals(Query()))
    size = sum(path.stat().st_size for path in folder.glob("history/*"))
    print(f"{count:,} intervals in {size / 1e6:.0f} MB")
    walls = [
        timed(" ".join(["history", *each]), lambda each=each: cli("history", *common, *each))
        for each in COMMANDS
    ]
    month = Query(since=now - DAYS * DAY, until=now)
    camera = Query(camera="camera 0", since=month.since, until=now)
    row = Query(camera="camera 0", region="bay 3", objects=False, since=now - DAY, until=now)

    def page():
        """As the console asks, for twelve cameras' states and objects."""
        for number, objects in itertools.product(range(12), (False, True)):
            own = replace(month, camera=f"camera {number}", region="", objects=objects)
            history.totals(own), history.timeline(own, 300), history.at(now - DAY, own)

    for name, query in {
        "cameras": history.cameras,
        "a page of the console, for the month": page,
        "timeline of a camera, for the month": lambda: history.timeline(camera),
        "timeline of a region, for a day": lambda: history.timeline(row, 300),
        "intervals of a camera, for the month": lambda: history.intervals(camera),
        "totals of all, for the month": lambda: history.totals(month),
        "state of a region, an hour ago": lambda: history.at(now - DAY // 24, row),
    }.items():
        walls.append(timed(name, query))
    print(f"The slowest took {max(walls):.2f} s. Each figure is the median of three.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--one-camera", action="store_true", help="in place of 40")
    parser.add_argument("--brokers", help="use this Kafka, and start none")
    parser.add_argument("--keep", type=Path, help="build the index in this folder, and leave it")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = options.brokers or stack.enter_context(Broker(folder / "kafka")).address
        topic, client = f"history-{uuid.uuid4().hex[:8]}", {"bootstrap.servers": brokers}
        admin, names = AdminClient(client), [topic + each for each in (".events", ".predictions")]
        for made in admin.create_topics([NewTopic(name, 1) for name in names]).values():
            made.result()
        stack.callback(lambda: [each.result() for each in admin.delete_topics(names).values()])
        producer, now = Producer(client), int(time.time() * 1000)
        for suffix, record in records(options.events, 1 if options.one_camera else 40, now):
            producer.produce(topic + suffix, json.dumps(record))
            if len(producer) > 50_000:
                producer.flush()
        producer.flush()
        measure(brokers, topic, options.keep or folder / "state", now)


if __name__ == "__main__":
    main()
