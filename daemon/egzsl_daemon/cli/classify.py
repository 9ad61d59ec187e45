"""`egzsl-daemon classify`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon import limits
from egzsl_daemon.cli import console, options
from egzsl_daemon.cli.options import setting
from egzsl_daemon.cli.terminal import print_json, say, warn
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.text import bounded, count

if TYPE_CHECKING:
    from egzsl_daemon.messages.outputs import Prediction, RegionAnswer


def classify(
    photos: Annotated[list[Path], typer.Argument(help="Pictures, or folders of them.")],
    camera: Annotated[
        str | None,
        typer.Option(help="Answer as for this camera, with its regions.", metavar="NAME"),
    ] = None,
    topic: console.Topic = None,
    group: console.Group = None,
    state_dir: console.StateDir = None,
    http: console.Http = None,
    token: Annotated[
        str | None, setting("token", "Default: the one in the daemon's state folder.", "TOKEN")
    ] = None,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Ask a running daemon what photos show. It learns nothing from them, and raises no event."""
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.media.files import read_to_fit

    options.refuse_address_as_name(camera)
    bounded(camera or "", "camera name")
    files, refused = [file for path in photos for file in _pictures_at(path)], 0
    if token is None:
        try:
            http, token = console.find_daemon(topic, group, state_dir, http)
        except UserError as error:
            raise UserError(f"{error}; from elsewhere, give its --http and --token") from error
    daemon = StatusClient(*options.host_and_port(http or options.DEFAULT_HTTP), token, topic)
    daemon.fetch()  # no photo goes to what is not the daemon of this topic
    for file in files:
        (content,) = read_to_fit([file], limits.MESSAGE_BYTES)
        try:
            if isinstance(content, BadInputError):
                raise content
            prediction = daemon.classify(content, camera)
        except BadInputError as error:
            warn(f"Refused {file}: {error}")
            refused += 1
            continue
        prediction.file = str(file)
        if json:
            print_json(prediction)
        else:
            say(f"{file}: {_in_words(prediction)}")
            for region in prediction.regions or ():
                say(f"  {region.region}: {_in_words(region)}")
    if refused:
        raise UserError(f"{count(refused, 'photo')} could not be used")


def _pictures_at(path: Path) -> list[Path]:
    from egzsl_daemon.media.files import files_under, is_picture

    pictures = list(filter(is_picture, files_under(path))) if path.is_dir() else [path]
    if not pictures:
        raise UserError(f"there are no pictures in {path}")
    return pictures


def _in_words(answer: Prediction | RegionAnswer) -> str:
    if answer.label is not None:
        words = f"{answer.label} ({answer.score:.0%})"
    elif answer.status == "unknown" and answer.top:
        words = f"unknown, nearest to {answer.top[0].label}"
    else:
        words = answer.status
    return words if answer.anomaly is None else f"{words}, anomaly {answer.anomaly:.2f}"
