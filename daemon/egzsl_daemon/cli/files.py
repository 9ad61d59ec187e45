"""The text files that users hand to commands: settings and class lists."""

import csv
import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from egzsl_daemon.errors import UserError
from egzsl_daemon.text import class_key, class_name, read_text

Setting = str | int | float | bool

TABLES = ("cameras", "receivers", "alerts")
"""The parts of the config file that are no options. Each holds named entries."""

# A comment, a pasted code fence, or Excel's note of its separator.
_NOT_A_CLASS = re.compile(r"\s*(#(\s|$)|```|sep=.$)")


def read_config(path: Path, known: Collection[str]) -> dict[str, Setting]:
    """The file's settings by option name, such as state-dir."""
    settings: dict[str, Setting] = {}
    for key, value in _read_toml(path).items():
        if key in TABLES:
            continue
        name = _option_name(key)
        if name not in known:
            close = difflib.get_close_matches(name, [*known, *TABLES], 1)
            guess = f"; did you mean {close[0]}?" if close else ""
            raise UserError(f"{path}: there is no setting named {key!r}{guess}")
        if isinstance(value, list) and name in ("classes", "brokers"):
            quoted = [str(item).replace('"', '""') for item in value]
            value = ",".join(f'"{item}"' if name == "classes" else item for item in quoted)
        if not isinstance(value, Setting):
            raise UserError(f"{path}: {key} takes one plain value, not a {type(value).__name__}")
        settings[name] = value.strip() if isinstance(value, str) else value
    return settings


def read_table[Entry](path: Path | None, table: str, shape: type[Entry]) -> dict[str, Entry]:
    """The entries such as [cameras.gate], by name. `shape` is a struct with kebab-case keys."""
    found = _read_toml(path).get(table, {}) if path else {}
    if not isinstance(found, dict) or not all(isinstance(each, dict) for each in found.values()):
        raise UserError(f"{path}: give each of the {table} a table of its own, [{table}.NAME]")
    entries = {}
    for name, entry in found.items():
        try:
            entries[name] = msgspec.convert({_option_name(k): v for k, v in entry.items()}, shape)
        except msgspec.ValidationError as error:
            raise UserError(f"{path}, [{table}.{name}]: {error}") from error
    return entries


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error


def _option_name(key: str) -> str:
    return key.strip().lower().replace("_", "-")


def split_classes(names: str) -> tuple[str, ...]:
    """From a,b,c. A name with a comma goes in double quotes."""
    return tuple(class_name(cell) for line in names.splitlines() for cell in _cells(line))


def read_classes(path: Path) -> tuple[str, ...]:
    """One class a line. A line that starts with '# ' is a comment."""
    names = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        try:
            if "\0" in line:
                raise UserError("this is not UTF-8 text; save it as UTF-8")
            cells = [] if _NOT_A_CLASS.match(line) else _cells(line)
            separated = '"' not in line and any(mark in "".join(cells) for mark in "\t;")
            if len(cells) > 1 or separated:
                raise UserError(
                    f"{line.strip()[:80]!r} could be several classes; put one on each line, "
                    "and a name with a comma or a semicolon in double quotes"
                )
            names += [class_name(cell) for cell in cells]
        except UserError as error:
            raise UserError(f"{path}, line {number}: {error}") from error
    if not names:
        raise UserError(f"{path} names no classes; put one on each line")
    return tuple(names)


def _cells(line: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip()], skipinitialspace=True, strict=True), [])
    except csv.Error as error:
        raise UserError(f"the double quotes in {line[:80]!r} do not pair up") from error
    # Spreadsheets pad a row with their separator, which is a semicolon in much of the world.
    return [name for cell in cells if class_key(name := cell.strip().strip(";"))]
