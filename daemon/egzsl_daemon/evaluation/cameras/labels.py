"""A camera set's labels.csv, as people and spreadsheets save it."""

import math
from dataclasses import dataclass
from pathlib import Path

from egzsl_daemon.errors import UserError
from egzsl_daemon.media.tables import read_rows
from egzsl_daemon.text import class_name

_COLUMNS = ("file", "camera", "seconds", "label")


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    camera: str
    seconds: float
    label: str


def read_labels(path: Path) -> list[LabelledFile]:
    """In time order, since a spreadsheet may have sorted them by another column."""
    delimiter, rows = read_rows(path, _COLUMNS)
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
