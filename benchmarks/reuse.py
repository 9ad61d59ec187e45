"""What a real daemon saves on still scenes, and what that loses.

python benchmarks/reuse.py rate --photos FOLDER
python benchmarks/reuse.py cameras --photos FOLDER
python benchmarks/reuse.py spaces --spaces FOLDER    # as reuse_lot.py describes it
python benchmarks/reuse.py clips --clips FOLDER      # those of accuracy_footage.py
"""

import argparse
import io
import json
import statistics
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from accuracy_footage import CLIPS, lessons
from confluent_kafka import Consumer, TopicPartition
from harness import arena, full_hd_frames
from PIL import Image
from reuse_lot import CarPark

from egzsl_daemon.media.video import Recording
from support.rig import until

NOISE, QUALITY = 3, 85


def noisy(jpeg, count=1):
    """The same scene again and again, as a sensor gives it."""
    levels, random, files = np.asarray(Image.open(io.BytesIO(jpeg))), np.random.default_rng(0), []
    for _ in range(count):
        seen = levels + NOISE * random.standard_normal(levels.shape, np.float32)
        picture = Image.fromarray(seen.round().clip(0, 255).astype(np.uint8))
        picture.save(file := io.BytesIO(), "JPEG", quality=QUALITY)
        files.append(file.getvalue())
    return files


def taught_daemon(field, options):
    """With a hundred classes, and a camera's head that judges every frame's patches."""
    contender = field.daemon()
    scenes = [noisy(frame)[0] for frame in full_hd_frames(options.photos, 26)]
    for number, shot in enumerate(scenes[:10]):
        headers = {"label": f"state {number % 2}", "camera": "0"}
        contender.rig.send(".labels", [shot], headers=headers)
    until(lambda: contender.daemon.classes().get("state 1") == 5)
    return contender, scenes[10:]


def cpu_seconds(contender):
    return sum(psutil.Process(contender.process.pid).cpu_times()[:2])


def rate(field, options):
    """Still 1080p cameras with sensor noise at one frame a second, against distinct frames."""
    daemon, scenes = taught_daemon(field, options)
    daemon.rate(scenes, key="warm")

    def run(frames, camera):
        start, spent = int(1000 * time.time()) - 3_600_000, cpu_seconds(daemon)
        stamps = range(start, start + 1000 * len(frames), 1000)
        speed = daemon.rate(frames, stamps, key=camera)
        return speed, 1000 * (cpu_seconds(daemon) - spent) / len(frames)

    ratios = []
    for turn in range(options.rounds):  # Each has new cameras, so first frames and refreshes count.
        still, distinct = run(noisy(scenes[turn], 12) * 30, f"s{turn}"), run(scenes * 4, f"d{turn}")
        ratios.append((still[0] / distinct[0], distinct[1] / still[1]))
        each = "{:.1f} frames a second, {:.1f} ms of CPU each".format
        print(f"  still: {each(*still)}; distinct: {each(*distinct)}")
    by_clock, by_cpu = map(statistics.median, zip(*ratios, strict=True))
    print(f"  still frames are {by_clock:.1f}x as fast, and {by_cpu:.1f}x as cheap")


def cameras(field, options):
    """Live 1080p cameras at one frame a second, of which a tenth change in every frame."""
    daemon, scenes = taught_daemon(field, options)
    rig, count, takes = daemon.rig, options.cameras, [noisy(scene, 4) for scene in scenes[:5]]
    feeds = [scenes if camera % 10 == 0 else takes[camera % 5] for camera in range(count)]
    for turn in (-2, -1):  # The daemon has seen each camera before the clock starts.
        for camera, feed in enumerate(feeds):
            rig.send("", [feed[turn]], key=str(camera))
    daemon.wait_for(2 * count)
    listener = Consumer({"bootstrap.servers": rig.broker.address, "group.id": "listener"})
    listener.assign([TopicPartition(f"{rig.topic}.predictions", 0, 2 * count)])
    phases, start = np.sort(np.random.default_rng(0).random(count)), time.time() + 1

    def publish():
        for second in range(options.seconds):
            for camera, feed in enumerate(feeds):
                # Stamped when it is due, so that a sender that falls behind counts too.
                time.sleep(max(0, (due := start + second + phases[camera]) - time.time()))
                frame = feed[second % len(feed)]
                rig.producer.produce(rig.topic, frame, str(camera), timestamp=int(1000 * due))
                rig.producer.poll(0)  # or delivered frames would fill its queue
        rig.producer.flush()

    threading.Thread(target=publish, daemon=True).start()
    spent, waits, reused = cpu_seconds(daemon), [], 0
    while len(waits) < count * options.seconds:
        answer = json.loads(listener.poll(120).value())
        waits.append(time.time() - answer["timestamp"] / 1000)
        reused += answer.get("reused", False)
    median, p99, worst = np.percentile(waits, [50, 99, 100])
    cores = (cpu_seconds(daemon) - spent) / options.seconds
    memory = psutil.Process(daemon.process.pid).memory_info().rss / 2**20
    print(f"  {count} cameras: median {median:.2f} s, p99 {p99:.2f} s, worst {worst:.2f} s")
    print(
        f"  {reused / len(waits):.1%} reused; the daemon took {cores:.2f} cores, {memory:.0f} MiB"
    )


def spaces(field, options):
    """A car park with a region for each space, and five shots a class for them all."""
    rig, park = field.rig(), CarPark(options.spaces)
    daemon, sent = rig.start(), 0
    (file := field.folder / "regions.csv").write_text(park.regions_csv())
    rig.cli("cameras", "set", park.CAMERA, "--regions", file)
    for shot in (shots := park.shots(options.seed)):
        headers = {"label": shot.label, "camera": shot.camera, "region": shot.region}
        rig.send(".labels", [shot.data], headers=headers)
    until(lambda: sum(daemon.classes().values()) == len(shots))

    def answers(frames):
        nonlocal sent
        rig.send("", frames, key=park.CAMERA)
        sent += len(frames)
        until(lambda: rig.committed() >= sent, 3600)
        return rig.predictions(sent)[-len(frames) :]

    later = park.later[:: options.every]
    found = answers([park.frames[index] for index in later])
    right, unknown = park.score(later, [[r["label"] for r in each["regions"]] for each in found])
    print(f"  {right:.1%} right and {unknown:.1%} unknown, in {len(later)} frames")
    before, after, changed = park.with_changes(options.seed)
    last = answers([before, after])[1]
    cost = sum(not view.get("reused") for view in [last, *last["regions"]])
    seen = sum(each["label"] == changed.get(each["region"], "") for each in last["regions"])
    print(f"  {len(changed)} changed spaces cost {cost} encodings, and {seen} got their new label")


def settled_changes(field, clip, stills, *options):
    """Each change as (seconds into the clip, label), and the share of frames reused."""
    rig, start = field.rig(), time.time() - 3600
    daemon = rig.start(*options)
    frames = np.arange(0, len(stills), clip.step)
    _, shots = next(lessons(np.array([clip.state(frame) for frame in frames])))
    for frame in frames[shots]:
        label = clip.states[clip.state(frame)]
        rig.send(".labels", [stills[frame].jpeg], headers={"label": label})
    until(lambda: sum(daemon.classes().values()) == len(set(shots)))
    for still in stills:
        stamp = int(1000 * (start + still.seconds))
        rig.producer.produce(rig.topic, still.jpeg, key="camera", timestamp=stamp)
    rig.producer.flush()
    until(lambda: rig.committed() == len(stills), 600)
    reused = daemon.metric("egzsl_frames_reused_total") / len(stills)
    daemon.stop()
    return [(e["timestamp"] / 1000 - start, e["label"]) for e in rig.events("label")], reused


def clips(field, options):
    """The settled labels of clips at their own frame rate, without reuse and with it."""
    for clip in CLIPS:
        stills = list(Recording(str(options.clips / f"{clip.name}.mp4")).stills(None))
        for flags in (["--no-reuse"], []):
            changes, reused = settled_changes(field, clip, stills, *flags)
            said = ", ".join(f"{label} at {seconds:.1f}" for seconds, label in changes)
            print(f"  {clip.name}, {reused:.0%} reused, {len(changes)} changes: {said}")


def main():
    parts = {part.__name__: part for part in (rate, cameras, spaces, clips)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    for folder in ("photos", "spaces", "clips"):
        parser.add_argument(f"--{folder}", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cameras", type=int, default=100)
    parser.add_argument(
        "--seconds", type=int, default=120, help="it takes 120 to see all refreshes"
    )
    parser.add_argument("--seed", type=int, default=0, help="draws the car park's shots")
    parser.add_argument("--every", type=int, default=1, help="send one in so many of its frames")
    options = parser.parse_args()
    for name in options.parts:
        print(parts[name].__doc__, flush=True)
        with arena() as field:
            parts[name](field, options)


if __name__ == "__main__":
    main()
