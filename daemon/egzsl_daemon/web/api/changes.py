"""Changes. Each is one record on the labels topic, and is answered with its position there."""

from typing import Annotated

import msgspec

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.lessons.entries import Position
from egzsl_daemon.lessons.shots import kept_picture
from egzsl_daemon.messages.commands import Name, Strict
from egzsl_daemon.messages.labels import parse_command
from egzsl_daemon.messages.payload import decode_json
from egzsl_daemon.pictures.decode import open_picture
from egzsl_daemon.text import class_name
from egzsl_daemon.web.api.context import Call, Console
from egzsl_daemon.web.scribe import Outcome, outcome_of


class _Class(Strict, frozen=True):
    label: Name
    description: Annotated[str, msgspec.Meta(max_length=limits.DESCRIPTION_LENGTH)] | None = None
    background: bool | None = None


_class = msgspec.json.Decoder(_Class)
_ids = msgspec.json.Decoder(list[str])
_positions: msgspec.json.Decoder[list[Position]] = msgspec.json.Decoder(
    Annotated[list[Position], msgspec.Meta(min_length=1)]
)


def teach_photo(console: Console, call: Call) -> Position:
    label = class_name(call.query("label", str))
    open_picture(call.body, 1)  # so that the reason for a refusal is not left in a dead letter
    return console.scribe.write(call.body, label=label)


def teach_frame(console: Console, call: Call) -> Position:
    label, view = class_name(call.query("label", str)), console.sighting(call.query("frame", str))
    if view.picture is None:
        raise BadInputError("this frame came as an embedding, so there is no picture to teach")
    # Cropped here, since the region may have been redrawn since the frame was seen.
    return console.scribe.write(kept_picture(view.picture, view.box), label=label)


def teach_class(console: Console, call: Call) -> Position:
    body = decode_json(call.body, _class)
    class_name(body.label)
    return console.scribe.write(msgspec.to_builtins(body))


def command(console: Console, call: Call) -> Position:
    return console.scribe.write(parse_command(call.body))


def outcome(console: Console, call: Call) -> Outcome:
    return outcome_of(decode_json(call.body, _positions), console.lesson, console.daemon.journal)


def dismiss(console: Console, call: Call) -> None:
    """Take frames out of this replica's review queue. The model is not affected."""
    found = map(console.lookout.find, decode_json(call.body, _ids))
    console.lookout.review.dismiss([each for each in found if each])
