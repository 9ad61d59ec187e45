"""Memory and CPU of one `publish` on many RTSP cameras, against one ffmpeg process for each.

    python benchmarks/sources.py [--streams 40] [--key-seconds 1 2 4] [--video CLIP]

The cameras are on loopback: H.264, 1080p, 25 frames a second and 4 Mbit/s, without B-frames. Both
contenders make one 1080p JPEG a second from each. `publish` also sends them to Apache Kafka, and
ffmpeg throws them away. ffmpeg gets fewer streams, since a small host could not keep up with all.
"""

import argparse
import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import psutil
from confluent_kafka import Consumer, TopicPartition
from harness import Broker, until
from PIL import Image

from support.rtsp import RtspCamera, encoded

ROOT = Path(__file__).parents[1]
SIZE, RATE, FILM_SECONDS = (1920, 1080), 25, 4
SETTLE_SECONDS = 5


def scene():
    """A fixed view with fine detail, through which two things move."""
    photos = sorted((ROOT / "export/egzsl_export/photos").glob("*/*.*"))
    photos = itertools.cycle([Image.open(path).convert("RGB") for path in photos])
    view, things = Image.new("RGB", SIZE), [next(photos).resize((400, 300)) for _ in range(2)]
    for x, y in itertools.product(range(0, 1920, 480), range(0, 1080, 360)):
        view.paste(next(photos).resize((480, 360)), (x, y))
    for index in itertools.count():
        frame = view.copy()
        frame.paste(things[0], (13 * index, 150))
        frame.paste(things[1], (1500 - 9 * index, 600 + index))
        yield frame


def film(video, key_seconds):
    """With a sensor's noise, so that the encoder spends its whole bit rate, as a camera does."""
    pictures = (f.to_image() for f in av.open(video).decode(video=0)) if video else scene()
    noise = np.random.default_rng(0).normal(0, 2, (1200, 2040, 1)).round().astype(np.int16)

    def noisy(index, picture):
        x, y = index * 37 % 120, index * 53 % 120
        pixels = np.asarray(picture.resize(SIZE)) + noise[y : y + 1080, x : x + 1920]
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    frames = map(noisy, range(RATE * FILM_SECONDS), pictures, strict=False)
    settings = f"keyint={RATE * key_seconds}:scenecut=0:bitrate=4000:vbv-maxrate=4000"
    settings += ":vbv-bufsize=4000:sliced-threads=0"
    return encoded(frames, RATE, preset="veryfast", profile="main", x264_params=settings)


def watch(processes, count_frames, seconds, slow=1):
    """CPU seconds and frames for each second, and the most memory seen since the start, in MB."""
    processes, peak = [psutil.Process(each.pid) for each in processes], 0

    def wait(length):
        nonlocal peak
        deadline = time.monotonic() + length
        while time.monotonic() < deadline:
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            time.sleep(0.05)
        cpu = sum(sum(each.cpu_times()[:2]) for each in processes)
        return np.array([cpu, count_frames(), time.monotonic()])

    before = wait(SETTLE_SECONDS * slow)
    cpu, frames, elapsed = (wait(seconds * slow) - before) / (1, 1, slow)
    return cpu / elapsed, frames / elapsed, peak / 1e6


@contextlib.contextmanager
def running(commands, **options):
    processes = [subprocess.Popen(command, **options) for command in commands]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def publish(camera, streams, seconds, brokers, folder):
    topic, config = f"sources-{time.time_ns()}", folder / "site.toml"
    slow = RATE / camera.rate
    tables = [
        f'[cameras.c{n}]\naddress = "{camera.url}"\nfps = {1 / slow}\n' for n in range(streams)
    ]
    config.write_text(f'topic = "{topic}"\nbrokers = "{brokers}"\n{"".join(tables)}')
    command = [sys.executable, "-m", "egzsl_daemon", "publish", "--config", config]
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "count", "log_level": 0})

    def stored():
        return consumer.get_watermark_offsets(TopicPartition(topic, 0), 30)[1]

    with running([command], stderr=subprocess.DEVNULL) as processes, contextlib.closing(consumer):
        until(lambda: len(camera.viewers) == streams)
        return watch(processes, stored, seconds, slow)


def ffmpeg(camera, streams, seconds, folder):
    reading = ["ffmpeg", "-nostdin", "-v", "error", "-rtsp_transport", "tcp", "-i", camera.url]
    writing = ["-vf", "fps=1", "-c:v", "mjpeg", "-q:v", "3", "-flush_packets", "1", "-y"]
    lists = [folder / f"frames-{number}.txt" for number in range(streams)]

    def made():
        return sum(path.read_text().count("\n0,") for path in lists if path.exists())

    with running([[*reading, *writing, "-f", "framecrc", path] for path in lists]) as processes:
        until(lambda: len(camera.viewers) == streams)
        return watch(processes, made, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, default=40)
    parser.add_argument("--ffmpeg-streams", type=int, default=4)
    parser.add_argument("--key-seconds", type=int, nargs="+", default=[1, 2], choices=[1, 2, 4])
    parser.add_argument("--seconds", type=float, default=16)
    parser.add_argument(
        "--slow", type=float, default=1, help="stretch time for `publish`, on a host with few cores"
    )
    parser.add_argument("--video", help="a clip to film, in place of the made-up scene")
    parser.add_argument("--brokers", help="a running Kafka, in place of one of its own")
    given = parser.parse_args()

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = given.brokers or stack.enter_context(Broker(folder / "kafka")).address
        for key_seconds in given.key_seconds:
            frames = film(given.video, key_seconds)
            megabits = 8e-6 * sum(map(len, frames)) * RATE / len(frames)
            print(f"A key frame every {key_seconds} s, {megabits:.1f} Mbit/s", flush=True)
            with RtspCamera(frames, RATE / given.slow).serving() as camera:
                ours = publish(camera, given.streams, given.seconds, brokers, folder)
            with RtspCamera(frames, RATE).serving() as camera:
                theirs = ffmpeg(camera, given.ffmpeg_streams, given.seconds, folder)
            rows = ("publish", given.streams, *ours), ("ffmpeg", given.ffmpeg_streams, *theirs)
            for name, streams, cpu, rate, megabytes in rows:
                print(
                    f"  {name:8}{streams:3} streams  {rate / streams:.2f} fps each  "
                    f"{1000 * cpu / rate:5.1f} ms of CPU a frame  {megabytes:4.0f} MB"
                )
            share = (ours[0] / ours[1]) / (theirs[0] / theirs[1])
            print(f"  publish takes {share:.0%} of ffmpeg's CPU for each frame", flush=True)


if __name__ == "__main__":
    main()
