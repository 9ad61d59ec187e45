"""What `teach` sends: from users' folders to labels."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from egzsl_daemon.clients.labels import LabelsClient
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.media.files import files_under, is_picture, read_to_fit, visible
from egzsl_daemon.messages.labels import Label, shot_id
from egzsl_daemon.text import class_name

log = logging.getLogger(__name__)


@dataclass
class LessonPlan:
    names: list[Label]
    """Classes by name, and what is said of a class besides its shots."""
    shots: list[tuple[Label, Path]]
    origins: list[str] = field(default_factory=list)
    """The file or class behind each label that `labels` has given."""
    files: dict[str, str] = field(default_factory=dict)
    """By shot id."""
    unreadable: dict[str, str] = field(default_factory=dict)

    def labels(self, max_bytes: int) -> Iterator[Label]:
        for label in self.names:
            self.origins.append(label.name)
            yield label
        images = read_to_fit([path for _, path in self.shots], max_bytes)
        for (label, path), image in zip(self.shots, images, strict=True):
            if isinstance(image, BadInputError):
                self.unreadable[str(path)] = str(image)
            else:
                self.origins.append(str(path))
                self.files[shot_id(image)] = str(path)
                taken = max(0, path.stat().st_mtime_ns // 10**6) if label.camera else None
                yield replace(label, content=image, taken=taken)


def plan_class(about: Label, paths: Sequence[Path]) -> LessonPlan:
    files = []
    for path in paths:
        if not path.exists():
            raise UserError(f"there is no file or folder named {path}")
        files += _pictures_under(path) if path.is_dir() else [path]
    if paths and not files:
        raise UserError(f"there are no pictures in {paths[0]}")
    says_more = about.description is not None or about.background is not None
    return LessonPlan([about] if says_more or not files else [], [(about, file) for file in files])


def plan_folders(about: Label, folders: Sequence[Path]) -> LessonPlan:
    """Each sub-folder is a class."""
    shots = []
    for folder in folders:
        if not folder.is_dir():
            what = "is not a folder" if folder.exists() else "does not exist"
            raise UserError(
                f"{folder} {what}; give a folder of classes, or --label NAME with files"
            )
        entries = visible(folder)
        for entry in filter(Path.is_dir, entries):
            label = replace(about, name=class_name(entry.name))
            pictures = _pictures_under(entry)
            shots += [(label, path) for path in pictures]
            if not pictures:
                log.warning("Left out %s, which has no pictures", entry)
        if shots and (loose := sum(path.is_file() and is_picture(path) for path in entries)):
            log.warning("Left out %d pictures in %s that are in no class's folder", loose, folder)
    if not shots:
        raise UserError(
            f"{folders[0]} has no sub-folders with pictures; put each class in one, "
            "or name the class with --label"
        )
    return LessonPlan([], shots)


def send_label(client: LabelsClient, label: Label) -> None:
    if isinstance(label.content, bytes):
        source = {"camera": label.camera, "region": label.region}
        taken = None if label.taken is None else str(label.taken)
        client.send(label.content, label=label.name, taken=taken, **source)
    else:
        said = {"description": label.description, "background": label.background}
        client.send({"label": label.name} | {k: v for k, v in said.items() if v is not None})


def _pictures_under(folder: Path) -> list[Path]:
    files = files_under(folder)
    if others := [path for path in files if not is_picture(path)]:
        log.warning("Left out %d files that are not pictures, such as %s", len(others), others[0])
    return list(filter(is_picture, files))
