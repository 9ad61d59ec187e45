"""The long runs: a site of 40 cameras, 100 crashes, a million messages, and a fleet.

python benchmarks/endurance.py site --photos FOLDER
python benchmarks/endurance.py crashes
python benchmarks/endurance.py soak
python benchmarks/endurance.py fleet --embeddings FILE
"""

import argparse
import itertools
import json
import time
from pathlib import Path

import numpy as np
import psutil
from harness import Contender, arena, embedding_messages, full_hd_frames

from egzsl_daemon.media.files import files_under, visible
from support.crashes import crash_repeatedly
from support.models import export_tiny
from support.rig import Rig, until

CAMERAS = 40


def kafka(field, options):
    """Every frame is a new 1080p picture. A class is taught each minute, from `--photos`."""
    rig, images = field.rig(partitions=4), full_hd_frames(options.photos, 63)
    daemon, lessons = rig.start(), iter(visible(options.photos))
    until(lambda: daemon.status()["partitions"])
    total, each_minute = int(options.minutes * 60 * options.rate), int(60 * options.rate)
    started, teaching = time.time(), []
    for number, image in enumerate(itertools.islice(itertools.cycle(images), total)):
        time.sleep(max(0, started + number / options.rate - time.time()))
        rig.producer.produce(rig.topic, image, key=f"camera-{number % CAMERAS}")
        rig.producer.poll(0)
        if number % each_minute == 0:
            lesson = next(lessons)
            shots = [path.read_bytes() for path in files_under(lesson)[:5]]
            rig.send(".labels", shots, headers={"label": lesson.name})
            teaching.append(time.time())
    answers = rig.predictions(total, seconds=600)
    sent = {each["id"]: each["timestamp"] for each in answers}
    messages = zip(rig.read(".predictions"), rig.read_json(".predictions"), strict=True)
    times = (
        np.array([(sent[body["id"]], message.timestamp()[1]) for message, body in messages]) / 1000
    )
    median, worst = np.percentile(times[:, 1] - times[:, 0], [50, 99])
    reused = daemon.metric("egzsl_frames_reused_total")
    print(f"{total} frames at {total / np.ptp(times):.2f} a second, {reused:.0f} reused")
    print(f"latency: median {median:.2f} s, 99th percentile {worst:.2f} s")
    print(f"{len(daemon.classes())} of {len(teaching)} classes taught; {_usage(daemon)}")


def crashes(field, options):
    with Rig(field.broker, field.folder, export_tiny(field.folder / "tiny"), partitions=2) as rig:
        print(crash_repeatedly(rig, options.kills, seed=1))


def soak(field, options):
    """Embeddings of 512 numbers, with a lesson and its undoing every 50,000."""
    contender = Contender(field.rig(export_tiny(field.folder / "wide", dimension=512)))
    rig = contender.rig
    rig.defaults = ["--checkpoint-interval", 2]  # as many checkpoints as in a far longer run
    daemon = rig.start()
    rig.teach(daemon, [f"thing {number}" for number in range(100)])
    messages = embedding_messages(rig, 50_000, looks=110)
    for step in range(1, 21):
        rig.send("", messages)
        rig.teach(daemon, [f"visitor {step}"], first_look=100 + step % 10)
        contender.wait_for(step * len(messages))
        rig.send(".labels", [{"op": "undo"}])
        rig.expire("")  # the broker's disk is not under test
        print(f"{step * len(messages):>9,} messages: {_usage(daemon)}", flush=True)


def fleet(field, options):
    """Evolves from names on two thirds of a file's test rows, and is scored on the rest."""
    data = dict(np.load(options.embeddings))
    order = np.random.default_rng(0).permutation(len(data["test_y"]))
    stream, scored = np.array_split(order, [2 * len(order) // 3])
    for replicas, evolve in ((1, "off"), (1, "guarded"), (3, "guarded")):
        rig = field.rig(str(data["model"]), partitions=3)
        rig.create(".labels")
        rig.send(".labels", [{"label": str(name)} for name in data["classes"]])
        options_of_run = ["--evolve", evolve, "--checkpoint-interval", 1]
        running = [rig.start(*options_of_run, box=f"box-{n}") for n in range(replicas)]
        for replica in running:
            until(lambda r=replica, n=replicas: len(r.status()["partitions"]) == 3 // n)

        def send(rows, rig=rig):
            for part, row in enumerate(rows):
                frame = {"embedding": data["test_x"][row].tolist(), "model": str(data["model"])}
                value = json.dumps(frame | {"id": int(row), "camera": f"camera-{part % 3}"})
                rig.producer.produce(rig.topic, value, partition=part % 3)
            rig.producer.flush()

        for rows in np.array_split(stream, 10):
            send(rows)
            time.sleep(1.5)
        rig.predictions(len(stream))
        rig.cli("evolution", "pause")
        time.sleep(4)  # for the last shards to go round
        send(scored)
        top = {each["id"]: each["top"][0]["label"] for each in rig.predictions(len(order))}
        right = np.mean([top[row] == data["classes"][data["test_y"][row]] for row in scored])
        print(f"{replicas} replicas, evolve {evolve}: {right:.2%}", flush=True)
        for replica in running:
            replica.stop()


def _usage(daemon):
    process = psutil.Process(daemon.process.pid)
    disk = sum(path.stat().st_size for path in daemon.state_dir.rglob("*")) / 2**20
    memory = process.memory_info().rss / 2**20
    return f"{memory:.0f} MiB resident, {process.num_fds()} open files, {disk:.1f} MiB on disk"


def main():
    runs = {run.__name__: run for run in (kafka, crashes, soak, fleet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--photos", type=Path, help="a sub-folder of photos for each class")
    parser.add_argument(
        "--rate", type=float, default=5, help="frames a second, all cameras together"
    )
    parser.add_argument("--embeddings", type=Path, help="a file as `evaluate` takes it")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    with arena() as field:
        runs[options.run](field, options)


if __name__ == "__main__":
    main()
