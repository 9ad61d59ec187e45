"""`classes`, `checkpoints`, `evolution` and `cameras`. Changes go through the labels topic."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.files import split_classes
from egzsl_daemon.cli.options import using
from egzsl_daemon.cli.terminal import count, local_time, percent, print_json, print_table, say, warn
from egzsl_daemon.errors import UserError

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.kafka.config import KafkaConfig

classes = typer.Typer(help="List, rename and forget classes; correct shots; undo a lesson.")
checkpoints = typer.Typer(help="List checkpoints, and roll evolution back to one.")
evolution = typer.Typer(help="Pause or resume learning from unlabelled frames.")
cameras = typer.Typer(help="Give a camera regions, or limit it to some classes.")

ClassName = Annotated[str, typer.Argument(help="A class's name.")]
Shot = Annotated[
    str, typer.Argument(help="A shot's id, or its file if it was not cropped to a region.")
]


def _lists(group: typer.Typer, listing: Callable[..., None]) -> None:
    """Make a listing the group's `list`, and what the group does when given nothing else."""
    group.command("list")(using(options.daemon_options)(listing))

    @group.callback(invoke_without_command=True)
    @using(options.daemon_options)
    def by_default(
        daemon: "StatusClient", context: typer.Context, json: options.Json = False
    ) -> None:
        if context.invoked_subcommand is None:
            listing(daemon, json)


def _send(kafka: "KafkaConfig", timeout: float, **command: Any) -> None:
    import msgspec

    from egzsl_daemon.clients.labels import LabelsClient
    from egzsl_daemon.messages.labels import parse_command

    checked = parse_command(msgspec.json.encode(command))
    client, is_rollback = LabelsClient(kafka), command["op"] == "rollback"
    client.send(checked)
    outcome = client.wait(timeout, reasons=("rollback", "refusal") if is_rollback else None)
    client.close()
    if outcome.refused:
        raise UserError(outcome.refused[0])
    event = outcome.event
    serving = f"Done. Now served: {count(event.classes, 'class')} and {count(event.shots, 'shot')}."
    say(event.detail if event.reason == "rollback" else serving)
    if event.reason == "lesson" and event.detail:
        warn(f"Note: {event.detail}.")


def _shot_id(kafka: "KafkaConfig", shot: str) -> str:
    from egzsl_daemon.kafka.admin import TopicAdmin
    from egzsl_daemon.media.files import read_to_fit
    from egzsl_daemon.messages.labels import shot_id

    if not Path(shot).is_file():
        return shot
    (image,) = read_to_fit(
        [Path(shot)], TopicAdmin(kafka.cluster).largest_value(kafka.topics.labels)
    )
    if isinstance(image, UserError):
        raise image
    return shot_id(image)


def list_classes(daemon: "StatusClient", json: options.Json = False) -> None:
    """List the classes that a running daemon serves."""
    status = daemon.fetch()
    if json:
        return print_json(status.classes)
    rows = (
        (c.name, c.shots, percent(status.class_accuracy.get(c.name)), "background" * c.background)
        for c in status.classes
    )
    return print_table(("Class", "Shots", "Held-out accuracy", ""), rows)


_lists(classes, list_classes)


@classes.command()
@using(options.client_options)
def rename(
    kafka: "KafkaConfig",
    name: ClassName,
    to: Annotated[str, typer.Argument(help="Its new name.")],
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Rename a class. It keeps its shots and its evolution."""
    _send(kafka, timeout, op="rename", to=to, **{"class": name})


@classes.command()
@using(options.client_options)
def forget(
    kafka: "KafkaConfig", name: ClassName, timeout: options.Timeout = options.DEFAULT_TIMEOUT
) -> None:
    """Forget a class and erase its shots. This cannot be undone."""
    _send(kafka, timeout, op="forget", **{"class": name})


@classes.command()
@using(options.client_options)
def remove(
    kafka: "KafkaConfig", shot: Shot, timeout: options.Timeout = options.DEFAULT_TIMEOUT
) -> None:
    """Remove and erase one shot."""
    _send(kafka, timeout, op="remove", shot=_shot_id(kafka, shot))


@classes.command()
@using(options.client_options)
def relabel(
    kafka: "KafkaConfig",
    shot: Shot,
    to: ClassName,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Move one shot to another class."""
    _send(kafka, timeout, op="relabel", shot=_shot_id(kafka, shot), to=to)


@classes.command()
@using(options.client_options)
def undo(
    kafka: "KafkaConfig",
    session: Annotated[int | None, typer.Argument(help="Its number. Default: the latest.")] = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Undo a whole learning session."""
    _send(kafka, timeout, op="undo", session=session)


def list_checkpoints(daemon: "StatusClient", json: options.Json = False) -> None:
    """List a running daemon's checkpoints, oldest first."""
    ids = daemon.fetch().checkpoints
    if json:
        return print_json(ids)
    return print_table(("Checkpoint", "Taken"), ((id, local_time(id / 1000)) for id in ids))


_lists(checkpoints, list_checkpoints)


@checkpoints.command()
@using(options.client_options)
def rollback(
    kafka: "KafkaConfig",
    checkpoint: Annotated[
        str, typer.Argument(help="A checkpoint's id, or 'none' for no evolution.")
    ],
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Return evolution to a checkpoint, on every replica. What was taught stays."""
    if checkpoint != "none" and not (checkpoint.isdecimal() and len(checkpoint) == 13):
        raise UserError(f"{checkpoint!r} is not 'none' or an id that `checkpoints list` shows")
    _send(
        kafka, timeout, op="rollback", checkpoint=None if checkpoint == "none" else int(checkpoint)
    )


@evolution.command()
@using(options.client_options)
def pause(kafka: "KafkaConfig", timeout: options.Timeout = options.DEFAULT_TIMEOUT) -> None:
    """Stop learning from frames. What has been learned stays in use."""
    _send(kafka, timeout, op="pause")


@evolution.command()
@using(options.client_options)
def resume(kafka: "KafkaConfig", timeout: options.Timeout = options.DEFAULT_TIMEOUT) -> None:
    """Go on learning from frames."""
    _send(kafka, timeout, op="resume")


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
    reuse: Annotated[
        bool, typer.Option(help="Skip the encoder while its scene is unchanged.")
    ] = True,
    sensitivity: Annotated[
        float,
        typer.Option(min=0.25, max=4, help="Above 1, smaller anomalies make a frame unknown."),
    ] = 1.0,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Set a camera up, replacing all that was set for it before."""
    options.refuse_address_as_name(camera)
    regions = dict(map(_parse_region, region or ()))
    setup = {"classes": split_classes(only or "") or None, "regions": regions, "reuse": reuse}
    _send(kafka, timeout, op="camera", camera=camera, sensitivity=sensitivity, **setup)


def _parse_region(text: str) -> tuple[str, dict[str, Any]]:
    name, _, rest = text.partition("=")
    box, _, names = rest.partition(":")
    try:
        left, top, right, bottom = map(float, box.split(","))
    except ValueError as error:
        raise UserError(f"--region takes NAME=LEFT,TOP,RIGHT,BOTTOM, not {text!r}") from error
    return name.strip(), {
        "box": (left, top, right, bottom),
        "classes": split_classes(names) or None,
    }
