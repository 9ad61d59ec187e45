"""Output for people and for scripts. Users' text is never taken for markup or escapes."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from egzsl_daemon.addresses import redacted
from egzsl_daemon.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress


def say(line: str = "") -> None:
    print(printable(line), flush=True)


def warn(line: str) -> None:
    print(printable(without_passwords(line)), file=sys.stderr, flush=True)


def without_passwords(text: str) -> str:
    """Redact the addresses that this command was given, wherever the text quotes them."""
    for quoted, shown in _given_addresses():
        text = text.replace(quoted, shown)
    return text


@cache
def _given_addresses() -> list[tuple[str, str]]:
    """Only the argument itself tells where an address ends: a password may hold anything."""
    values = [re.sub(r"^--[\w-]+=", "", argument) for argument in sys.argv[1:]]
    values += [value for name, value in os.environ.items() if name.startswith("EGZSL_")]
    found: dict[str, str] = {}
    for value in map(str.strip, values):
        if (shown := redacted(value)) != value and not os.path.lexists(value):
            for spelling in (value, str(Path(value))):  # a path has lost its double slashes
                found |= dict.fromkeys((spelling, repr(spelling)[1:-1], printable(spelling)), shown)
    return sorted(found.items(), key=lambda pair: -len(pair[0]))  # one may begin with another


def print_json(value: object) -> None:
    import json

    import msgspec

    # Unlike msgspec, json escapes the control characters beyond ASCII too.
    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False, show_header=any(headings))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console().print(table)


def progress_bars() -> Progress:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def figure(value: object) -> str:
    return "-" if value is None else f"{value:.1f}"


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, 2**35)):%Y-%m-%d %H:%M:%S}"


class _OneLineFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return without_passwords(super().format(record))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter("%(asctime)s %(levelname)-7s %(message)s", "%F %T"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("egzsl_daemon").setLevel(logging.INFO)


def leave(status: int) -> NoReturn:
    """End the process now. Kafka's clients can hang in their destructors without a broker."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
