"""`egzsl-daemon cameras`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.files import split_classes
from egzsl_daemon.cli.groups import send
from egzsl_daemon.cli.options import using

if TYPE_CHECKING:
    from egzsl_daemon.kafka.config import KafkaConfig

cameras = typer.Typer(help="Give a camera regions, limit its classes, or have it find objects.")


@cameras.command("set")
@using(options.client_options)
def set_camera(
    kafka: "KafkaConfig",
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
    from egzsl_daemon.cli.regions import read_regions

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
        sensitivity=sensitivity,
        settle=settle,
    )
