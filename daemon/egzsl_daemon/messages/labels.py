"""A message on the labels topic: a shot, a class by name, or a command."""

import difflib
import hashlib
import math
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np
from confluent_kafka import Message

from egzsl_daemon import limits
from egzsl_daemon.arrays import Floats
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.messages.commands import Box, Command, Count, Name
from egzsl_daemon.messages.payload import (
    Payload,
    Space,
    decode_json,
    header_text,
    headers_of,
    is_json,
    value_of,
)
from egzsl_daemon.messages.record import Record
from egzsl_daemon.text import bounded, class_name

COMMAND_BYTES = 500_000  # so that its copy on the state topic fits Kafka's default limit
SHOT_HEADER = "egzsl-shot"
SHOT_ID = "[0-9a-f]{16}"
_WHERE_A_SHOT_GOES = 'a shot goes in "image" or "embedding"'


@dataclass(frozen=True)
class Label:
    name: str
    content: bytes | Floats | None
    """An image file's bytes, a unit-length embedding, or None for a class by name."""
    description: str | None = None
    background: bool | None = None
    camera: str | None = None
    region: str | None = None
    lesson: str | None = None
    model: str | None = None
    """The encoder that made an embedding."""
    cropped: str | None = None
    """The region that the sender has already cropped the shot to."""
    answered: str | None = None
    """For a spot check: the class that the daemon had answered."""
    taken: int | None = None
    """When the camera took the shot, in milliseconds."""
    shot: str | None = None
    """The id that an exported shot had. Its content was reduced, and would give another."""


class _Body(Payload):
    op: str | None = None
    label: str | int | None = None
    description: str | None = None
    background: bool | None = None
    camera: Name | None = None
    region: Name | None = None
    lesson: Name | int | None = None
    cropped: Name | None = None
    answered: Name | None = None
    taken: Count | None = None


_body_decoder = msgspec.json.Decoder(_Body)
_fields_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
_command_decoder: msgspec.json.Decoder[Command] = msgspec.json.Decoder(Command)


def parse_label(message: Message) -> Label | Command:
    """What it says does not depend on the reader's model."""
    value, headers = value_of(message), headers_of(message)
    in_json = is_json(value)
    body = decode_json(value, _body_decoder) if in_json else _Body()
    if body.op is not None:
        if len(value) > COMMAND_BYTES:
            raise BadInputError(f"a command may have {COMMAND_BYTES:,} bytes at most")
        return parse_command(value)
    name = header_text(headers, "label") if body.label is None else str(body.label)
    if name is None:
        raise BadInputError('it names no class: add a "label" header or JSON field, or an "op"')
    if body.embedding is not None and not body.model:
        raise BadInputError('the embedding names no model; add "model"')
    space = Space(bounded(body.model or "", "model's name"), len(body.embedding or ()))
    content = body.content(space) if in_json else value
    shot = _shot(header_text(headers, SHOT_HEADER))
    if shot and body.embedding and math.isclose(math.hypot(*body.embedding), 1, rel_tol=1e-6):
        content = np.array(body.embedding, np.float32)  # scaled again, its last bits would change
    label = Label(
        class_name(name),
        content,
        body.description and bounded(body.description, "description", limits.DESCRIPTION_LENGTH),
        body.background,
        body.camera or header_text(headers, "camera"),
        body.region or header_text(headers, "region"),
        header_text(headers, "lesson") if body.lesson is None else str(body.lesson),
        None if body.embedding is None else body.model,
        body.cropped or header_text(headers, "cropped"),
        body.answered or header_text(headers, "answered"),
        _taken(header_text(headers, "taken")) if body.taken is None else body.taken,
        shot,
    )
    if in_json:
        _check_fields(decode_json(value, _fields_decoder), label)
    return label


def _taken(header: str | None) -> int | None:
    if header is not None and not (re.fullmatch(r"[0-9]{1,19}", header) and int(header) < 2**63):
        raise BadInputError("the taken header is not a time in milliseconds since 1970")
    return None if header is None else int(header)


def _shot(header: str | None) -> str | None:
    if header is not None and not re.fullmatch(SHOT_ID, header):
        raise BadInputError(f"the {SHOT_HEADER} header is not a shot's id")
    return header


def _check_fields(fields: Iterable[str], label: Label) -> None:
    """A sender's own fields may ride along with a shot. Without one, any could be the shot."""
    known = _Body.__struct_fields__
    for field in (field[:50] for field in fields if field not in known):
        guesses = difflib.get_close_matches(field.lower(), known, 1, 0.85)
        if guesses or label.content is None:
            advice = f"did you mean {guesses[0]!r}?" if guesses else _WHERE_A_SHOT_GOES
            raise BadInputError(f"a label has no field {field!r}; {advice}")
    if label.content is None and label.region is not None:
        raise BadInputError(f"it names a region and holds no shot; {_WHERE_A_SHOT_GOES}")


def parse_command(value: bytes) -> Command:
    return decode_json(value, _command_decoder)


def shot_id(content: bytes | Floats, box: Box | None = None) -> str:
    """Comes from the content, so a shot that is sent twice counts once."""
    digest = hashlib.sha256(content if isinstance(content, bytes) else content.tobytes())
    if box is not None:
        digest.update(msgspec.json.encode(box))
    return digest.hexdigest()[:16]


def label_record(
    topic: str, value: bytes | Command | dict[str, object], **headers: str | None
) -> Record:
    """A record for the labels topic, from an image file's bytes, a command or a JSON object."""
    return Record(
        topic,
        # A topic that someone else made may be compacted, or have many partitions. A unique key
        # and a single partition keep our records whole and in order there too.
        key=uuid.uuid4().hex.encode(),
        partition=0,
        value=value if isinstance(value, bytes) else msgspec.json.encode(value),
        headers=[(name, text) for name, text in headers.items() if text is not None],
    )
