"""Every command on a small and a large input, timed as a user calls it.

python benchmarks/breadth.py --photos FOLDER [commands teaching classes evaluating exporting]
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from harness import Contender, arena, embedding_messages
from PIL import Image

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.media.files import files_under, is_picture
from support.rig import COMMAND, until


def timed(title, *arguments, **environment):
    """Runs a command, and prints its time and peak memory."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        command = [*COMMAND, *map(str, arguments)]
        child = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | environment
        )
        peak = 0
        while child.poll() is None:
            peak = max(peak, _memory(child))
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        output.seek(0)
        assert child.returncode == 0, output.read().decode()
    print(f"  {title:44} {seconds:7.2f} s {peak:6.0f} MiB", flush=True)


def on(rig):
    return "--topic", rig.topic, "--brokers", rig.broker.address


def class_folders(photos, folder, classes, each, seed=0):
    """Distinct 640x480 JPEGs: a class is random crops of one photo."""
    paths, random = list(filter(is_picture, files_under(photos))), np.random.default_rng(seed)
    for number in range(classes):
        photo = Image.open(paths[number * 37 % len(paths)]).convert("RGB")
        (target := folder / f"thing {number}").mkdir(parents=True)
        for shot in range(each):
            box = np.r_[random.uniform(0, 0.3, 2), random.uniform(0.7, 1, 2)] * (photo.size * 2)
            photo.resize((640, 480), box=tuple(box)).save(target / f"{shot}.jpg")
    return folder


def commands(field, options):
    """Commands that need no model."""
    timed("--help", "--help")
    timed("run --help", "run", "--help")
    for count in (500, 5_000):
        folder = class_folders(options.photos, field.folder / f"frames{count}", 10, count // 10)
        timed(f"publish, {count:,} photos", "publish", folder, *on(field.rig()))


def teaching(field, options):
    """Until the lesson is served."""
    for classes, each in ((1, 5), (50, 10), (100, 50)):
        rig = field.rig()
        daemon = rig.start()
        folder = class_folders(options.photos, rig.folder / "shots", classes, each)
        timed(f"teach, {classes * each:,} photos", "teach", folder, *on(rig))
        print(f"  {'  the daemon then holds':54} {_memory(daemon.process):6.0f} MiB")
        timed("  one more class, by name", "teach", "--label", "forklift", *on(rig))
        daemon.stop()


def classes(field, options):
    """Five shots a class, and a full memory of frames."""
    for count in (100, 1_000):
        contender = Contender(rig := field.rig())
        rig.defaults = ["--checkpoint-interval", 3]
        daemon, started = rig.start(), time.perf_counter()
        rig.teach(daemon, [f"thing {number}" for number in range(count)])
        print(f"  {count:,} classes are served after {time.perf_counter() - started:.1f} s")
        rig.send("", embedding_messages(rig, 10_000, looks=count))
        contender.wait_for(10_000)
        print(f"    the longest wait across three checkpoints: {_longest_wait(contender):.2f} s")
        timed("  status", "status", "--http", daemon.http)
        timed("  teach one more class, by name", "teach", "--label", "forklift", *on(rig))
        started = time.perf_counter()
        daemon.stop()
        stopped = time.perf_counter()
        daemon = rig.start()
        print(
            f"    checkpoint and exit in {stopped - started:.1f} s, ready again in "
            f"{time.perf_counter() - stopped:.1f} s, holding {_memory(daemon.process):.0f} MiB"
        )
        daemon.stop()


def evaluating(field, options):
    """From folders of pictures: at first, and then from the cache."""
    model = resolve_model(DEFAULT_MODEL).path
    for count in (100, 1_000):
        folder = field.folder / f"set{count}"
        for seed, split in enumerate(("train", "test")):
            class_folders(options.photos, folder / split, count // 20, 10, seed + count)
        for title in ("at first", "again"):
            arguments = "evaluate", "stream", folder, "--start", "shots", "--model", model
            cache = str(field.folder / "cache")
            timed(f"evaluate stream, {count:,} photos, {title}", *arguments, XDG_CACHE_HOME=cache)


def exporting(field, options):
    """With the weights already downloaded."""
    weights = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
    for model in ("ViT-B-32/openai", DEFAULT_MODEL):
        cache = str(field.folder / "cache")
        timed(f"export, {model}", "export", "--model", model, XDG_CACHE_HOME=cache, HF_HOME=weights)


def _longest_wait(contender):
    """For a prediction, with 50 frames coming each second."""
    rig, before = contender.rig, contender.answered()
    for message in embedding_messages(rig, 500, looks=100):
        rig.producer.produce(rig.topic, message)
        time.sleep(0.02)
    until(lambda: contender.answered() == before + 500)
    answers = zip(rig.read(".predictions"), rig.read_json(".predictions"), strict=True)
    waits = [message.timestamp()[1] - body["timestamp"] for message, body in answers]
    return max(waits[before:]) / 1000


def _memory(process):
    """With its children, since export runs in one."""
    total, parent = 0, psutil.Process(process.pid)
    for each in (parent, *parent.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 2**20


def main():
    parts = {f.__name__: f for f in (commands, teaching, classes, evaluating, exporting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--photos", type=Path, required=True, help="any folder of photos")
    options = parser.parse_args()
    with arena() as field:
        for name in options.parts:
            print(parts[name].__doc__, flush=True)
            parts[name](field, options)


if __name__ == "__main__":
    main()
