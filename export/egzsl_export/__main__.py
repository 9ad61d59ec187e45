"""The child process behind `resolve_model`: `python -m egzsl_export NAME FOLDER [WEIGHTS]`.

Progress goes to stderr and a refusal to stdout. It stops as soon as its stdin closes.
"""

import os
import sys
import threading
from contextlib import redirect_stdout, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.errors import UserError
from egzsl_export.progress import say


def _export_once(name: str, target: Path, weights: str | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f"{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is exporting {name}")
        lock.acquire()
    with suppress(UserError):
        if ModelFolder.open(target).manifest.patch_grid:
            return
    say(f"Exporting {weights or name} to {target}. This happens once, and takes a few minutes.")

    from egzsl_export.exporter import write_folder
    from egzsl_export.source import load_own_source, load_source

    write_folder(load_own_source(name, Path(weights)) if weights else load_source(name), target)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(name: str, target: str, weights: str | None = None) -> int:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with redirect_stdout(sys.stderr):
            _export_once(name, Path(target), weights)
    except OSError as error:
        print(f"Cannot write the model to {target}: {error}. XDG_CACHE_HOME moves the cache.")
    except UserError as error:
        print(error)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
