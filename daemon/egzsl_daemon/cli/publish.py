"""`egzsl-daemon publish`"""

import contextlib
import signal
import time
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon import limits
from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import count, print_json, progress_bars, say
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import bounded, printable

if TYPE_CHECKING:
    from egzsl_daemon.kafka.config import KafkaConfig


@options.using(options.client_options)
def publish(
    kafka: "KafkaConfig",
    source: Annotated[
        list[str],
        typer.Argument(help="Pictures, folders, a video, an RTSP address, or a webcam's number."),
    ],
    camera: Annotated[
        str | None,
        typer.Option(help="The camera's name. Default: from the source.", metavar="NAME"),
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(help="Frames a second. Default: 5 from a camera, and files all at once."),
    ] = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="Repeat the files until stopped, at a camera's pace.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Send frames to the daemon. Photos that are too large for Kafka are shrunk."""
    from egzsl_daemon.clients.sender import Sender
    from egzsl_daemon.clients.sources import LIVE_FPS, frame_records, open_source

    if fps is not None and not 0 < fps <= 100_000:
        raise UserError("--fps takes a number above 0")
    options.refuse_address_as_name(camera)
    fps = fps or (LIVE_FPS if loop else None)
    opened = open_source(source, fps)
    camera = camera or opened.camera[: limits.NAME_LENGTH] or "camera"
    camera = bounded(printable(camera), "camera name")
    topic, endless, paced = kafka.topics.frames, loop or opened.live, bool(fps)
    sender, sent = Sender(kafka.cluster, topic, unattended=endless), 0

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stop = contextlib.suppress(KeyboardInterrupt) if endless else contextlib.nullcontext()
    with stop, progress_bars() as bars:
        bar = bars.add_task("Sending", total=None if endless else opened.frames)
        while True:
            for record in frame_records(opened, sender.max_bytes, topic.name, camera, paced=paced):
                sender.send(record)
                sent += 1
                bars.advance(bar)
            if not (loop and fps and sent):
                break
            time.sleep(1 / fps)
    sender.flush()

    unreadable = len(opened.unreadable)
    if json:
        print_json({"topic": topic.name, "camera": camera, "sent": sent, "unreadable": unreadable})
    else:
        say(f"Sent {count(sent, 'frame')} to {topic.name} as the camera {camera}.")
    if unreadable:
        raise UserError(f"{count(unreadable, 'file')} could not be read")
