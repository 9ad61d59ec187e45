"""`classes`, `checkpoints` and `evolution`. Changes go through the labels topic."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.groups import lists, send
from egzsl_daemon.cli.options import using
from egzsl_daemon.cli.terminal import local_time, percent, print_json, print_table, say
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import count

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.kafka.config import KafkaConfig

classes = typer.Typer(help="List, export, rename and forget classes; correct shots; undo a lesson.")
checkpoints = typer.Typer(help="List checkpoints, and roll evolution back to one.")
evolution = typer.Typer(help="Pause or resume learning from unlabelled frames.")

ClassName = Annotated[str, typer.Argument(help="A class's name.")]
Shot = Annotated[
    str, typer.Argument(help="A shot's id, or its file if it was not cropped to a region.")
]


def _shot_id(kafka: KafkaConfig, shot: str) -> str:
    from egzsl_daemon.clients.lesson_folder import id_of
    from egzsl_daemon.kafka.admin import TopicAdmin
    from egzsl_daemon.media.files import read_to_fit

    if not Path(shot).is_file():
        return shot
    (image,) = read_to_fit(
        [Path(shot)], TopicAdmin(kafka.cluster).largest_value(kafka.topics.labels)
    )
    if isinstance(image, UserError):
        raise image
    return id_of(Path(shot), image)


def list_classes(daemon: StatusClient, json: options.Json = False) -> None:
    """List the classes that a running daemon serves."""
    status = daemon.fetch()
    if json:
        return print_json(status.classes)
    rows = (
        (c.name, c.shots, percent(status.class_accuracy.get(c.name)), "background" * c.background)
        for c in status.classes
    )
    return print_table(("Class", "Shots", "Held-out accuracy", ""), rows)


lists(classes, list_classes)


@classes.command()
@using(options.client_options)
def export(
    kafka: KafkaConfig,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    classes: options.Classes = None,
    classes_file: options.ClassesFile = None,
    json: options.Json = False,
) -> None:
    """Write all that was taught as class folders, which `teach FOLDER` reads back.

    Give it the daemon's --classes to take those along too.
    """
    from egzsl_daemon.clients.lesson_export import export_lessons

    lesson = export_lessons(kafka, folder, options.given_classes(classes, classes_file))
    sizes = len(lesson.classes), len(lesson.shots), len(lesson.cameras)
    if json:
        return print_json(dict(zip(("classes", "shots", "setups"), sizes, strict=True)))
    names, shots, setups = map(count, sizes, ("class", "shot", "camera set-up"), strict=True)
    return say(f"Wrote {names}, {shots} and {setups} to {folder}.")


@classes.command()
@using(options.client_options)
def rename(
    kafka: KafkaConfig,
    name: ClassName,
    to: Annotated[str, typer.Argument(help="Its new name.")],
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Rename a class. It keeps its shots and its evolution."""
    send(kafka, timeout, op="rename", to=to, **{"class": name})


@classes.command()
@using(options.client_options)
def forget(
    kafka: KafkaConfig, name: ClassName, timeout: options.Timeout = options.DEFAULT_TIMEOUT
) -> None:
    """Forget a class and erase its shots. This cannot be undone."""
    send(kafka, timeout, op="forget", **{"class": name})


@classes.command()
@using(options.client_options)
def remove(
    kafka: KafkaConfig, shot: Shot, timeout: options.Timeout = options.DEFAULT_TIMEOUT
) -> None:
    """Remove and erase one shot."""
    send(kafka, timeout, op="remove", shot=_shot_id(kafka, shot))


@classes.command()
@using(options.client_options)
def relabel(
    kafka: KafkaConfig,
    shot: Shot,
    to: ClassName,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Move one shot to another class."""
    send(kafka, timeout, op="relabel", shot=_shot_id(kafka, shot), to=to)


@classes.command()
@using(options.client_options)
def undo(
    kafka: KafkaConfig,
    session: Annotated[int | None, typer.Argument(help="Its number. Default: the latest.")] = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Undo a whole learning session."""
    send(kafka, timeout, op="undo", session=session)


def list_checkpoints(daemon: StatusClient, json: options.Json = False) -> None:
    """List a running daemon's checkpoints, oldest first."""
    ids = daemon.fetch().checkpoints
    if json:
        return print_json(ids)
    return print_table(("Checkpoint", "Taken"), ((id, local_time(id / 1000)) for id in ids))


lists(checkpoints, list_checkpoints)


@checkpoints.command()
@using(options.client_options)
def rollback(
    kafka: KafkaConfig,
    checkpoint: Annotated[
        str, typer.Argument(help="A checkpoint's id, or 'none' for no evolution.")
    ],
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
) -> None:
    """Return evolution to a checkpoint, on every replica. What was taught stays."""
    if checkpoint != "none" and not (checkpoint.isdecimal() and len(checkpoint) == 13):
        raise UserError(f"{checkpoint!r} is not 'none' or an id that `checkpoints list` shows")
    send(
        kafka, timeout, op="rollback", checkpoint=None if checkpoint == "none" else int(checkpoint)
    )


@evolution.command()
@using(options.client_options)
def pause(kafka: KafkaConfig, timeout: options.Timeout = options.DEFAULT_TIMEOUT) -> None:
    """Stop learning from frames. What has been learned stays in use."""
    send(kafka, timeout, op="pause")


@evolution.command()
@using(options.client_options)
def resume(kafka: KafkaConfig, timeout: options.Timeout = options.DEFAULT_TIMEOUT) -> None:
    """Go on learning from frames."""
    send(kafka, timeout, op="resume")
