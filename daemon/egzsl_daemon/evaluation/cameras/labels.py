"""A camera set's labels.csv, as people and spreadsheets save it."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from egzsl_daemon.errors import UserError
from egzsl_daemon.text import class_key, class_name, read_text

_COLUMNS = ("file", "camera", "seconds", "label")

_Row = tuple[int, dict[str, str]]
"""A line's number, and its cells by column."""


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    camera: str
    seconds: float
    label: str


def read_labels(path: Path) -> list[LabelledFile]:
    """In time order, since a spreadsheet may have sorted them by another column."""
    delimiter, rows = _table(path)
    decimal_comma = delimiter == ";" and any("," in row["seconds"] for _, row in rows)
    folder, files, lines = path.parent, [], dict[Path, int]()
    for line, row in rows:
        try:
            if empty := [column for column, cell in row.items() if not cell]:
                raise UserError(f"the {empty[0]} cell is empty; fill it in, or delete the row")
            picture = _picture(folder, row["file"])
            if lines.setdefault(picture, line) != line:
                raise UserError(f"{row['file']!r} is on line {lines[picture]} too; list it once")
            seconds = _seconds(row["seconds"], decimal_comma)
            files.append(LabelledFile(picture, row["camera"], seconds, class_name(row["label"])))
        except UserError as error:
            raise UserError(f"{path}, line {line}: {error}") from error
    if not files:
        raise UserError(f"{path} lists no frames")
    return sorted(files, key=lambda file: file.seconds)


def _table(path: Path) -> tuple[str, list[_Row]]:
    """The delimiter is that with which some line is the header. Titles above it are passed over."""
    text = read_text(path)
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    for delimiter in ",;\t":
        lines = _lines(path, text, delimiter)
        for _, cells in lines:
            if set(header := list(map(class_key, cells))) >= set(_COLUMNS):
                return delimiter, list(_rows(path, header, lines))
    raise UserError(f"{path} needs a header line with all of the columns {','.join(_COLUMNS)}")


def _lines(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}") from error


def _rows(path: Path, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> Iterator[_Row]:
    if twice := [column for column in _COLUMNS if header.count(column) > 1]:
        raise UserError(f"{path} has more than one column named {twice[0]!r}")
    places = {column: header.index(column) for column in _COLUMNS}
    width = max(place for place, name in enumerate(header, 1) if name)
    for line, cells in lines:
        if any(cells[width:]):
            raise UserError(
                f"{path}, line {line}: it has more cells than the header; "
                "put a value with a comma or a semicolon in double quotes"
            )
        cells += [""] * (width - len(cells))
        row = {column: cells[place] for column, place in places.items()}
        # An open quote would swallow the rows below it.
        if any("\n" in cell for cell in row.values()):
            raise UserError(f"{path}, line {line}: a cell spans lines; pair up its double quotes")
        if any(row.values()):
            yield line, row


def _picture(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / name.replace("\\", "/")):
        try:
            if path.is_file():
                return path
        except OSError as error:
            raise UserError(f"cannot read {name!r}: {error.strerror}") from error
    raise UserError(f"there is no file {name!r} in {folder}")


def _seconds(cell: str, decimal_comma: bool) -> float:
    try:
        seconds = float(cell.translate(str.maketrans(",.", ".,")) if decimal_comma else cell)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        example = "3600,5" if decimal_comma else "3600.5"
        raise UserError(f"seconds must be a plain number, such as {example}, not {cell!r}")
    return seconds
