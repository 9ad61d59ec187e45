"""The measurements behind `bench`."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from egzsl_daemon.app.daemon import Daemon
from egzsl_daemon.clients.sources import frame_record, open_source
from egzsl_daemon.demo.client import DemoClient
from egzsl_daemon.demo.scene import KNOWN_BY_NAME, render
from egzsl_daemon.errors import UserError
from egzsl_daemon.media.decode import open_picture
from egzsl_daemon.monitoring.metrics import FRAME_STAGES

FULL_HD = (1920, 1080)
FRAMES_HELD, FRAME_BYTES = 300, 900_000
LONE_FRAMES = 15
BACKLOG_BYTES = 4_000_000  # for each partition; the embedded broker drops what is past 5 MiB


@dataclass(frozen=True)
class Speed:
    model: str
    provider: str
    precision: str
    frames_per_second: float
    lone_frame_milliseconds: float
    stage_milliseconds: dict[str, float]
    """For each frame. Decoding runs beside the other stages, so they add up to more than 1/rate."""
    reused_share: float


def sample_images(source: str | None, fps: float) -> list[bytes]:
    if source is None:
        random = np.random.default_rng(0)
        return [render(thing, random, FULL_HD) for thing in KNOWN_BY_NAME * 3]
    captures = open_source([source], fps).captures(FRAME_BYTES)
    images = [capture.image for capture in itertools.islice(captures, FRAMES_HELD)]
    if not images:
        raise UserError(f"{source} has no frames")
    for image in images:
        open_picture(image, 1)  # a bad frame would never be answered
    return images


def measure(
    daemon: Daemon, images: Sequence[bytes], seconds: float, on_progress: Callable[[float], None]
) -> Speed:
    kafka = daemon.settings.kafka
    client = DemoClient(kafka)
    partitions = client.sender.describe().partitions
    frames = (
        frame_record(kafka.topics.frames.name, "bench", image)._replace(partition=n % partitions)
        for n, image in enumerate(itertools.cycle(images))
    )
    for _ in range(LONE_FRAMES + 1):
        client.ask(next(frames))

    encoder = daemon.encoder
    assert encoder is not None
    room = partitions * max(1, BACKLOG_BYTES // max(map(len, images)))
    backlog = min(4 * encoder.batch_size, room)
    before, started = _stage_seconds(daemon), time.monotonic()
    sent = answered = reused = 0
    while (elapsed := time.monotonic() - started) < seconds or answered < sent:
        while elapsed < seconds and sent - answered < backlog:
            client.sender.send(next(frames))
            sent += 1
        answers = client.answers(backlog)
        answered += len(answers)
        reused += sum(answer.reused for answer in answers)
        on_progress(min(elapsed, seconds))
    after = _stage_seconds(daemon)
    return Speed(
        model=daemon.model_name,
        provider=encoder.provider,
        precision=encoder.precision,
        frames_per_second=round(answered / elapsed, 2),
        # The first frame also waits for the daemon to join its group.
        lone_frame_milliseconds=round(1000 * statistics.median(client.seconds[1:]), 1),
        stage_milliseconds={s: round(1000 * (after[s] - before[s]) / answered, 2) for s in after},
        reused_share=round(reused / answered, 3),
    )


def _stage_seconds(daemon: Daemon) -> dict[str, float]:
    read = daemon.metrics.registry.get_sample_value
    return {s: read("egzsl_stage_seconds_total", {"stage": s}) or 0.0 for s in FRAME_STAGES}
