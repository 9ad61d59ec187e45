"""Views to embeddings, encoding only those that have changed."""

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.model.cameras.patches import Patches
from egzsl_daemon.pipeline.cameras import CachedEmbedding
from egzsl_daemon.pipeline.views import View

REFRESH_MILLISECONDS = 1_000


def embed(views: list[View], encoder: ImageEncoder, reuse: bool, with_patches: bool) -> Floats:
    """One row a view. It fills in each view's `reused` and `patches`."""
    dimension = encoder.folder.manifest.dimension
    embeddings: list[Floats | bytes] = []
    pictured: list[tuple[View, CachedEmbedding]] = []
    for view in views:
        job = view.job
        if view.scene is None:
            embeddings.append(job.frame.content)
            continue
        # Frames that name no camera may come from many.
        may_reuse = reuse and job.camera.name != "" and (job.setup is None or job.setup.reuse)
        cached = job.camera.cache.get(view.region) if may_reuse else None
        # Comparing with the last encoded picture, not the previous one, lets a slow change add up.
        view.reused = (
            cached is not None
            and abs(job.timestamp - cached.timestamp) < REFRESH_MILLISECONDS
            and not view.scene.differs_from(cached.scene)
        )
        if cached is None or not view.reused:
            # The encoder fills this in below, also for later frames of the batch that reuse it.
            cached = CachedEmbedding(view.scene, job.timestamp, np.empty(dimension, np.float32))
            if may_reuse and job.camera.regular:
                job.camera.cache[view.region] = cached
        embeddings.append(cached.embedding)
        pictured.append((view, cached))
    if changed := [(view, cached) for view, cached in pictured if not view.reused]:
        _encode(changed, encoder, with_patches)
    for view, cached in pictured:
        view.patches = cached.patches
    return np.array(embeddings, np.float32).reshape(-1, dimension)


def _encode(
    changed: list[tuple[View, CachedEmbedding]], encoder: ImageEncoder, with_patches: bool
) -> None:
    pixels = np.array([view.pixels for view, _ in changed])
    vectors, tokens = (
        encoder.encode_with_patches(pixels) if with_patches else (encoder.encode(pixels), None)
    )
    for row, (view, cached) in enumerate(changed):
        cached.embedding[:] = vectors[row]
        if tokens is not None:
            cached.patches = Patches.of_picture(tokens[row], view.fitted, pixels.shape[1])
