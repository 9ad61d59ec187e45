"""`egzsl-daemon bench`"""

import contextlib
import logging
import tempfile
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import leave, print_json, print_table, progress_bars


def bench(
    source: Annotated[
        str | None, typer.Option(help="Your own pictures or video. Default: distinct 1080p frames.")
    ] = None,
    fps: Annotated[float, typer.Option(min=0.001, help="What each of your cameras sends.")] = 1,
    seconds: Annotated[float, typer.Option(min=1, help="How long to measure the rate.")] = 20,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = "auto",
    brokers: Annotated[
        str,
        typer.Option(
            help="A real Kafka, where topics are made and deleted again. The embedded one adds "
            "some 20 ms to the latency, and may hold a GPU back.",
            metavar="HOSTS",
        ),
    ] = "embedded",
    kafka_config: options.KafkaProperties = None,
    json: options.Json = False,
) -> None:
    """Measure the real daemon on this host: rate, latency, time by stage, and cameras."""
    from egzsl_daemon.app.daemon import Daemon
    from egzsl_daemon.demo.client import serving
    from egzsl_daemon.demo.measure import measure, sample_images
    from egzsl_daemon.demo.scene import KNOWN_BY_NAME
    from egzsl_daemon.kafka.admin import TopicAdmin
    from egzsl_daemon.settings import Settings

    logging.getLogger("egzsl_daemon").setLevel(logging.ERROR)
    images = sample_images(source, fps)
    kafka = options.kafka_options(f"egzsl-bench-{uuid.uuid4().hex[:8]}", brokers, kafka_config)
    topic_admin = TopicAdmin(kafka.cluster)
    topic_admin.provide(kafka.topics.frames)
    with contextlib.ExitStack() as stack:
        stack.callback(topic_admin.delete, kafka.topics)
        state_dir = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        reuse = source is not None  # the rendered frames come round again, and stand for new ones
        daemon = Daemon(
            Settings(kafka, state_dir, ("", 0), model, KNOWN_BY_NAME, device=device, reuse=reuse)
        )
        with serving(daemon), progress_bars() as bars:
            bar = bars.add_task("Measuring", total=seconds)
            speed = measure(daemon, images, seconds, lambda done: bars.update(bar, completed=done))
    cameras = int(speed.frames_per_second / fps)
    if json:
        print_json(asdict(speed) | {"cameras": cameras, "camera_fps": fps})
        leave(0)
    rows = [
        ("Encoder", f"{speed.model} on {speed.provider} in {speed.precision}"),
        ("Rate", f"{speed.frames_per_second:.1f} frames a second, {speed.reused_share:.0%} reused"),
        ("Cameras", f"{cameras:,}, at {fps:g} fps each"),
        ("Latency", f"{speed.lone_frame_milliseconds:.0f} ms for a lone frame, Kafka to Kafka"),
        *((f"  {stage}", f"{ms:.2f} ms a frame") for stage, ms in speed.stage_milliseconds.items()),
    ]
    print_table(("", ""), rows)
    leave(0)
