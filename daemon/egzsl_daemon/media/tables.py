"""CSV files, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from egzsl_daemon.errors import UserError
from egzsl_daemon.text import class_key, read_text

Row = tuple[int, dict[str, str]]
"""A line's number, and its cells by column."""
_Lines = Iterator[tuple[int, list[str]]]


def read_rows(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> tuple[str, list[Row]]:
    """The delimiter, which is that with which some line is the header, and the rows below it."""
    text = read_text(path)
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    for delimiter in ",;\t":
        lines = _lines(path, text, delimiter)
        for _, cells in lines:
            if set(header := list(map(class_key, cells))) >= set(columns):
                wanted = [*columns, *(column for column in optional if column in header)]
                return delimiter, list(_rows(path, header, wanted, lines))
    raise UserError(f"{path} needs a header line with all of the columns {','.join(columns)}")


def _lines(path: Path, text: str, delimiter: str) -> _Lines:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}") from error


def _rows(path: Path, header: list[str], columns: list[str], lines: _Lines) -> Iterator[Row]:
    if twice := [column for column in columns if header.count(column) > 1]:
        raise UserError(f"{path} has more than one column named {twice[0]!r}")
    places = {column: header.index(column) for column in columns}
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
