"""Intervals and totals as a table or as CSV."""

import csv
import sys
from collections.abc import Sequence
from datetime import datetime

from rich.cells import cell_len, set_cell_size

from egzsl_daemon.cli.terminal import local_time
from egzsl_daemon.history.queries import Interval, Total
from egzsl_daemon.text import duration, printable

_COMMON = ("camera", "region", "label", "status")
_OF_TOTALS = (*_COMMON, "objects", "count", "seconds")
_OF_INTERVALS = (*_COMMON, "track", "start", "end", "seconds", "ongoing", "score")


def print_rows(found: Sequence[Interval | Total]) -> None:
    """Padded here, since `print_table` takes seconds over a large site's totals."""
    rows, columns = [_row(each) for each in found], []
    for heading in rows[0]:
        cells = [row[heading] for row in rows]
        if any(cells):
            shown = {cell: printable(cell) for cell in {heading, *cells}}
            width = max(map(cell_len, shown.values()))
            padded = {cell: set_cell_size(text, width) for cell, text in shown.items()}
            columns.append([padded[cell] for cell in (heading, *cells)])
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)), flush=True)


def _row(item: Interval | Total) -> dict[str, str]:
    place = {"Camera": item.camera or "-", "Region": item.region}
    state = item.label or item.status
    if isinstance(item, Total):
        state += " (objects)" if item.objects else ""
        return place | {"State": state, "Times": f"{item.count:,}", "For": duration(item.seconds)}
    state += "" if item.track is None else f" #{item.track % 1000:03}"
    lasted = duration((item.end - item.start) / 1000) + (" so far" if item.ongoing else "")
    return {"From": local_time(item.start / 1000), "For": lasted} | place | {"State": state}


def print_csv(found: Sequence[Interval | Total], totals: bool) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(_OF_TOTALS if totals else _OF_INTERVALS)
    for item in found:
        common = map(_text, (item.camera, item.region, item.label or "", item.status))
        if isinstance(item, Total):
            writer.writerow((*common, item.objects, item.count, item.seconds))
        else:
            times = _iso(item.start), _iso(item.end), (item.end - item.start) / 1000
            writer.writerow((*common, item.track, *times, item.ongoing, item.score))
    sys.stdout.flush()


def _text(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return printable(f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name)


def _iso(time: int) -> str:
    return datetime.fromtimestamp(time / 1000).astimezone().isoformat(" ", "milliseconds")
