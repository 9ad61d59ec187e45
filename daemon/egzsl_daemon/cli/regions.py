"""A camera's regions, from options and from a file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from egzsl_daemon import limits
from egzsl_daemon.cli.files import split_classes
from egzsl_daemon.errors import UserError
from egzsl_daemon.media.tables import read_rows
from egzsl_daemon.messages.commands import Box, Region
from egzsl_daemon.text import bounded, read_text

_SIDES = ("left", "top", "right", "bottom")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?\s*%?", re.I)

Size = tuple[int, int]


class _Given(NamedTuple):
    where: str
    name: str
    box: Sequence[float]
    classes: Sequence[str] | None


class _JsonRegion(msgspec.Struct, forbid_unknown_fields=True):
    box: tuple[float, float, float, float]
    classes: tuple[str, ...] | None = None


def read_regions(options: Sequence[str], file: Path | None, size: str | None) -> dict[str, Region]:
    """With a `size`, such as 1920x1080, the boxes are in pixels of a picture of that size."""
    pixels = None if size is None else _size(size)
    listed = [*(_from_file(file, pixels) if file else ()), *map(_from_option, options)]
    if len(listed) > limits.REGIONS:
        raise UserError(f"{len(listed):,} regions are given; a camera may have {limits.REGIONS}")
    return _checked(listed, pixels)


def read_clock(text: str, size: str | None) -> Box:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError as error:
        raise UserError(f"--clock takes LEFT,TOP,RIGHT,BOTTOM, not {text!r}") from error
    given = _Given("--clock", "clock", (left, top, right, bottom), None)
    return _checked([given], None if size is None else _size(size))["clock"].box


def _checked(listed: list[_Given], pixels: Size | None) -> dict[str, Region]:
    regions: dict[str, Region] = {}
    for given in listed:
        try:
            if not bounded(given.name, "region's name"):
                raise UserError("the region has no name")
            if given.name in regions:
                raise UserError(f"there is a region named {given.name!r} already")
            regions[given.name] = _region(given, pixels)
        except (UserError, msgspec.ValidationError) as error:
            raise UserError(f"{given.where}: {error}") from error
    return regions


def _region(given: _Given, pixels: Size | None) -> Region:
    box, shown = given.box, ",".join(f"{side:g}" for side in given.box)
    if pixels is not None:
        box = [round(side / whole, 6) for side, whole in zip(box, 2 * pixels, strict=True)]
        if not all(0 <= side <= 1 for side in box):
            raise UserError(f"the box {shown} does not lie within {pixels[0]}x{pixels[1]} pixels")
        if max(given.box) <= 1:
            raise UserError(f"the box {shown} is in fractions already; leave --pixels out")
    elif not all(0 <= side <= 1 for side in box):
        raise UserError(
            f"the box {shown} is not in fractions from 0 to 1; "
            "if it is in pixels, give the picture's size, such as --pixels 1920x1080"
        )
    fields: dict[str, Any] = {"box": box, "classes": given.classes or None}
    return msgspec.convert(fields, Region)


def _size(text: str) -> Size:
    if not (found := re.fullmatch(r"([1-9]\d{0,4})\s*[x*\xd7]\s*([1-9]\d{0,4})", text, re.I)):
        raise UserError(f"--pixels takes the picture's size, such as 1920x1080, not {text!r}")
    return int(found[1]), int(found[2])


def _from_option(text: str) -> _Given:
    name, _, rest = text.partition("=")
    box, _, names = rest.partition(":")
    try:
        left, top, right, bottom = map(float, box.split(","))
    except ValueError as error:
        raise UserError(f"--region takes NAME=LEFT,TOP,RIGHT,BOTTOM, not {text!r}") from error
    sides = left, top, right, bottom
    return _Given(f"--region {name.strip()}", name.strip(), sides, split_classes(names))


def _from_file(path: Path, pixels: Size | None) -> list[_Given]:
    listed = list(_from_json(path) if path.suffix.lower() == ".json" else _from_csv(path, pixels))
    if not listed:
        raise UserError(f"{path} lists no regions")
    return listed


def _from_json(path: Path) -> Iterator[_Given]:
    try:
        regions = msgspec.json.decode(read_text(path), type=dict[str, _JsonRegion])
    except (msgspec.DecodeError, RecursionError) as error:
        example = '{"door": {"box": [0.6, 0, 1, 0.8]}}'
        raise UserError(f"{path} is not shaped like {example}: {error}") from error
    for name, region in regions.items():
        yield _Given(f"{path}, region {name[:80]!r}", name.strip(), region.box, region.classes)


def _from_csv(path: Path, pixels: Size | None) -> Iterator[_Given]:
    for line, row in read_rows(path, ("name", *_SIDES), optional=("classes",))[1]:
        where = f"{path}, line {line}"
        try:
            box = [_number(side, row[side], pixels is not None) for side in _SIDES]
            classes = split_classes(row.get("classes", ""))
        except UserError as error:
            raise UserError(f"{where}: {error}") from error
        yield _Given(where, " ".join(row["name"].split()), box, classes)


def _number(side: str, cell: str, in_pixels: bool) -> float:
    """A fraction has no thousands, so a comma in one is a decimal comma."""
    if not _NUMBER.fullmatch(cell):
        raise UserError(f"{side} must be a number, not {cell!r}")
    if in_pixels and re.fullmatch(r"[1-9]\d?[.,]\d{3}|.*%", cell):
        raise UserError(f"{side} is {cell!r}; write pixels as a plain number, such as 1200")
    number = float(cell.rstrip("%").replace(",", "."))
    return round(number / 100, 9) if cell.endswith("%") else number
