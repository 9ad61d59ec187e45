"""`egzsl-daemon cameras`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.files import read_table, split_classes
from egzsl_daemon.cli.groups import send
from egzsl_daemon.cli.options import using
from egzsl_daemon.cli.terminal import local_time, print_json, print_table, say, warn
from egzsl_daemon.text import count

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.kafka.config import KafkaConfig
    from egzsl_daemon.messages.commands import CameraSetup

NAMES_SHOWN = 4

cameras = typer.Typer(help="List the cameras, or give one regions, class limits or object finding.")


@cameras.callback(invoke_without_command=True)
@using(options.daemon_options)
def _by_default(daemon: StatusClient, context: typer.Context, json: options.Json = False) -> None:
    if context.invoked_subcommand is None:
        _list(daemon, context, json)


@cameras.command("list")
@using(options.daemon_options)
def list_cameras(daemon: StatusClient, context: typer.Context, json: options.Json = False) -> None:
    """List a running daemon's cameras, and those in --config, with their health and set-ups."""
    _list(daemon, context, json)


def _list(daemon: StatusClient, context: typer.Context, json: bool) -> None:
    from egzsl_daemon.clients.camera_health import camera_reports
    from egzsl_daemon.monitoring.status import CAMERAS_LISTED

    config = context.params["config"]
    configured = read_table(config and Path(config), "cameras", dict[str, Any])
    status = daemon.fetch()
    reports = camera_reports(status, configured)
    if max(len(status.cameras), len(status.setups)) >= CAMERAS_LISTED:
        warn(f"Note: the daemon tells of {CAMERAS_LISTED} cameras at most, so some are missing.")
    if json:
        return print_json(reports)
    if not reports:
        return say("No camera has sent a frame or been set up.")
    rows = (
        (
            each.name or "(unnamed)",
            each.fault or each.health,
            each.label or "-",
            local_time(each.last_frame_at) if each.last_frame_at else "-",
            _summary(each.setup) if each.setup else "-",
        )
        for each in reports
    )
    return print_table(("Camera", "Health", "Label", "Last frame", "Set-up"), rows)


def _summary(setup: CameraSetup) -> str:
    """What differs from the defaults."""
    default, classes = type(setup)(setup.camera), setup.classes or ()
    only = ", ".join(classes) if len(classes) <= NAMES_SHOWN else count(len(classes), "class")
    parts = {
        count(len(setup.regions), "region"): setup.regions,
        "objects": setup.objects,
        f"only {only}": classes,
        f"sensitivity {setup.sensitivity:g}": setup.sensitivity != default.sensitivity,
        f"settles in {setup.settle:g} s": setup.settle != default.settle,
        "clock": setup.clock,
        "no reuse": not setup.reuse,
    }
    return "; ".join(words for words, applies in parts.items() if applies) or "-"


@cameras.command("set")
@using(options.client_options)
def set_camera(
    kafka: KafkaConfig,
    camera: Annotated[str, typer.Argument(help="The camera's name.")],
    only: Annotated[
        str | None, typer.Option(help="The only classes that it may answer.", metavar="A,B,C")
    ] = None,
    region: Annotated[
        list[str] | None,
        typer.Option(
            help="A part to classify by itself: left, top, right and bottom as fractions, then "
            "perhaps its own classes. For example door=0.6,0,1,0.8:open,closed. Repeatable.",
            metavar="NAME=BOX",
        ),
    ] = None,
    regions: Annotated[
        Path | None,
        typer.Option(
            help="Regions from JSON, or from CSV with the columns name, left, top, right, bottom "
            "and perhaps classes.",
            metavar="FILE",
        ),
    ] = None,
    pixels: Annotated[
        str | None,
        typer.Option(help="The boxes are in pixels of a picture of this size.", metavar="WxH"),
    ] = None,
    objects: Annotated[
        bool, typer.Option(help="Find the things that differ from its background, and follow them.")
    ] = False,
    reuse: Annotated[
        bool, typer.Option(help="Skip the encoder while its scene is unchanged.")
    ] = True,
    clock: Annotated[
        str | None,
        typer.Option(help="Where it prints the time, which is no change of scene.", metavar="BOX"),
    ] = None,
    sensitivity: Annotated[
        float,
        typer.Option(min=0.25, max=4, help="Above 1, smaller anomalies make a frame unknown."),
    ] = 1.0,
    settle: Annotated[
        float,
        typer.Option(
            min=0, max=3600, help="How long a new label must hold for an event.", metavar="SECONDS"
        ),
    ] = 1.0,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Set a camera up, replacing all that was set for it before."""
    from egzsl_daemon.cli.regions import read_clock, read_regions

    options.refuse_address_as_name(camera)
    send(
        kafka,
        timeout,
        op="camera",
        camera=camera,
        classes=split_classes(only or "") or None,
        regions=read_regions(region or (), regions, pixels),
        objects=objects,
        reuse=reuse,
        clock=None if clock is None else read_clock(clock, pixels),
        sensitivity=sensitivity,
        settle=settle,
    )
