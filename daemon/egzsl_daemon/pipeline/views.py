"""A frame in the pipeline, and its views: the things in it that each get an answer."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from egzsl_daemon.arrays import Pixels
from egzsl_daemon.media.decode import decoded_for, padded, scaled, within
from egzsl_daemon.media.scene import Scene, shows_nothing
from egzsl_daemon.messages.commands import Box, CameraSetup
from egzsl_daemon.messages.frames import Frame
from egzsl_daemon.model.cameras.patches import Patches, view_name
from egzsl_daemon.pipeline.cameras import WHOLE, Camera

OBJECTS_SIDE = 480


@dataclass(slots=True)
class Job:
    partition: int
    offset: int
    timestamp: int
    frame: Frame
    camera: Camera
    setup: CameraSetup | None
    skipped: bool = False
    picture: Pixels | None = None
    """For a camera that finds objects: the whole frame, no larger than OBJECTS_SIDE."""


@dataclass(slots=True)
class View:
    """The whole frame or one of its regions. One that came as an embedding has no pixels."""

    job: Job
    region: str = WHOLE
    box: Box | None = None
    pixels: Pixels | None = None
    scene: Scene | None = None
    featureless: bool = False
    fitted: tuple[int, int] = (0, 0)
    """The picture's width and height within `pixels`."""
    reused: bool = False
    patches: Patches | None = None

    @property
    def name(self) -> str:
        return view_name(self.job.camera.name, self.region)

    @property
    def sensitivity(self) -> float:
        return self.job.setup.sensitivity if self.job.setup else 1.0


def decode_views(job: Job, picture: bytes, size: int) -> list[View]:
    """The whole frame comes first."""
    boxes = {name: each.box for name, each in job.setup.regions.items()} if job.setup else {}
    views = []
    with decoded_for(picture, size, list(boxes.values())) as whole:
        crops = [scaled(whole, size, box) for box in (None, *boxes.values())]
        if job.setup and job.setup.objects:
            job.picture = np.asarray(within(whole, OBJECTS_SIDE, Image.Resampling.BOX))
    for region, crop in zip([WHOLE, *boxes], crops, strict=True):
        pixels = padded(crop, size)
        looks = Scene.of(pixels), shows_nothing(crop), crop.size
        views.append(View(job, region, boxes.get(region), pixels, *looks))
    return views


def classes_allowed(setup: CameraSetup | None, region: str) -> tuple[str, ...] | None:
    if setup is None:
        return None
    return (region in setup.regions and setup.regions[region].classes) or setup.classes
