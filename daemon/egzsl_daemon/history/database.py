"""The index: one SQLite file, with one writer and any number of readers."""

import sqlite3
from pathlib import Path

from egzsl_daemon.state.folder import FORMAT, check_format

FOREVER = 2**60
"""The end of an interval that has not ended. Times are in milliseconds since 1970."""

_SCHEMA = f"""
BEGIN IMMEDIATE;
-- How far the topics have been read.
CREATE TABLE IF NOT EXISTS offsets (
    topic, topic_id, partition, next, PRIMARY KEY (topic, topic_id, partition));
-- `last` is the time of its latest frame, and `patience` the longest pause that is no gap.
CREATE TABLE IF NOT EXISTS cameras (camera PRIMARY KEY, last, patience, pace) WITHOUT ROWID;
-- Stretches of frames, or `unread` ones whose predictions had expired.
CREATE TABLE IF NOT EXISTS runs (
    camera REFERENCES cameras ON DELETE CASCADE, first, last, unread,
    PRIMARY KEY (camera, last, unread)) WITHOUT ROWID;
-- When a region was deleted or drawn again. For the whole frame: when the camera was silent.
CREATE TABLE IF NOT EXISTS pauses (
    camera REFERENCES cameras ON DELETE CASCADE, region, time, paused,
    PRIMARY KEY (camera, region, time)) WITHOUT ROWID;
-- What events are about: a whole frame or a region, with track -1, or a track.
CREATE TABLE IF NOT EXISTS subjects (
    id INTEGER PRIMARY KEY, camera REFERENCES cameras ON DELETE CASCADE, region, track,
    seen, began, ended DEFAULT 0, UNIQUE (camera, track, region));
CREATE INDEX IF NOT EXISTS subjects_by_seen ON subjects (camera, seen);
-- The events. One that is sent twice has the same key.
CREATE TABLE IF NOT EXISTS changes (
    subject INTEGER REFERENCES subjects ON DELETE CASCADE, time, offset, partition,
    label, status, score, zones, box, PRIMARY KEY (subject, time, offset)) WITHOUT ROWID;

-- The rest is derived from the above, and is all that queries scan.
CREATE TABLE IF NOT EXISTS series (
    id INTEGER PRIMARY KEY, camera REFERENCES cameras ON DELETE CASCADE, region, objects,
    label, status, key, UNIQUE (camera, region, objects, label, status));
CREATE TABLE IF NOT EXISTS intervals (
    subject INTEGER REFERENCES subjects ON DELETE CASCADE, series INTEGER,
    start INTEGER, end INTEGER, time INTEGER, offset INTEGER);
CREATE INDEX IF NOT EXISTS by_subject ON intervals (subject, start);
CREATE INDEX IF NOT EXISTS by_start ON intervals (start, end, series, subject);
CREATE INDEX IF NOT EXISTS by_series ON intervals (series, end, start, subject);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_PRUNE = (
    "DELETE FROM cameras WHERE last < :before",
    "DELETE FROM subjects WHERE seen < :before",
    "DELETE FROM intervals WHERE start < :before AND end < :before",
    "DELETE FROM runs WHERE last < :before",
    # The last of the old ones still holds.
    """DELETE FROM changes AS old WHERE time < :before AND time <
       (SELECT max(time) FROM changes WHERE subject = old.subject AND time < :before)""",
    """DELETE FROM pauses AS old WHERE time < (SELECT max(time) FROM pauses
       WHERE camera = old.camera AND region = old.region AND time < :before)""",
)

NO_TRACK = NO_OFFSET = -1


class Files:
    """What history keeps in a state folder."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "history"
        self.index = self.folder / "index.sqlite"
        self.lock = self.folder / "lock"
        self.caught_up = self.folder / "caught-up"
        """Touched whenever the index has reached the end of the topics."""
        self.pictures = self.folder / "pictures"

    def make(self) -> None:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def connect(files: Files) -> sqlite3.Connection:
    files.make()
    database = sqlite3.connect(files.index, timeout=30)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        check_format(version, files.index)
        if not version:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(_SCHEMA)
        # A power cut may cost the last writes, which are then read from the topics again.
        database.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
    except BaseException:
        database.close()
        raise
    return database


def prune(database: sqlite3.Connection, before: int) -> None:
    with database:
        for statement in _PRUNE:
            database.execute(statement, {"before": before})
