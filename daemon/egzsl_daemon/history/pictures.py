"""The pictures of the past: from the frames topic, or from the copies that the user asked for."""

import hashlib
import shutil
import time
from contextlib import suppress
from pathlib import Path

from egzsl_daemon.clients.events import FrameRef
from egzsl_daemon.clients.past_frames import PastFrames
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.history.database import Files
from egzsl_daemon.history.queries import History, Query
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.media.decode import shrink
from egzsl_daemon.state.folder import write_atomically

DAY = 86_400_000
KEPT_BYTES = 1_000_000
FREE_BYTES = 2**30
"""Left on the disk for lessons and checkpoints, which matter more."""


class Pictures:
    """Any thread may read. Raises UnavailableError while the frames topic cannot be read."""

    def __init__(self, kafka: KafkaConfig, state_dir: Path, keep_days: float = 0) -> None:
        self._frames = PastFrames(kafka)
        self._history = History(state_dir)
        self._folder = Files(state_dir).pictures
        self._retention_file = self._folder / "retention"
        self._retention = int(keep_days * DAY)

    def of(self, frame: FrameRef) -> bytes | None:
        """An image file. None if the frame is gone, or was sent as an embedding."""
        with suppress(OSError):
            return self._path(frame).read_bytes()
        return self._frames.picture(frame)

    def find(self, camera: str, moment: int) -> FrameRef | None:
        """The camera's first frame from that time on, if one came within a minute."""
        nearby = self._history.intervals(Query(camera=camera, until=moment + 1), 1)
        nearby = nearby or self._history.intervals(Query(camera=camera), 1)
        if not nearby or nearby[0].frame is None:
            return None
        return self._frames.find(camera, nearby[0].frame.partition, moment)

    def keep(self, frame: FrameRef) -> None:
        """Copy a frame to the disk, if the user has asked for that."""
        wanted = self._retention and frame.timestamp > _now() - self._retention
        if not wanted or (path := self._path(frame)).exists():
            return
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if shutil.disk_usage(self._folder).free < FREE_BYTES:
            raise UserError(f"pictures are not being kept: {self._folder} has under 1 GiB free")
        if not self._retention_file.exists():
            write_atomically(self._retention_file, b"%d" % self._retention)
        if (picture := self._frames.picture(frame)) is not None:
            with suppress(BadInputError):
                write_atomically(path, shrink(picture, KEPT_BYTES))

    def prune(self) -> None:
        """Once keeping is switched off, the copies still expire as was last asked."""
        if not self._retention_file.exists():
            return
        retention = self._retention or int(self._retention_file.read_text())
        for path in self._folder.glob("*.frame"):
            # A camera's clock may be years ahead.
            taken = min(int(path.name.partition("-")[0]), path.stat().st_mtime * 1000)
            if taken < _now() - retention:
                path.unlink()
        write_atomically(self._retention_file, b"%d" % retention)

    def _path(self, frame: FrameRef) -> Path:
        camera = hashlib.sha256(frame.camera.encode(errors="replace")).hexdigest()[:8]
        return self._folder / f"{frame.timestamp}-{camera}-{frame.partition}-{frame.offset}.frame"


def _now() -> int:
    return int(time.time() * 1000)
