"""Shots: what is kept of each, and the curriculum that they make."""

import io
import logging
import math
from collections.abc import Callable, Mapping

import numpy as np

from egzsl_daemon import limits
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.learning.curriculum import Curriculum
from egzsl_daemon.lessons.entries import Embedding, Teaching
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.commands import Box, CameraSetup
from egzsl_daemon.messages.labels import Label, shot_id
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.pictures.decode import area_of, open_picture, read_pixels, shrink

log = logging.getLogger(__name__)

KEPT_SIDE = 448  # twice what today's encoders see, which leaves room for a change of model
KEPT_BYTES = 200_000


class Shots:
    def __init__(self, journal: Journal, model: ModelFolder, encoder: ImageEncoder) -> None:
        self.space = Space(model.manifest.name, model.manifest.dimension)
        self._journal = journal
        self._manifest = model.manifest
        self._encoder = encoder

    def admit(self, label: Label, cameras: Mapping[str, CameraSetup]) -> Teaching:
        """Keep a label's picture or embedding, and return what goes into the log."""
        shot, content = None, label.content
        if content is not None:
            box = _region_box(label, cameras) if isinstance(content, bytes) else None
            shot = shot_id(content, box)
            if not self._journal.has_shot(shot):
                if max(len(self._journal.pictured), len(self._journal.embeddings)) >= limits.SHOTS:
                    raise BadInputError(f"there are {limits.SHOTS:,} shots, which is the limit")
                if isinstance(content, bytes):
                    self._journal.add_shot(shot, kept_picture(content, box), None)
                else:
                    self._journal.add_shot(
                        shot, None, Embedding(self.space.model, content.tobytes())
                    )
        return Teaching(label.name, shot, label.description, label.background)

    def curriculum(
        self, syllabus: Syllabus, between_batches: Callable[[], None] = lambda: None
    ) -> Curriculum:
        """Encodes the shots that need it: new ones, and all after a change of model."""
        self._refuse_foreign_embeddings(syllabus)
        unencoded = [
            s for s in syllabus.shots if s in self._journal.pictured and not self._is_encoded(s)
        ]
        if len(unencoded) > 100:
            log.info("Encoding %d shots with %s", len(unencoded), self.space.model)
        size = self._encoder.batch_size
        for start in range(0, len(unencoded), size):
            self._encode(unencoded[start : start + size])
            between_batches()
        shots = {shot: at for shot, at in syllabus.shots.items() if self._is_encoded(shot)}
        vectors = b"".join(self._journal.embeddings[shot].vector for shot in shots)
        index = {class_id: number for number, class_id in enumerate(syllabus.classes)}
        return Curriculum(
            classes=tuple(syllabus.classes.values()),
            shot_ids=tuple(shots),
            embeddings=np.frombuffer(vectors, np.float32).reshape(-1, self.space.dimension),
            labels=np.array([index[at.class_id] for at in shots.values()], np.intp),
            sessions=np.array([at.session for at in shots.values()], np.intp),
            closed_sessions=syllabus.closed_sessions,
        )

    def _is_encoded(self, shot: str) -> bool:
        embedding = self._journal.embeddings.get(shot)
        ours = (self._manifest.fingerprint, self.space.model)
        return embedding is not None and embedding.made_by in ours

    def _encode(self, shots: list[str]) -> None:
        pixels = {}
        for shot in shots:
            try:
                data = self._journal.picture(shot) or b""
                pixels[shot] = read_pixels(data, self._manifest.image_size)
            except Exception as error:  # it would fail at every start, so it counts as lost
                log.warning("Leaving out the shot %s, whose stored picture is bad: %s", shot, error)
        vectors = self._encoder.encode(np.array(list(pixels.values())))
        for shot, vector in zip(pixels, vectors, strict=True):
            self._journal.set_embedding(
                shot, Embedding(self._manifest.fingerprint, vector.tobytes())
            )

    def _refuse_foreign_embeddings(self, syllabus: Syllabus) -> None:
        journal = self._journal
        stranded = [
            shot
            for shot in syllabus.shots.keys() & journal.embeddings.keys() - journal.pictured
            if not self._is_encoded(shot)
        ]
        if stranded:
            model = journal.embeddings[stranded[0]].made_by
            names = sorted({syllabus.classes[syllabus.shots[s].class_id].name for s in stranded})
            raise UserError(
                f"{len(stranded)} shots (of {', '.join(map(repr, names[:5]))}) were taught as "
                f"embeddings of {model}, so {self.space.model} has no pictures to encode; "
                "go back to that model, or forget those classes first"
            )


def _region_box(label: Label, cameras: Mapping[str, CameraSetup]) -> Box | None:
    if label.region is None:
        return None
    setup = cameras.get(label.camera or "")
    if setup is None or label.region not in setup.regions:
        raise BadInputError(f"the camera {label.camera!r} has no region named {label.region!r}")
    return setup.regions[label.region].box


def kept_picture(data: bytes, box: Box | None) -> bytes:
    """The shot as it is stored and encoded: cropped, and small enough for the state topic."""
    try:
        return _reduced(data, box)
    except BadInputError:
        raise
    except Exception as error:  # a label that stopped the teacher would stop it at every start
        raise BadInputError(f"cannot keep the picture: {error!r}") from error


def _reduced(data: bytes, box: Box | None) -> bytes:
    left, top, right, bottom = box or (0, 0, 1, 1)
    picture = open_picture(data, math.ceil(KEPT_SIDE / min(right - left, bottom - top)))
    if box is None and len(data) <= KEPT_BYTES:
        return data
    crop = area_of(picture, box)
    width, height = crop[2] - crop[0], crop[3] - crop[1]
    scale = min(1.0, KEPT_SIDE / min(width, height), 8 * KEPT_SIDE / max(width, height))
    kept = picture.resize((math.ceil(width * scale), math.ceil(height * scale)), box=crop)
    file = io.BytesIO()
    kept.save(file, "JPEG", quality=95, subsampling=0, comment=b"")
    return shrink(file.getvalue(), KEPT_BYTES)
