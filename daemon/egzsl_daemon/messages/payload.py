"""What frames and labels have in common: headers, and an image or an embedding as the payload."""

import base64
import codecs
import math
import re
import struct
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from confluent_kafka import Message

from egzsl_daemon import limits
from egzsl_daemon.arrays import Floats
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.text import bounded

_NOT_NUMBERS = (b"NaN", b"Infinity")


class Space(NamedTuple):
    """The embeddings that a daemon works in."""

    model: str
    dimension: int


class Payload(msgspec.Struct, kw_only=True, gc=False):
    image: str | None = None
    embedding: tuple[float, ...] | None = None
    model: str | None = None

    def content(self, space: Space) -> bytes | Floats | None:
        """An image file's bytes or a unit-length embedding."""
        if self.embedding is None:
            return None if self.image is None else _decode_base64(self.image)
        if self.image is not None:
            raise BadInputError('send "image" or "embedding", not both')
        if self.model != space.model:
            sent = "no model" if self.model is None else repr(self.model[: limits.NAME_LENGTH])
            raise BadInputError(
                f'the embedding names {sent}; this daemon needs "model": "{space.model}"'
            )
        return _unit_vector(self.embedding, space.dimension)


def value_of(message: Message) -> bytes:
    value: bytes | None = message.value()
    if not value:
        raise BadInputError("the message is empty; send an image file's bytes or a JSON object")
    if len(value) > limits.MESSAGE_BYTES:
        raise BadInputError(
            f"the message has {len(value):,} bytes; the limit is {limits.MESSAGE_BYTES:,}"
        )
    return value


def is_json(value: bytes) -> bool:
    return value[:256].removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"{", b"[")


def decode_json[Body](value: bytes, decoder: msgspec.json.Decoder[Body]) -> Body:
    # A number costs two bytes on the wire and thirty-two in memory, so count before parsing.
    if len(value) > 2 * limits.JSON_VALUES and value.count(b",") > limits.JSON_VALUES:
        raise BadInputError(f"the JSON holds more than {limits.JSON_VALUES:,} values")
    value = value.removeprefix(codecs.BOM_UTF8)
    try:
        return decoder.decode(value)
    except RecursionError as error:
        raise BadInputError("the JSON is nested too deeply") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = "; NaN and Infinity are not JSON" if _stopped_at_nan(value, str(error)) else ""
        raise BadInputError(f"bad JSON: {str(error)[:200]}{hint}") from error


def _stopped_at_nan(value: bytes, error: str) -> bool:
    """Base64 often holds those letters too, so only the place of the error counts."""
    place = re.fullmatch(r"JSON is malformed: .* \(byte (\d+)\)", error)
    return place is not None and value.startswith(_NOT_NUMBERS, int(place[1]))


def headers_of(message: Message) -> dict[str, Any]:
    try:
        return dict(message.headers() or ())
    except (UnicodeDecodeError, SystemError) as error:  # the binding wraps the one in the other
        message.set_headers([])  # it keeps a half-built list, which would crash the next reader
        raise BadInputError("a header's name is not UTF-8") from error


def header_text(headers: dict[str, Any], name: str) -> str | None:
    try:
        return bounded(headers[name].decode(), f"{name} header") if headers.get(name) else None
    except UnicodeDecodeError as error:
        raise BadInputError(f"the {name} header is not UTF-8") from error


def _decode_base64(image: str) -> bytes:
    encoded = image.partition(",")[2] if image.startswith("data:") else image
    try:
        # Line breaks, the URL-safe alphabet and missing padding are all ordinary base64.
        compact = "".join(encoded.split()).rstrip("=")
        return base64.b64decode(compact + "=" * (-len(compact) % 4), b"-_", validate=True)
    except ValueError as error:
        raise BadInputError(
            '"image" is not base64; send the file\'s content, not its path or address'
        ) from error


def _unit_vector(values: tuple[float, ...], dimension: int) -> Floats:
    if len(values) != dimension:
        raise BadInputError(f"the embedding has {len(values)} numbers, not {dimension}")
    length = math.hypot(*values)
    if not 1e-20 < length < 1e20:
        raise BadInputError(f"the embedding's length is {length:g}, so it has no usable direction")
    # struct packs a tuple several times faster than numpy converts one.
    return np.frombuffer(_packer(dimension).pack(*values), np.float32) / np.float32(length)


@cache
def _packer(dimension: int) -> struct.Struct:
    return struct.Struct(f"{dimension}f")
