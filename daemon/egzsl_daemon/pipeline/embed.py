"""Views to embeddings, encoding only those that have changed."""

import numpy as np

from egzsl_daemon.arrays import Floats, Pixels
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.pipeline.cameras import CachedEmbedding
from egzsl_daemon.pipeline.views import View

REFRESH_MILLISECONDS = 1_000


def embed(views: list[View], encoder: ImageEncoder, reuse: bool) -> Floats:
    """One row a view. It marks the views whose last embedding still stands as `reused`."""
    dimension = encoder.folder.manifest.dimension
    embeddings: list[Floats | bytes] = []
    to_encode: list[tuple[Pixels, Floats]] = []
    for view in views:
        job = view.job
        if view.pixels is None or view.scene is None:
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
            to_encode.append((view.pixels, cached.embedding))
            if may_reuse and job.camera.regular:
                job.camera.cache[view.region] = cached
        embeddings.append(cached.embedding)
    if to_encode:
        encoded = encoder.encode(np.stack([pixels for pixels, _ in to_encode]))
        for (_, embedding), vector in zip(to_encode, encoded, strict=True):
            embedding[:] = vector
    return np.array(embeddings, np.float32).reshape(-1, dimension)
