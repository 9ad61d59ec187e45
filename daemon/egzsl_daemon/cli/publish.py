"""`egzsl-daemon publish`"""

import contextlib
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from egzsl_daemon import limits
from egzsl_daemon.cli import options
from egzsl_daemon.cli.files import read_table
from egzsl_daemon.cli.secrets import expand
from egzsl_daemon.cli.terminal import leave, print_json, progress_bars, say
from egzsl_daemon.clients.live.source import MOST_FPS, LiveSource, live_name
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import bounded, count, printable

if TYPE_CHECKING:
    from egzsl_daemon.clients.sources import FrameSource
    from egzsl_daemon.kafka.config import KafkaConfig


@options.using(options.client_options)
def publish(
    kafka: KafkaConfig,
    context: typer.Context,
    source: Annotated[
        list[str] | None,
        typer.Argument(
            help="Pictures, folders, a video, a camera's address, or a webcam's number. "
            "Default: the cameras of --config."
        ),
    ] = None,
    camera: Annotated[
        str | None,
        typer.Option(
            help="The camera's name. Default: from the source. Without a source, the one camera "
            "of --config to read.",
            metavar="NAME",
        ),
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(help="Frames a second. Default: 5 from an address, and files all at once."),
    ] = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="Repeat the files until stopped, at a camera's pace.")
    ] = False,
    trust: Annotated[
        str | None,
        typer.Option(help="For TLS: the certificate's fingerprint, a file of authorities, or any."),
    ] = None,
    transport: Annotated[
        Literal["auto", "tcp", "udp"], typer.Option(help="For RTSP. auto tries TCP, then UDP.")
    ] = "auto",
    json: options.Json = False,
) -> None:
    """Send frames to the daemon. Photos that are too large for Kafka are shrunk."""
    from egzsl_daemon.clients.sources import LIVE_FPS, camera_among, open_source

    if fps is not None and not 0 < fps <= MOST_FPS:
        raise UserError("--fps takes a number above 0")
    options.refuse_address_as_name(camera)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if address := camera_among(source or ()):
        live = LiveSource(address, fps or LIVE_FPS, trust, transport)
        live.check()
        _publish_cameras(kafka, {_name(camera, live_name(address)): live}, json, attended=True)
    elif trust or transport != "auto":
        raise UserError("--trust and --transport go with a camera's address")
    elif source:
        fps = fps or (LIVE_FPS if loop else None)
        opened = open_source(source, fps)
        _publish_files(kafka, opened, _name(camera, opened.camera), fps, loop, json)
    elif fps or loop:
        raise UserError("--fps and --loop go with a source; in --config each camera has its fps")
    elif cameras := read_cameras(config_path(context), only=camera):
        _publish_cameras(kafka, cameras, json, attended=False)
    else:
        raise UserError("give a source, or a --config file with a [cameras.NAME] table for each")


def config_path(context: typer.Context) -> Path | None:
    return Path(path) if (path := context.params["config"]) else None


def read_cameras(config: Path | None, only: str | None = None) -> dict[str, LiveSource]:
    """The file's cameras, with their passwords filled in."""
    cameras = read_table(config, "cameras", LiveSource)
    if only is not None and cameras:
        if only not in cameras:
            raise UserError(f"{config} has no camera named {only}, but {', '.join(cameras)}")
        cameras = {only: cameras[only]}
    for name, written in cameras.items():
        options.refuse_address_as_name(name)
        where = f"{config}, [cameras.{name[: limits.NAME_LENGTH]}]"
        cameras[name] = msgspec.structs.replace(
            written,
            address=expand(written.address, where).strip(),
            trust=written.trust and expand(written.trust, where).strip(),
        )
        try:
            if not bounded(name, "camera name").strip():
                raise UserError("the camera's name is empty")
            cameras[name].check()
        except UserError as error:
            raise UserError(f"{where}: {error}") from error
    return cameras


def _name(given: str | None, default: str) -> str:
    return bounded(printable(given or default[: limits.NAME_LENGTH] or "camera"), "camera name")


def _publish_cameras(
    kafka: KafkaConfig, cameras: dict[str, LiveSource], json: bool, *, attended: bool
) -> None:
    from egzsl_daemon.clients.live.publisher import HANG_UP_SECONDS, Publisher
    from egzsl_daemon.clients.sender import STALLED_SECONDS, Sender

    topic = kafka.topics.frames
    # A site's cameras wait for Kafka, which may start after them. A person is told at once.
    sender = Sender(kafka.cluster, topic, unattended=True) if attended else None
    publisher = Publisher(kafka, cameras, sender=sender, attended=attended)
    # On a thread of its own, since an interrupt that lands while a Kafka client closes is an error.
    with contextlib.suppress(KeyboardInterrupt), progress_bars() as bars:
        bar = bars.add_task("Sending", total=None)
        publisher.start()
        while publisher.is_alive():
            publisher.join(0.1)
            bars.update(bar, completed=publisher.sent)
    publisher.stopping.set()
    if publisher.is_alive():
        publisher.join(STALLED_SECONDS + 2 * HANG_UP_SECONDS)
    if publisher.error is not None:
        raise publisher.error
    if publisher.is_alive():
        raise UserError("Kafka does not answer; the last frames may not have been stored")
    if len(cameras) == 1:
        _summary(topic.name, next(iter(cameras)), publisher.sent, 0, json)
    elif json:
        print_json({"topic": topic.name, "cameras": list(cameras), "sent": publisher.sent})
    else:
        say(f"Sent {count(publisher.sent, 'frame')} to {topic.name} from {len(cameras)} cameras.")
    leave(0)  # a camera's thread may still be waiting for an answer


def _publish_files(
    kafka: KafkaConfig,
    opened: FrameSource,
    camera: str,
    fps: float | None,
    loop: bool,
    json: bool,
) -> None:
    from egzsl_daemon.clients.sender import Sender
    from egzsl_daemon.clients.sources import frame_records

    topic, paced = kafka.topics.frames, bool(fps)
    sender, sent = Sender(kafka.cluster, topic, unattended=loop), 0
    stop = contextlib.suppress(KeyboardInterrupt) if loop else contextlib.nullcontext()
    with stop, progress_bars() as bars:
        bar = bars.add_task("Sending", total=None if loop else opened.frames)
        while True:
            for record in frame_records(opened, sender.max_bytes, topic.name, camera, paced=paced):
                sender.send(record)
                sent += 1
                bars.advance(bar)
            if not (loop and fps and sent):
                break
            time.sleep(1 / fps)
    sender.flush()
    _summary(topic.name, camera, sent, len(opened.unreadable), json)


def _summary(topic: str, camera: str, sent: int, unreadable: int, json: bool) -> None:
    if json:
        print_json({"topic": topic, "camera": camera, "sent": sent, "unreadable": unreadable})
    else:
        say(f"Sent {count(sent, 'frame')} to {topic} as the camera {camera}.")
    if unreadable:
        raise UserError(f"{count(unreadable, 'file')} could not be read")
