"""The latest frame of a bounded number of cameras."""

import threading
from collections import OrderedDict
from itertools import takewhile

from egzsl_daemon.pipeline.cameras import WHOLE
from egzsl_daemon.pipeline.classify import Batch
from egzsl_daemon.web.samples import FrameSample, size_of

CAMERAS, BYTES = 64, 64 * 2**20


class LiveView:
    """It follows the first cameras to arrive, and makes room for any that a browser asks for."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, list[FrameSample]] = OrderedDict()  # the most wanted last
        self._lock = threading.Lock()

    def update(self, batches: list[Batch]) -> None:
        newest = {
            view.job.camera.name: (batch, index)
            for batch in batches
            for index, view in enumerate(batch.views)
            if view.region == WHOLE
        }
        with self._lock:
            for name in newest:
                if len(self._latest) >= CAMERAS:
                    break
                if name not in self._latest:
                    self._latest[name] = []
                    self._latest.move_to_end(name, last=False)
            for name in self._latest:
                if name in newest:
                    self._latest[name] = _views(*newest[name])
            held = sum(size_of(views) for views in self._latest.values() if views)
            while held > BYTES:
                _, views = self._latest.popitem(last=False)
                held -= size_of(views) if views else 0

    def follow(self, camera: str) -> list[FrameSample]:
        """The whole frame, its regions, its objects. Empty until one comes while it is followed."""
        with self._lock:
            views = self._latest.setdefault(camera, [])
            self._latest.move_to_end(camera)
            if len(self._latest) > CAMERAS:
                self._latest.popitem(last=False)
        return views


def _views(batch: Batch, first: int) -> list[FrameSample]:
    job = batch.views[first].job
    rows = takewhile(lambda row: batch.views[row].job is job, range(first, len(batch.views)))
    objects = batch.objects.get((job.partition, job.offset))
    return [FrameSample.of(batch, row) for row in rows] + [
        FrameSample.of_object(batch, job, found) for found in (objects.found if objects else ())
    ]
