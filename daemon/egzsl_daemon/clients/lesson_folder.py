"""What an exported folder holds besides pictures: one file of notes, and embeddings."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.messages.commands import CameraSetup, Count, Name, Strict
from egzsl_daemon.messages.labels import SHOT_ID, Label, shot_id
from egzsl_daemon.messages.payload import Payload, Space, decode_json
from egzsl_daemon.text import class_key, read_text

FILE = "egzsl-lesson.json"
EMBEDDING_SUFFIX = ".embedding.json"


class ClassNote(Strict, frozen=True):
    name: Name
    folder: str | None = None
    """None for a class without shots, since archives and git lose empty folders."""
    description: Annotated[str, Meta(max_length=limits.DESCRIPTION_LENGTH)] | None = None
    background: bool | None = None


class ShotNote(Strict, frozen=True):
    """It does not name the class: the folder does, so moving the file corrects a shot."""

    id: Annotated[str, Meta(pattern=rf"^{SHOT_ID}\Z")]
    sha256: str
    camera: Name | None = None
    region: Name | None = None
    """The picture is already cropped to it."""
    taken: Count | None = None

    def applied_to(self, label: Label, content: bytes) -> Label:
        """One without a camera gets none: an object's crop would pass for a whole frame."""
        return replace(
            label,
            camera=self.camera,
            region=None,
            cropped=self.region,
            taken=self.taken,
            shot=self.id if sha256(content) == self.sha256 else None,
        )


class LessonFile(Strict, frozen=True, dict=True):
    """Each list is in the order of teaching."""

    format: Literal[1]
    classes: Annotated[tuple[ClassNote, ...], Meta(max_length=limits.CLASSES)] = ()
    cameras: Annotated[tuple[CameraSetup, ...], Meta(max_length=limits.CAMERAS)] = ()
    shots: Annotated[tuple[ShotNote, ...], Meta(max_length=limits.SHOTS)] = ()

    @classmethod
    def read(cls, folder: Path) -> LessonFile:
        """An empty one for a folder that is no export."""
        if not (path := folder / FILE).exists():
            return cls(1)
        try:
            return msgspec.json.decode(read_text(path), type=cls)
        except msgspec.DecodeError as error:
            raise UserError(f"cannot use {path}: {error}") from error

    def write(self, folder: Path) -> None:
        (folder / FILE).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    def class_in(self, folder: Path) -> str | None:
        return self._names.get(class_key(folder.name))

    def notes_on(self, files: Sequence[Path]) -> dict[Path, ShotNote]:
        """A file that was edited is known by its name, and one that was renamed by its content."""
        by_id = {note.id: note for note in self.shots}
        by_content = {note.sha256: note for note in self.shots}
        notes = {}
        for path in files if self.shots else ():
            with suppress(KeyError, OSError):  # one that cannot be read is reported when it is sent
                named = by_id.get(path.name.partition(".")[0])
                notes[path] = named or by_content[sha256(path.read_bytes())]
        return notes

    @cached_property
    def _names(self) -> dict[str, str]:
        return {class_key(each.folder): each.name for each in self.classes if each.folder}


class EmbeddingFile(Strict, frozen=True):
    """A shot that came without a picture."""

    models: Annotated[list[Name], Meta(min_length=1)]
    """Each name under which it was taught."""
    embedding: tuple[float, ...]


_embedding_decoder = msgspec.json.Decoder(EmbeddingFile)


def is_embedding(path: Path) -> bool:
    return re.fullmatch(SHOT_ID + re.escape(EMBEDDING_SUFFIX), path.name) is not None


def embedded(label: Label, content: bytes) -> list[Label]:
    """The labels for a file that holds an embedding."""
    if label.region is not None:
        raise BadInputError("an embedding cannot be cropped to a region")
    file = decode_json(content, _embedding_decoder)
    space = Space(file.models[0], len(file.embedding))
    Payload(embedding=file.embedding, model=space.model).content(space)  # refuses a useless one
    vector = np.array(file.embedding, np.float32)
    return [replace(label, content=vector, model=model) for model in file.models]


def id_of(path: Path, content: bytes) -> str:
    """The id of the shot that this file, in its class's folder, is taught as."""
    note = LessonFile.read(path.absolute().parent.parent).notes_on([path]).get(path)
    return note.id if note and note.sha256 == sha256(content) else shot_id(content)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
