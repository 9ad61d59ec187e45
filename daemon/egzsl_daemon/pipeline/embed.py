"""Views to embeddings, encoding only those that have changed."""

from itertools import groupby

import numpy as np

from egzsl_daemon.arrays import Floats
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.model.cameras.patches import Patches
from egzsl_daemon.pipeline.reuse import to_encode
from egzsl_daemon.pipeline.view_cache import Encoded, Key, ViewCache
from egzsl_daemon.pipeline.views import View, crop_missing


def embed(views: list[View], encoder: ImageEncoder, cache: ViewCache, with_patches: bool) -> Floats:
    """One row a view. It fills in each view's `reused`, `featureless` and `patches`."""
    manifest = encoder.folder.manifest
    pictured = [view for view in views if view.scene]
    sources: list[Encoded] = []
    latest: dict[Key, Encoded] = {}  # A later frame of the batch may reuse an earlier one.
    for _, group in groupby(pictured, lambda view: id(view.job)):
        frame = list(group)
        reusing = frame[0].job.may_reuse
        found = (reusing and (latest.get(view.key) or cache.get(view.key)) for view in frame)
        last = [each if each and each.with_patches >= with_patches else None for each in found]
        changed = to_encode(frame, last)
        crop_missing([frame[place] for place in changed], manifest.image_size)
        for place, (view, source) in enumerate(zip(frame, last, strict=True)):
            if source is None or place in changed:
                assert view.scene
                to_fill = np.empty(manifest.dimension, np.float32)
                source = Encoded(view.scene, to_fill, with_patches, view.featureless)
            else:
                view.reused, view.featureless = True, source.featureless
                source.reuses += 1
            sources.append(source)
            if reusing:
                latest[view.key] = source
    fresh = [pair for pair in zip(pictured, sources, strict=True) if not pair[0].reused]
    for start in range(0, len(fresh), encoder.batch_size):
        _encode(fresh[start : start + encoder.batch_size], encoder, with_patches)
    for view, source in zip(pictured, sources, strict=True):
        view.patches = source.patches
        if view.job.may_reuse:
            cache.keep(view.key, source, on_trial=not (view.job.camera.regular or view.job.setup))
    encoded = iter(sources)
    rows = [next(encoded).embedding if view.scene else view.job.frame.content for view in views]
    return np.array(rows, np.float32).reshape(-1, manifest.dimension)


def _encode(fresh: list[tuple[View, Encoded]], encoder: ImageEncoder, with_patches: bool) -> None:
    pixels = np.array([view.pixels for view, _ in fresh])
    vectors, tokens = (
        encoder.encode_with_patches(pixels) if with_patches else (encoder.encode(pixels), None)
    )
    for row, (view, source) in enumerate(fresh):
        source.embedding[:] = vectors[row]
        if tokens is not None:
            source.patches = Patches.of_picture(tokens[row], view.fitted, pixels.shape[1])
