"""Shots: what is kept of each, and the training set that they make."""

import io
import logging
import math
from collections.abc import Callable, Container, Mapping

import numpy as np

from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.media.decode import area_of, open_picture, padded, read_views, shrink
from egzsl_daemon.messages.commands import Box, CameraSetup
from egzsl_daemon.messages.labels import Label, shot_id
from egzsl_daemon.messages.payload import Space
from egzsl_daemon.model.cameras.patches import Patches
from egzsl_daemon.model.training_set import TrainingSet
from egzsl_daemon.training.entries import Embedding, Teaching
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.shot_views import to_bytes, view_of

log = logging.getLogger(__name__)

KEPT_SIDE = 448  # twice what today's encoders see, which leaves room for a change of model
KEPT_BYTES = 200_000


class ShotIntake:
    """All that reading the log needs. Without a `space`, it is for a reader that has no model."""

    def __init__(self, store: LabelStore, space: Space | None = None, group: str = "") -> None:
        self._store = store
        self._usable = space
        self._group = group

    def admit(self, label: Label, cameras: Mapping[str, CameraSetup]) -> Teaching:
        """Keep a label's picture or embedding, and return what goes into the log."""
        shot, content = None, label.content
        if content is not None:
            box = _region_box(label, cameras) if isinstance(content, bytes) else None
            shot = label.shot or shot_id(content, box)
            if self._store.has_shot(shot):
                pass
            elif isinstance(content, bytes):
                self._store.add_shot(shot, kept_picture(content, box), None)
            else:  # whatever its model: another replica, or the next start, may have that one
                user = self._group if (label.model, len(content)) == self._usable else ""
                embedding = Embedding(label.model or "", content.tobytes(), user)
                self._store.add_shot(shot, None, embedding)
        said = label.description, label.background, label.lesson, label.camera, label.model
        region = label.region or label.cropped
        return Teaching(label.name, shot, *said, region, label.answered, label.taken)

    def misfit(self, teaching: Teaching) -> str | None:
        """Why this daemon cannot use the embedding that a label has brought."""
        space, embedding = self._usable, self._store.embeddings.get(teaching.shot or "")
        if not (space and embedding and teaching.model) or _fits(
            embedding, [teaching.model], space
        ):
            return None
        return (
            f"the embedding is of {teaching.model!r}, with {len(embedding.vector) // 4} numbers; "
            f'this daemon needs "model": "{space.model}" and {space.dimension}, '
            "so it keeps the shot and does not use it"
        )


class Shots(ShotIntake):
    def __init__(
        self, store: LabelStore, model: ModelFolder, encoder: ImageEncoder, group: str = ""
    ) -> None:
        self.space = Space(model.manifest.name, model.manifest.dimension)
        super().__init__(store, self.space, group)
        self._manifest = model.manifest
        self._encoder = encoder

    def stranded(self, label_state: LabelState, *, once_served: bool = False) -> str | None:
        """Tells of shots that came as embeddings of another model, and so cannot be used."""
        embeddings = self._store.embeddings
        shots = [
            shot
            for shot in label_state.shots.keys() & embeddings.keys() - self._store.pictured
            if not self._is_encoded(shot, label_state)
            and (not once_served or embeddings[shot].served_by in (None, self._group))
        ]
        if not shots:
            return None
        names = sorted(
            {label_state.classes[label_state.shots[shot].class_id].name for shot in shots}
        )
        return (
            f"{len(shots)} shots (of {', '.join(map(repr, names[:5]))}) were taught as embeddings "
            f"of {embeddings[min(shots)].made_by}, so {self.space.model} has no pictures to "
            "encode; go back to that model, or forget those classes first"
        )

    def training_set(
        self, label_state: LabelState, between_batches: Callable[[], None] = lambda: None
    ) -> TrainingSet:
        """Encodes the shots that need it: new ones, and all after a change of model."""
        store, fingerprint = self._store, self._manifest.fingerprint
        pictured = {s: at for s, at in label_state.shots.items() if s in store.pictured}
        of_cameras = pictured.items() if self._manifest.patch_grid else ()
        views = {shot: view for shot, at in of_cameras if (view := view_of(store, shot, at))}
        unencoded = [
            shot
            for shot in pictured
            if not self._is_encoded(shot, label_state)
            or (shot in views and store.patched.get(shot) != fingerprint)
        ]
        if len(unencoded) > 100:
            log.info("Encoding %d shots with %s", len(unencoded), self.space.model)
        size = self._encoder.batch_size
        for start in range(0, len(unencoded), size):
            self._encode(unencoded[start : start + size], views)
            between_batches()
        shots = {s: at for s, at in label_state.shots.items() if self._is_encoded(s, label_state)}
        vectors = b"".join(self._store.embeddings[shot].vector for shot in shots)
        index = {class_id: number for number, class_id in enumerate(label_state.classes)}
        return TrainingSet(
            classes=tuple(label_state.classes.values()),
            shot_ids=tuple(shots),
            embeddings=np.frombuffer(vectors, np.float32).reshape(-1, self.space.dimension),
            labels=np.array([index[at.class_id] for at in shots.values()], np.intp),
            sessions=np.array([at.session for at in shots.values()], np.intp),
            closed_sessions=label_state.closed_sessions,
            views=tuple(
                views.get(shot) if store.patched.get(shot) == fingerprint else None
                for shot in (shots if views else ())
            ),
        )

    def lost(self, label_state: LabelState) -> int:
        """How many shots have neither an embedding nor a picture that can be encoded."""
        store = self._store
        return sum(
            not self._is_encoded(shot, label_state)
            and (shot in store.pictured or shot not in store.embeddings)
            for shot in label_state.shots
        )

    def _is_encoded(self, shot: str, label_state: LabelState) -> bool:
        embedding = self._store.embeddings.get(shot)
        return embedding is not None and (
            embedding.made_by == self._manifest.fingerprint
            or _fits(embedding, [embedding.made_by, *label_state.models.get(shot, ())], self.space)
        )

    def _encode(self, shots: list[str], of_cameras: Container[str]) -> None:
        store, pictures = self._store, {}
        fingerprint, size = self._manifest.fingerprint, self._manifest.image_size
        for shot in shots:
            try:
                (pictures[shot],) = read_views(store.picture(shot) or b"", size)
            except Exception as error:  # it would fail at every start, so it counts as lost
                log.warning("Leaving out the shot %s, whose stored picture is bad: %s", shot, error)
        pixels = np.array([padded(picture, size) for picture in pictures.values()])
        vectors, tokens = self._encoder.encode_with_patches(pixels)
        for row, (shot, picture) in enumerate(pictures.items()):
            # One that another replica has made stays, so that all have the very same.
            if shot not in store.embeddings or store.embeddings[shot].made_by != fingerprint:
                store.set_embedding(shot, Embedding(fingerprint, vectors[row].tobytes()))
            if tokens is not None and shot in of_cameras:
                patches = Patches.of_picture(tokens[row], picture.size, size)
                store.set_patches(shot, fingerprint, to_bytes(patches))


def _fits(embedding: Embedding, models: list[str], space: Space) -> bool:
    return space.model in models and len(embedding.vector) == 4 * space.dimension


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
    except Exception as error:  # a label that stopped training would stop it at every start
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
