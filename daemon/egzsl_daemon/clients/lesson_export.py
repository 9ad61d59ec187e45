"""`classes export`: from the labels log to ordinary class folders."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

import msgspec
import numpy as np

from egzsl_daemon.clients.lesson_folder import (
    EMBEDDING_SUFFIX,
    FILE,
    ClassNote,
    EmbeddingFile,
    LessonFile,
    ShotNote,
    sha256,
)
from egzsl_daemon.clients.taught import read_labels, temporary_store
from egzsl_daemon.encoder.folder import staged
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.media.files import visible
from egzsl_daemon.text import class_key
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.sessions import Placement
from egzsl_daemon.training.shots import ShotIntake

log = logging.getLogger(__name__)

FOLDER_BYTES = 120  # Windows allows 260 characters for a whole path
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]|^[.-]|[. ]$')
# The devices of Windows, and what `teach` takes for a system's litter.
_RESERVED = re.compile(
    r"(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\..*)?|__macosx|@eadir|thumbs\.db|desktop\.ini", re.I
)
_SUFFIXES = {
    rb"\x89PNG": ".png",
    rb"RIFF": ".webp",
    rb"GIF": ".gif",
    rb"BM": ".bmp",
    rb"II|MM": ".tif",
    rb"P": ".ppm",
    rb"....ftypavi": ".avif",
    rb"....ftyp": ".heic",
}


def export_lessons(kafka: KafkaConfig, target: Path, given_classes: Sequence[str]) -> LessonFile:
    """It needs no daemon and no model. A failure leaves no part of an export behind."""
    try:
        # Merged with an earlier export, shots that have been erased since would come back.
        if target.exists() and visible(target):
            raise UserError(f"{target} is not empty; name a new folder")
        with temporary_store(kafka) as store:
            lost = read_labels(kafka, store, ShotIntake(store))
            state = LabelState(store.entries.values(), given_classes)
            if not (state.classes or state.cameras):
                raise UserError(f"nothing has been taught on {kafka.topics.frames.name}")
            with staged(target) as stage:
                lesson = _write(state, store, stage)
    except OSError as error:
        raise UserError(f"cannot write to {target}: {error.strerror}") from error
    if lost := lost + len(state.shots) - len(lesson.shots):
        log.warning("%d labels expired or were lost, so the export may be partial", lost)
    return lesson


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """For each class, a name that Linux, macOS and Windows all take and tell from the others."""
    wanted = {name: _portable(name) for name in names}
    folders, used = {}, {FILE}
    for name in sorted(wanted, key=lambda name: wanted[name] != name):  # plain names stay plain
        choices = chain([wanted[name]], (f"{wanted[name]} ({number})" for number in count(2)))
        folders[name] = next(choice for choice in choices if class_key(choice) not in used)
        used.add(class_key(folders[name]))
    return folders


def _portable(name: str) -> str:
    shown = "".join(letter if letter.isprintable() else "_" for letter in name)
    safe = _FORBIDDEN.sub("_", shown.encode()[:FOLDER_BYTES].decode(errors="ignore"))
    return f"_{safe}" if _RESERVED.fullmatch(safe) else safe


def _write(state: LabelState, store: LabelStore, target: Path) -> LessonFile:
    shots = {shot: placed for shot, placed in state.shots.items() if store.has_shot(shot)}
    with_shots = {placed.class_id for placed in shots.values()}
    folders = folder_names(each.name for id, each in state.classes.items() if id in with_shots)
    for folder in folders.values():
        (target / folder).mkdir()
    notes = []
    for shot, placed in shots.items():
        suffix, content = _file_of(shot, state, store)
        folder = folders[state.classes[placed.class_id].name]
        (target / folder / f"{shot}{suffix}").write_bytes(content)
        notes.append(_note_on(shot, placed, content))
    classes = [
        ClassNote(c.name, folders.get(c.name), c.description or None, c.background or None)
        for c in state.classes.values()
    ]
    lesson = LessonFile(1, tuple(classes), tuple(state.cameras.values()), tuple(notes))
    lesson.write(target)
    return lesson


def _file_of(shot: str, state: LabelState, store: LabelStore) -> tuple[str, bytes]:
    """The very bytes that the encoder was given, so that another site gets the same embedding."""
    if (picture := store.picture(shot)) is not None:
        found = (suffix for start, suffix in _SUFFIXES.items() if re.match(start, picture, re.S))
        return next(found, ".jpg"), picture
    embedding = store.embeddings[shot]
    models = list(dict.fromkeys([embedding.made_by, *state.models.get(shot, ())]))
    vector = np.frombuffer(embedding.vector, np.float32).tolist()
    return EMBEDDING_SUFFIX, msgspec.json.encode(EmbeddingFile(models, tuple(vector)))


def _note_on(shot: str, placed: Placement, content: bytes) -> ShotNote:
    if (source := placed.source()) is None:
        return ShotNote(shot, sha256(content))
    label, entry = source
    return ShotNote(
        shot, sha256(content), label.camera, label.region, label.taken or entry.timestamp
    )
