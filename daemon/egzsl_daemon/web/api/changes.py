"""Changes. Each is one record on the labels topic, and is answered with its position there.

The log accepts a class or a checkpoint that it does not know. A page names only what it has
shown, so there it means that the page is out of date, and the change is refused here.
"""

from collections.abc import Iterable
from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.media.decode import open_picture
from egzsl_daemon.messages.commands import (
    Box,
    Name,
    Patch,
    Relabel,
    Rollback,
    SetupParts,
    Strict,
    Undo,
)
from egzsl_daemon.messages.labels import parse_command
from egzsl_daemon.messages.payload import decode_json
from egzsl_daemon.pipeline.objects import crop_of
from egzsl_daemon.pipeline.views import OBJECTS_SIDE
from egzsl_daemon.text import bounded, class_key, class_name
from egzsl_daemon.training.entries import Position
from egzsl_daemon.training.shots import kept_picture
from egzsl_daemon.web.api.context import Call, Console
from egzsl_daemon.web.api.history import past_frame
from egzsl_daemon.web.label_producer import Outcome, outcome_of

CONFLICT = 409


class _Description(Strict, frozen=True):
    label: Name
    description: Annotated[str, msgspec.Meta(max_length=limits.DESCRIPTION_LENGTH)] | None = None
    background: bool | None = None


class _Part(Strict, frozen=True):
    """Of a past frame, as it was shown."""

    box: Box | None = None
    region: Annotated[str, msgspec.Meta(max_length=limits.NAME_LENGTH)] = ""
    object: bool = False


class _Sent(Strict, frozen=True):
    positions: Annotated[list[Position], msgspec.Meta(min_length=1)]
    lesson: Name | None = None


_description = msgspec.json.Decoder(_Description)
_part = msgspec.json.Decoder(_Part)
_sent = msgspec.json.Decoder(_Sent)
_ids = msgspec.json.Decoder(list[str])


def teach_photo(console: Console, call: Call) -> Position:
    label = _label(console, call)
    try:
        open_picture(call.body, 1)  # so that the reason for a refusal is not left in a dead letter
    except BadInputError as error:
        raise BadInputError(_for_a_person(str(error))) from error
    return console.label_producer.write(call.body, label=label, lesson=_lesson(call))


def teach_frame(console: Console, call: Call) -> Position:
    label, view = _label(console, call), console.sample(call.query("frame", str))
    if view.picture is None:
        raise BadInputError("this frame came as an embedding, so there is no picture to teach")
    # Cropped here, since the region may have been redrawn since the frame was seen.
    picture = kept_picture(view.picture, view.box)
    source = {} if view.object else _source(view.camera, view.region, view.timestamp)
    return console.label_producer.write(
        picture, label=label, lesson=_lesson(call), answered=console.answered(view), **source
    )


def teach_past(console: Console, call: Call) -> Position:
    label, part = _label(console, call), decode_json(call.body, _part)
    frame, picture = past_frame(console, call)
    source = {} if part.object else _source(frame.camera, part.region, frame.timestamp)
    box = part.box
    if box and part.object:
        box = crop_of(box, open_picture(picture, OBJECTS_SIDE).size)
    shot = kept_picture(picture, box)
    return console.label_producer.write(shot, label=label, lesson=_lesson(call), **source)


def teach_name(console: Console, call: Call) -> Position:
    return console.label_producer.write({"label": _label(console, call)}, lesson=_lesson(call))


def describe(console: Console, call: Call) -> Position:
    body = decode_json(call.body, _description)
    _require_classes(console, [body.label])
    return console.label_producer.write(msgspec.to_builtins(body))


def command(console: Console, call: Call) -> Position:
    match parsed := parse_command(call.body):
        case Patch():
            _check_patch(console, parsed)
        case Relabel():
            _check_move(console, parsed, call.query("existing", bool, False))
        case Undo():
            _check_undo(console, parsed)
        case Rollback(checkpoint) if checkpoint is not None:
            if checkpoint not in console.daemon.status().checkpoints:
                raise HTTPException(CONFLICT, "this replica no longer has that checkpoint")
    return console.label_producer.write(parsed)


def outcome(console: Console, call: Call) -> Outcome:
    sent = decode_json(call.body, _sent)
    return outcome_of(sent.positions, sent.lesson, console.trained)


def dismiss(console: Console, call: Call) -> None:
    """Take frames out of this replica's review queue: for good, or until a lesson is undone."""
    found = map(console.sampler.find, decode_json(call.body, _ids))
    console.sampler.dismiss([each for each in found if each], _lesson(call))


def _label(console: Console, call: Call) -> str:
    label = class_name(call.query("label", str))
    if call.query("existing", bool, False):
        _require_classes(console, [label])
    return label


def _lesson(call: Call) -> str | None:
    return bounded(call.query("lesson", str, ""), "lesson's name") or None


def _source(camera: str, region: str, timestamp: int) -> dict[str, str | None]:
    """An object's shot has none. It would be taken for a view of the camera's whole frame."""
    taken = str(timestamp) if 0 < timestamp < 10**18 else None
    return {"camera": camera or None, "cropped": region or None, "taken": taken}


def _for_a_person(reason: str) -> str:
    """The decoder speaks to the author of a producer, of values and bytes."""
    if reason.startswith("the picture"):
        return reason.partition(";")[0].partition(":")[0]
    return "it is not a picture in a common format, such as JPEG, PNG or HEIC"


def _require_classes(console: Console, names: Iterable[str]) -> None:
    served = {class_key(each.name) for each in console.trained.label_state.classes.values()}
    for name in names:
        if class_key(name) not in served:
            raise HTTPException(
                CONFLICT, f"the class {name!r} has been renamed or forgotten meanwhile"
            )


def _check_patch(console: Console, patch: Patch) -> None:
    # A limit may keep a name that it had, though that is not a class yet.
    _require_classes(console, sorted(_classes_in(patch.set) - _classes_in(patch.expect)))
    views = console.sampler.live.follow(patch.camera)
    if views and views[0].picture is None:
        if any(patch.set.regions.values()):
            raise HTTPException(CONFLICT, "this camera sends embeddings, which have no regions")
        if patch.set.objects is True:
            raise HTTPException(CONFLICT, "this camera sends embeddings, which have no objects")


def _classes_in(parts: SetupParts) -> set[str]:
    holders = [parts, *parts.regions.values()]
    return {name for each in holders if each for name in each.classes or ()}


def _check_move(console: Console, move: Relabel, to_existing: bool) -> None:
    if to_existing:
        _require_classes(console, [move.to])
    label_state = console.trained.label_state
    if placed := label_state.shots.get(move.shot):
        name = label_state.classes[placed.class_id].name
        if class_key(name) == class_key(move.to):
            raise HTTPException(CONFLICT, f"the shot belongs to {name!r} already")


def _check_undo(console: Console, undo: Undo) -> None:
    label_state = console.trained.label_state
    session = label_state.sessions.get(undo.session or 0)
    if undo.lesson is not None:
        session = label_state.session_of_lesson(undo.lesson)
    if session and session.number not in label_state.undoable:
        raise HTTPException(CONFLICT, "nothing of that lesson is left to undo")
