"""What `publish` can read, all as one kind of thing."""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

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


class Source(Protocol):
    camera: str
    frames: int | None
    seconds: float
    """How long a recording lasts."""

    def captures(self, max_bytes: int) -> Iterator[Capture]: ...


class Pictures:
    seconds = 0.0

    def __init__(self, camera: str, paths: Sequence[Path], fps: float | None) -> None:
        self.camera, self._paths, self._fps = camera, paths, fps
        self.frames: int | None = len(paths)
        self.unreadable: set[Path] = set()

    def captures(self, max_bytes: int) -> Iterator[Capture]:
        images = read_to_fit(self._paths, max_bytes)
        for index, (path, image) in enumerate(zip(self._paths, images, strict=True)):
            if not isinstance(image, BadInputError):
                name = printable(path.as_posix())[-NAME_LENGTH:]
                yield Capture(image, self._fps and index / self._fps, name)
            elif path not in self.unreadable:
                self.unreadable.add(path)
                log.warning("Not sent: %s: %s", path, image)


class Video:
    def __init__(self, path: Path, fps: float | None) -> None:
        self._recording, self._fps = video.Recording(str(path)), fps
        self.camera, self.seconds = path.stem, self._recording.seconds
        rate = min(fps or self._recording.rate, self._recording.rate)
        self.frames = round(self.seconds * rate) or None

    def captures(self, max_bytes: int) -> Iterator[Capture]:
        for jpeg, seconds in self._recording.stills(self._fps):
            yield Capture(shrink(jpeg, max_bytes), seconds)


class Live:
    seconds = 0.0

    def __init__(self, address: str, fps: float | None) -> None:
        self._address, self._fps = address, fps or LIVE_FPS
        self.camera = video.live_name(address)
        self.frames: int | None = None

    def captures(self, max_bytes: int) -> Iterator[Capture]:
        for jpeg, _ in video.live_stills(self._address, self._fps):
            yield Capture(shrink(jpeg, max_bytes))


def open_source(names: Sequence[str], fps: float | None) -> Source:
    """Any number of pictures and folders, or one video or camera."""
    first = Path(names[0])
    if any(map(_is_camera, names)):
        if len(names) > 1:
            raise UserError("a camera goes by itself; run one `publish` for each")
        return Live(names[0], fps)
    paths: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            paths += filter(is_picture, files_under(path))
        elif not path.exists():
            raise UserError(f"there is no file or folder named {path}")
        elif is_picture(path):
            paths.append(path)
        elif len(names) == 1:
            return Video(path, fps)
        else:
            raise UserError(f"{path} is not a picture; publish a video by itself")
    if not paths:
        raise UserError(f"there are no pictures in {first}")
    return Pictures((first if first.is_dir() else first.parent).resolve().name, paths, fps)


def _is_camera(name: str) -> bool:
    return video.is_live(name) and not (Path(name).is_dir() or Path(name).is_file())


def frame_records(
    source: Source, max_bytes: int, topic: str, camera: str, *, paced: bool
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
