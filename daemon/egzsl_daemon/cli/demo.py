"""`egzsl-daemon demo`"""

import contextlib
import logging
import signal
import tempfile
import threading
from pathlib import Path
from typing import Annotated

import typer

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.cli import options
from egzsl_daemon.cli.run import open_daemon
from egzsl_daemon.cli.terminal import leave, say

TOPIC = "camera-feed"
SOURCE_FPS = 2.0
SOURCE_CLASSES = ("person", "car", "animal", "bottle", "empty room", "empty road")


def demo(
    source: Annotated[
        str | None, typer.Option(help="Your own pictures, video, RTSP address or webcam's number.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(help="Classes to know by name in your --source.", metavar="A,B,C")
    ] = None,
    objects: Annotated[
        bool, typer.Option("--objects", help="Find and follow the things in your --source.")
    ] = False,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running afterwards, so you can try the console.")
    ] = False,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = "auto",
    http: Annotated[
        str,
        typer.Option(help="The console's address. Port 0 is any free one.", metavar="HOST:PORT"),
    ] = "127.0.0.1:0",
) -> None:
    """See it work: the real daemon, an embedded broker, a camera and a lesson."""
    from egzsl_daemon.clients.sources import open_source
    from egzsl_daemon.demo.client import serving
    from egzsl_daemon.demo.scenario import Scenario
    from egzsl_daemon.demo.scene import KNOWN_BY_NAME
    from egzsl_daemon.kafka.cluster import EMBEDDED
    from egzsl_daemon.settings import Settings

    logging.getLogger("egzsl_daemon").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    own = open_source([source], SOURCE_FPS) if source else None
    names = (options.given_classes(classes, None) or SOURCE_CLASSES) if own else KNOWN_BY_NAME
    kafka = options.kafka_options(TOPIC, EMBEDDED)
    with contextlib.suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as state_dir:
        address = options.host_and_port(http)
        scenario = Scenario(kafka, say)
        daemon = open_daemon(Settings(kafka, Path(state_dir), address, model, names, device=device))
        with serving(daemon):
            status = daemon.status()
            say(f"Encoding with {status.model} on {status.provider} in {status.precision}.")
            if own:
                say(f"The daemon knows these names: {', '.join(names)}. Teach more in the console.")
                scenario.play(own, objects)
            else:
                scenario.tell()
            if not stay:
                say("Run it again with --stay to try the console.")
            else:
                say("The console stays open. Ctrl-C stops the demo.")
                threading.Event().wait() if own else scenario.play_scene()
    leave(0)
