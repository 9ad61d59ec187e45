"""Finding and reading the pictures in users' folders."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.media.decode import shrink
from egzsl_daemon.text import natural_order

_FILES_AHEAD = 32

_SUFFIX = re.compile(r"\.(jpe?g|jpe|jfif|mpo|png|webp|hei[cf]|avif|tiff?|bmp|gif|p[pg]m)", re.I)
# What macOS, Synology and Windows leave in folders, besides names that start with a dot.
_LITTER = frozenset({"__macosx", "@eadir", "thumbs.db", "desktop.ini"})


def is_picture(path: Path) -> bool:
    return _SUFFIX.fullmatch(path.suffix) is not None


def visible(folder: Path) -> list[Path]:
    try:
        entries = [path for path in folder.iterdir() if not _is_litter(path.name)]
    except OSError as error:
        raise UserError(f"cannot read {folder}: {error.strerror}") from error
    return sorted(entries, key=lambda path: natural_order(path.name))


def files_under(folder: Path, _above: tuple[str, ...] = ()) -> list[Path]:
    """At any depth. Links are followed, but not round in circles."""
    real = os.path.realpath(folder)
    if real in _above:
        return []
    return [
        file
        for path in visible(folder)
        for file in (files_under(path, (*_above, real)) if path.is_dir() else [path])
    ]


def read_to_fit(paths: Sequence[Path], max_bytes: int) -> Iterator[bytes | BadInputError]:
    """Each file, shrunk if need be, or why it cannot be. Shrinking is slow, so it takes threads."""

    def read(path: Path) -> bytes | BadInputError:
        try:
            return shrink(path.read_bytes(), max_bytes)
        except OSError as error:
            return BadInputError(f"cannot read it: {error.strerror}")
        except BadInputError as error:
            return error

    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(paths), _FILES_AHEAD):
            yield from pool.map(read, paths[start : start + _FILES_AHEAD])


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER
