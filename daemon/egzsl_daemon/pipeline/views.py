"""A frame in the pipeline, and its views: the things in it that each get an answer."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Mask, Pixels
from egzsl_daemon.media.decode import decoded_for, padded, scaled, within
from egzsl_daemon.media.scene import Scene, shows_nothing
from egzsl_daemon.messages.commands import Box, CameraSetup
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.model.cameras.patches import Patches, view_name
from egzsl_daemon.pipeline.cameras import WHOLE, Camera
from egzsl_daemon.pipeline.view_cache import Encoded, Key, ViewCache

OBJECTS_SIDE = 480
CROPS_AHEAD = 16
"""A frame with more changed views is cropped when its turn comes, or the queue would hold GBs."""


@dataclass(slots=True)
class Job:
    partition: int
    offset: int
    timestamp: int
    frame: Frame
    camera: Camera
    setup: CameraSetup | None
    skipped: bool = False
    may_reuse: bool = False
    picture: Pixels | None = None
    """For a camera that finds objects: the whole frame, no larger than OBJECTS_SIDE."""

    @property
    def boxes(self) -> dict[str, Box]:
        return {name: each.box for name, each in self.setup.regions.items()} if self.setup else {}


@dataclass(slots=True)
class View:
    """The whole frame or one of its regions. One that came as an embedding has no scene."""

    job: Job
    region: str = WHOLE
    box: Box | None = None
    scene: Scene | None = None
    matched: Encoded | None = None
    """What the decoder found it unchanged from. By its turn there may be a newer one."""
    pixels: Pixels | None = None
    """What the encoder is given. A view that is reused may have none."""
    featureless: bool = False
    fitted: tuple[int, int] = (0, 0)
    """The picture's width and height within `pixels`."""
    reused: bool = False
    patches: Patches | None = None

    @property
    def name(self) -> str:
        return view_name(self.job.camera.name, self.region)

    @property
    def key(self) -> Key:
        return self.job.camera.name, self.region, self.box

    @property
    def sensitivity(self) -> float:
        return self.job.setup.sensitivity if self.job.setup else 1.0

    def differs_from(self, encoded: Encoded, ignoring: Mask | None = None) -> bool:
        return self.scene is None or self.scene.differs_from(encoded.scene, ignoring)

    def crop(self, picture: Image.Image, size: int) -> None:
        part = scaled(picture, size, self.box)
        self.pixels, self.featureless = padded(part, size), shows_nothing(part)
        self.fitted = part.size


def decode_views(job: Job, data: bytes, size: int, cache: ViewCache) -> list[View]:
    """The whole frame comes first. Only those that seem to have changed are cropped."""
    boxes, clock = job.boxes, [job.setup.clock] if job.setup and job.setup.clock else []
    with decoded_for(data, size, list(boxes.values())) as picture:
        views = [
            View(job, region, box, Scene.of(picture, box, clock))
            for region, box in {WHOLE: None, **boxes}.items()
        ]
        for view in views if job.may_reuse else ():
            if (last := cache.get(view.key)) and not view.differs_from(last):
                view.matched = last
        changed = [view for view in views if view.matched is None]
        for view in changed if len(changed) <= CROPS_AHEAD + 1 else ():
            view.crop(picture, size)
        if job.setup and job.setup.objects:
            job.picture = np.asarray(within(picture, OBJECTS_SIDE, Image.Resampling.BOX))
    return views


def crop_missing(views: list[View], size: int) -> None:
    """Decode their frame again for those that the decoder did not crop."""
    if missing := [view for view in views if view.pixels is None]:
        job = missing[0].job
        assert isinstance(job.frame.content, bytes)
        with decoded_for(job.frame.content, size, list(job.boxes.values())) as picture:
            for view in missing:
                view.crop(picture, size)


def classes_allowed(setup: CameraSetup | None, region: str) -> tuple[str, ...] | None:
    if setup is None:
        return None
    return (region in setup.regions and setup.regions[region].classes) or setup.classes
