"""What `publish` can read, all as one kind of thing."""

import contextlib
import logging
import queue
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from egzsl_daemon.clients.live.camera import LiveCamera, LiveFrame
from egzsl_daemon.clients.live.source import LiveSource, is_live, live_name
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.limits import NAME_LENGTH
from egzsl_daemon.media import video
from egzsl_daemon.media.decode import shrink
from egzsl_daemon.media.files import files_under, is_picture, read_to_fit
from egzsl_daemon.messages.record import Record
from egzsl_daemon.text import printable

log = logging.getLogger(__name__)

LIVE_FPS = 5.0


class Capture(NamedTuple):
    image: bytes
    seconds: float | None = None
    """When it is due, counted from the first."""
    file: str | None = None


@dataclass(frozen=True)
class FrameSource:
    camera: str
    captures: Callable[[int], Iterator[Capture]]
    """One pass, with each image shrunk to this many bytes."""
    frames: int | None = None
    seconds: float = 0.0
    """How long a recording lasts."""
    unreadable: Collection[Path] = ()


def _pictures(camera: str, paths: Sequence[Path], fps: float | None) -> FrameSource:
    unreadable: set[Path] = set()

    def captures(max_bytes: int) -> Iterator[Capture]:
        images = read_to_fit(paths, max_bytes)
        for index, (path, image) in enumerate(zip(paths, images, strict=True)):
            if not isinstance(image, BadInputError):
                yield Capture(image, fps and index / fps, printable(path.as_posix())[-NAME_LENGTH:])
            elif path not in unreadable:
                unreadable.add(path)
                log.warning("Not sent: %s: %s", path, image)

    return FrameSource(camera, captures, len(paths), unreadable=unreadable)


def _video(path: Path, fps: float | None) -> FrameSource:
    def captures(max_bytes: int) -> Iterator[Capture]:
        return (Capture(shrink(jpeg, max_bytes), at) for jpeg, at in recording.stills(fps))

    recording = video.Recording(str(path))
    frames = round(recording.seconds * min(fps or recording.rate, recording.rate))
    return FrameSource(path.stem, captures, frames or None, recording.seconds)


def _camera(address: str, fps: float) -> FrameSource:
    def captures(max_bytes: int) -> Iterator[Capture]:
        frames: queue.Queue[LiveFrame] = queue.Queue(2)
        camera = LiveCamera(name, source, frames, max_bytes, attended=True)
        camera.start()
        try:
            while camera.error is None:
                with contextlib.suppress(queue.Empty):
                    yield Capture(frames.get(timeout=0.2).jpeg)
            raise camera.error
        finally:
            camera.stopping.set()

    name, source = live_name(address), LiveSource(address, fps)
    source.check()
    return FrameSource(name, captures)


def open_source(names: Sequence[str], fps: float | None) -> FrameSource:
    """Any number of pictures and folders, or one video or camera."""
    first = Path(names[0])
    if address := camera_among(names):
        return _camera(address, fps or LIVE_FPS)
    paths: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            paths += filter(is_picture, files_under(path))
        elif not path.exists():
            raise UserError(f"there is no file or folder named {path}")
        elif is_picture(path):
            paths.append(path)
        elif len(names) == 1:
            return _video(path, fps)
        else:
            raise UserError(f"{path} is not a picture; publish a video by itself")
    if not paths:
        raise UserError(f"there are no pictures in {first}")
    return _pictures((first if first.is_dir() else first.parent).resolve().name, paths, fps)


def camera_among(names: Sequence[str]) -> str | None:
    """The one name, if it is a camera's address."""
    if not any(is_live(n) and not (Path(n).is_dir() or Path(n).is_file()) for n in names):
        return None
    if len(names) > 1:
        raise UserError("a camera goes by itself; list several in the file of --config")
    return names[0]


def frame_records(
    source: FrameSource, max_bytes: int, topic: str, camera: str, *, paced: bool
) -> Iterator[Record]:
    """One pass through a source: `paced` as it was recorded, or else at once."""
    started = time.time()
    for image, seconds, file in source.captures(max_bytes):
        timestamp = 0
        if seconds is not None and paced:
            time.sleep(max(0, started + seconds - time.time()))
        elif seconds is not None:
            # A recording keeps its own spacing in time, as if it had just ended.
            timestamp = int((started - source.seconds + seconds) * 1000)
        yield frame_record(topic, camera, image, file)._replace(timestamp=timestamp)


def frame_record(topic: str, camera: str, image: bytes, file: str | None = None) -> Record:
    headers: list[tuple[str, str | bytes | None]] = [("camera", camera)]
    return Record(topic, camera.encode(), image, [*headers, ("file", file)] if file else headers)
