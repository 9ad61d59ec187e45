"""A message on the frames topic."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec
from confluent_kafka import Message

from egzsl_daemon import limits
from egzsl_daemon.arrays import Floats
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.messages.payload import (
    Payload,
    Space,
    decode_json,
    header_text,
    headers_of,
    is_json,
    value_of,
)
from egzsl_daemon.text import bounded


@dataclass(slots=True)
class Frame:
    content: bytes | Floats
    """An image file's bytes or a unit-length embedding."""
    camera: str | None
    id: str | int | None = None
    file: str | None = None
    """Where `publish` read it. It is passed on to the prediction and never opened."""


class BadFrameError(BadInputError):
    def __init__(self, reason: str, camera: str | None, reported: bool = False) -> None:
        super().__init__(reason)
        self.camera = camera
        """Who sent it, as far as that can be told."""
        self.reported = reported
        """The message is a fault report, and the reason is in its sender's words."""


class _Body(Payload, gc=False):
    camera: str | int | None = None
    id: str | int | None = None


_decoder = msgspec.json.Decoder(_Body)


def parse_frame(message: Message, space: Space) -> Frame:
    headers: dict[str, bytes] = {}
    camera = None
    try:
        headers = headers_of(message)
        if headers.get("fault") and not message.value():
            fault = headers["fault"][: 4 * limits.NAME_LENGTH].decode(errors="replace")
            raise BadFrameError(fault[: limits.NAME_LENGTH], _camera(message, headers), True)
        value = value_of(message)
        if not is_json(value):
            file = (headers.get("file") or b"").decode(errors="replace")[-limits.NAME_LENGTH :]
            return Frame(value, _camera(message, headers), file=file or None)
        body = decode_json(value, _decoder)
        if body.camera not in (None, ""):
            camera = bounded(str(body.camera), "camera name")
        content = body.content(space)
        if content is None:
            raise BadInputError('a JSON frame needs "image" or "embedding"')
        if body.id is not None:
            bounded(str(body.id), "id")
        return Frame(content, camera or _camera(message, headers), body.id)
    except BadFrameError:
        raise
    except BadInputError as error:
        with suppress(BadInputError):
            camera = camera or _camera(message, headers)
        raise BadFrameError(str(error), camera) from error


def _camera(message: Message, headers: dict[str, bytes]) -> str | None:
    if named := header_text(headers, "camera"):
        return named
    key = message.key()
    # Keys are often binary, such as Java's integers, and still tell cameras apart.
    return bounded(key.decode(errors="backslashreplace"), "key") if key else None
