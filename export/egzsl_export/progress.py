"""Progress on stderr: bars on a terminal, single lines in a log."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import track

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(line: str) -> None:
    _console.print(line)


def steps[T](items: Sequence[T], what: str) -> Iterable[T]:
    if _console.is_terminal:
        return track(items, what, console=_console)
    say(what)
    return items
