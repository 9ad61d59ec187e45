"""`egzsl-daemon history`"""

import difflib
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.site import Site, site_options
from egzsl_daemon.cli.terminal import local_time, print_json, say, warn
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import class_key

if TYPE_CHECKING:
    from egzsl_daemon.history.queries import History, Interval, Query

TABLE_ROWS, FILE_ROWS = 100, 10_000
STALE_SECONDS = 10


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar)


@options.using(site_options)
def history(
    site: Site,
    at: Annotated[
        str | None, _option("Such as 'yesterday 14:02', for that minute.", "TIME")
    ] = None,
    since: Annotated[str | None, _option("Such as today, 08:00 or '2h ago'.", "TIME")] = None,
    until: Annotated[str | None, _option("Where the range ends.", "TIME")] = None,
    camera: Annotated[str | None, _option("Only this camera.", "NAME")] = None,
    region: Annotated[str | None, _option("Only this region or zone.", "NAME")] = None,
    label: Annotated[str | None, _option("Only this class, or a status.", "NAME")] = None,
    objects: Annotated[
        bool | None, typer.Option("--objects/--no-objects", help="Only tracks, or none.")
    ] = None,
    totals: Annotated[bool, typer.Option("--totals", help="Add up each state's time.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=2**31, help="How many of the newest intervals.")
    ] = None,
    picture: Annotated[Path | None, _option("Save --camera's frame of --at here.", "FILE")] = None,
    json: options.Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for spreadsheets.")] = False,
    state_dir: options.StateDir = None,
) -> None:
    """Show what the cameras saw, and for how long."""
    from egzsl_daemon.cli import history_output
    from egzsl_daemon.history.queries import History, Query
    from egzsl_daemon.state.folder import default_folder

    if json and as_csv:
        raise UserError("choose --json or --csv")
    if picture and (camera is None or at is None):
        raise UserError("--picture needs --camera and --at")
    first, last = _range(at, since, until)
    query = Query(
        camera=camera, region=region, label=label, objects=objects, since=first, until=last
    )
    folder = (state_dir or default_folder(site.kafka.group, embedded=site.embedded)).expanduser()
    index = History(folder)
    _catch_up(site, folder, index)
    if picture:
        _save_picture(site, folder, index, query, picture)
        return
    limit = limit or (FILE_ROWS if json or as_csv else TABLE_ROWS)
    found = index.totals(query) if totals else _newest(index, query, limit)
    if json:
        print_json(found)
    elif as_csv:
        history_output.print_csv(found, totals)
    elif found:
        history_output.print_rows(found)
    if not found:
        warn(_why_nothing(index, query))


def _newest(index: History, query: Query, limit: int) -> list[Interval]:
    found = index.intervals(query, limit + 1)
    if len(found) > limit:
        warn(f"These are the newest {limit:,}. Raise --limit, or narrow the question.")
    return found[-limit:]


def _range(at: str | None, since: str | None, until: str | None) -> tuple[int, int]:
    from egzsl_daemon.history.database import FOREVER
    from egzsl_daemon.history.times import parse_time

    now = datetime.now()
    if at is not None:
        if since or until:
            raise UserError("give --at, or --since and --until")
        return parse_time(at, now)
    first = 0 if since is None else parse_time(since, now)[0]
    last = FOREVER if until is None else parse_time(until, now)[0]
    if first >= last:
        raise UserError("--since is not before --until")
    return first, last


def _catch_up(site: Site, folder: Path, index: History) -> None:
    """Read the topics on into the index, unless a daemon on this machine is keeping it."""
    import sqlite3

    import filelock

    from egzsl_daemon.history.database import Files
    from egzsl_daemon.history.indexer import Indexer

    trouble: Exception | None = None
    slow_at: float | None = time.monotonic() + 3
    try:
        if not site.embedded:
            with suppress(filelock.Timeout), closing(Indexer(site.kafka, Files(folder))) as indexer:
                while not indexer.caught_up:
                    indexer.step()
                    if slow_at and time.monotonic() > slow_at:
                        warn(
                            f"Indexing the topics in {folder}. Next time only what is new is read."
                        )
                        slow_at = None
                trouble = indexer.problem
    except (UserError, sqlite3.Error, OSError) as error:
        trouble = error
    if (fresh := index.caught_up_at) is None and trouble:
        raise UserError(str(trouble))
    if trouble:
        warn(f"The history may be incomplete: {trouble}")
    elif fresh is None:
        warn(f"The index in {folder} has not yet caught up with the topics.")
    elif fresh / 1000 < time.time() - STALE_SECONDS:
        warn(f"The index last caught up with the topics at {local_time(fresh / 1000)}.")


def _save_picture(site: Site, folder: Path, index: History, query: Query, to: Path) -> None:
    from egzsl_daemon.history.pictures import Pictures

    site.require_broker()
    pictures = Pictures(site.kafka, folder)
    # A kept picture of the event is the next best thing to the frame of that very time.
    settling = (each.frame for each in reversed(index.intervals(query, TABLE_ROWS)))
    for frame in filter(None, (pictures.find(query.camera or "", query.since), *settling)):
        if content := pictures.of(frame):
            try:
                to.write_bytes(content)
            except OSError as error:
                raise UserError(f"cannot write {to}: {error.strerror}") from error
            return say(f"Saved the frame of {local_time(frame.timestamp / 1000)} as {to}")
    raise UserError("there is no picture of that time; the topic may no longer hold it")


def _why_nothing(index: History, query: Query) -> str:
    cameras = index.cameras()
    if not cameras:
        return "There is no history yet. It begins with a camera's first event."
    regions = [
        name for each in cameras if query.camera in (None, each.camera) for name in each.regions
    ]
    for kind, name, known in (
        ("camera", query.camera, [each.camera for each in cameras]),
        ("region", query.region, regions),
        ("class or status", query.label and class_key(query.label), index.states()),
    ):
        if name and name not in known:
            close = difflib.get_close_matches(name, known, 1)
            guess = f" Did you mean {close[0]!r}?" if close else ""
            return f"The history has no {kind} named {name!r}.{guess}"
    if query.since > time.time() * 1000:
        return "That time has yet to come. For another day, write 'yesterday 14:02' or its date."
    return "Nothing matches. Time without frames has no state."
