"""What `teach` sends: from users' folders to labels."""

import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from egzsl_daemon.clients import lesson_folder
from egzsl_daemon.clients.labels import LabelsClient
from egzsl_daemon.clients.lesson_folder import LessonFile, ShotNote
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.media.files import files_under, is_picture, read_to_fit, visible
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.messages.labels import SHOT_HEADER, Label, shot_id
from egzsl_daemon.text import class_key, class_name

log = logging.getLogger(__name__)


@dataclass
class LessonPlan:
    names: list[Label]
    """Classes by name, and what is said of a class besides its shots."""
    shots: list[tuple[Label, Path]]
    notes: dict[Path, ShotNote] = field(default_factory=dict)
    """What an export says of its shots."""
    setups: list[CameraSetup] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    """The file or class behind each label that `labels` has given."""
    files: dict[str, str] = field(default_factory=dict)
    """By shot id."""
    unreadable: dict[str, str] = field(default_factory=dict)

    def labels(self, max_bytes: int) -> Iterator[Label]:
        for label in self.names:
            self.origins.append(label.name)
            yield label
        contents = read_to_fit([path for _, path in self.shots], max_bytes)
        for (about, path), content in zip(self.shots, contents, strict=True):
            try:
                if isinstance(content, BadInputError):
                    raise content
                labels = self._labels_of(about, path, content)
            except BadInputError as error:
                self.unreadable[str(path)] = str(error)
                continue
            self.files[labels[0].shot or shot_id(content)] = str(path)
            for label in labels:
                self.origins.append(str(path))
                yield label

    def _labels_of(self, about: Label, path: Path, content: bytes) -> list[Label]:
        taken = max(0, path.stat().st_mtime_ns // 10**6) if about.camera else None
        label = replace(about, content=content, taken=taken)
        if note := self.notes.get(path):
            label = note.applied_to(label, content)
        return (
            lesson_folder.embedded(label, content) if lesson_folder.is_embedding(path) else [label]
        )


def plan_class(about: Label, paths: Sequence[Path]) -> LessonPlan:
    files = []
    for path in paths:
        if not path.exists():
            raise UserError(f"there is no file or folder named {path}")
        files += _shots_under(path) if path.is_dir() else [path]
    if paths and not files:
        raise UserError(f"there are no pictures in {paths[0]}")
    says_more = about.description is not None or about.background is not None
    return LessonPlan([about] if says_more or not files else [], [(about, file) for file in files])


def plan_folders(about: Label, folders: Sequence[Path]) -> LessonPlan:
    """Each sub-folder is a class."""
    plan = LessonPlan([], [])
    for folder in folders:
        if not folder.is_dir():
            what = "is not a folder" if folder.exists() else "does not exist"
            raise UserError(
                f"{folder} {what}; give a folder of classes, or --label NAME with files"
            )
        entries, lesson = visible(folder), LessonFile.read(folder)
        shots = []
        for entry in filter(Path.is_dir, entries):
            label = replace(about, name=lesson.class_in(entry) or class_name(entry.name))
            files = _shots_under(entry)
            shots += [(label, path) for path in files]
            if not files:
                log.warning("Left out %s, which has no pictures", entry)
        if shots and (loose := sum(path.is_file() and is_picture(path) for path in entries)):
            log.warning("Left out %d pictures in %s that are in no class's folder", loose, folder)
        _add(plan, lesson, shots)
    if not (plan.shots or plan.names or plan.setups):
        raise UserError(
            f"{folders[0]} has no sub-folders with pictures; put each class in one, "
            "or name the class with --label"
        )
    if about.camera and plan.notes:
        log.warning(
            "--camera does not apply to the %d shots that %s lists",
            len(plan.notes),
            lesson_folder.FILE,
        )
    return plan


def send_label(client: LabelsClient, label: Label) -> None:
    if label.content is None:
        said = {"description": label.description, "background": label.background}
        client.send({"label": label.name} | {k: v for k, v in said.items() if v is not None})
        return
    headers = {"camera": label.camera, "region": label.region, "cropped": label.cropped}
    headers |= {"taken": None if label.taken is None else str(label.taken), SHOT_HEADER: label.shot}
    if isinstance(label.content, bytes):
        client.send(label.content, label=label.name, **headers)
    else:
        body = {"embedding": label.content.tolist(), "model": label.model}
        client.send(dict(body), label=label.name, **headers)


def _add(plan: LessonPlan, lesson: LessonFile, shots: list[tuple[Label, Path]]) -> None:
    """In the order in which they were first taught, since the model depends on it a little."""
    present = {class_key(label.name) for label, _ in shots}
    for each in lesson.classes:
        if each.folder is None or class_key(each.name) in present:
            plan.names.append(Label(class_name(each.name), None, each.description, each.background))
        else:
            log.warning("Left out the class %r, whose folder is gone or empty", each.name)
    notes = lesson.notes_on([path for _, path in shots])
    places = {note.id: place for place, note in enumerate(lesson.shots)}
    ranks = {path: places[note.id] for path, note in notes.items()}
    plan.shots += sorted(shots, key=lambda shot: ranks.get(shot[1], sys.maxsize))
    plan.notes |= notes
    plan.setups += lesson.cameras


def _shots_under(folder: Path) -> list[Path]:
    files = files_under(folder)
    shots = [path for path in files if is_picture(path) or lesson_folder.is_embedding(path)]
    if others := sorted(set(files).difference(shots)):
        log.warning("Left out %d files that are not pictures, such as %s", len(others), others[0])
    return shots
