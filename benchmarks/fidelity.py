"""How closely the served encoder follows open_clip, decoding included.

    python benchmarks/fidelity.py --images SET... --clips VIDEO...
    python benchmarks/fidelity.py --framing SET... --backgrounds VIDEO...

A SET has train/<class>/ and test/<class>/ folders of pictures. The standard is open_clip in fp32,
on a full decode by Pillow with its `longest` framing. Top-1 is by class name.
"""

import argparse
import hashlib
import io
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

import egzsl_export  # noqa: F401 (sets up the hub before open_clip imports it)
from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import cache_path, resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.media.decode import decoded_for, read_pixels, to_pixels
from egzsl_daemon.media.scene import Scene
from egzsl_daemon.pipeline.reuse import REFRESH_FRAMES

FULL_HD = (1920, 1080)
WIDE = (640, 360)


class Encoders:
    def __init__(self, model, device):
        self.folder = resolve_model(model)
        self.size = self.folder.manifest.image_size
        self.image = ImageEncoder(self.folder, device)
        self.text = TextEncoder(self.folder)

    def served(self, files):
        return self.image.encode(np.stack([read_pixels(file, self.size) for file in files]))

    def names(self, classes):
        return self.text.encode([f"a photo of a {name.replace('_', ' ')}." for name in classes])

    def standard(self, files):
        """Kept on disk, since this is the slow side."""
        kept = cache_path() / "fidelity" / self.folder.manifest.fingerprint
        kept.mkdir(parents=True, exist_ok=True)
        paths = [kept / f"{hashlib.sha256(file).hexdigest()}.npy" for file in files]
        for file, path in zip(files, paths, strict=True):
            if not path.exists():
                picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
                np.save(path, self._open_clip(picture))
        return np.stack([np.load(path) for path in paths])

    @cached_property
    def _open_clip(self):
        import open_clip
        import torch

        from egzsl_export.source import load_source

        manifest = self.folder.manifest
        model = load_source(manifest.name).model
        preprocess = open_clip.image_transform(
            self.size, False, manifest.mean, manifest.std, resize_mode="longest"
        )

        @torch.inference_mode()
        def encode(picture):
            return model.encode_image(preprocess(picture)[None], normalize=True)[0].numpy()

        return encode


def spread(items, most):
    """At most so many, evenly spaced."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]


def jpeg(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


def cosines(served, standard):
    each = np.sum(served * standard, axis=1)
    return f"cosine {each.mean():.4f} (lowest {each.min():.4f}) over {len(each)}"


def report_images(encoders, folder, most, wide):
    classes = sorted(path.name for path in (folder / "test").iterdir() if path.is_dir())
    paths = spread(sorted((folder / "test").glob("*/*")), most)
    truth = np.array([classes.index(path.parent.name) for path in paths])
    files = [
        jpeg(ImageOps.fit(Image.open(path).convert("RGB"), FULL_HD)) if wide else path.read_bytes()
        for path in paths
    ]
    names = encoders.names(classes)
    served, standard = encoders.served(files), encoders.standard(files)
    ours, theirs = ((vectors @ names.T).argmax(axis=1) for vectors in (served, standard))
    print(
        f"{folder.name}: {cosines(served, standard)}; top-1 {np.mean(ours == truth):.2%} against "
        f"{np.mean(theirs == truth):.2%}, the same answer for {np.mean(ours == theirs):.1%}"
    )


def report_clip(encoders, path, most):
    with av.open(path) as video:
        frames = [jpeg(frame.to_image()) for frame in video.decode(video=0)]
    encoded, reused = [], []
    last_scene, reuses = None, 0
    for file in frames:
        with decoded_for(file, encoders.size, []) as picture:
            scene = Scene.of(picture)
        # As for a camera that has the longest time between refreshes.
        if last_scene is None or reuses >= 2 * REFRESH_FRAMES or scene.differs_from(last_scene):
            last_scene, reuses = scene, 0
            encoded.append(file)
        else:
            reuses += 1
            reused.append((encoded[-1], file))

    def compare(pairs):
        if not pairs:
            return "none"
        used, true = zip(*pairs, strict=True)
        return cosines(encoders.served(used), encoders.standard(true))

    sample = spread(encoded, most // 2)
    enlarged = [jpeg(Image.open(io.BytesIO(file)).resize(FULL_HD)) for file in sample]
    print(f"{path.name}: {len(reused) / len(frames):.0%} of {len(frames)} frames reused")
    print(f"  reused: {compare(spread(reused, most))}")
    print(f"  encoded: {compare([(file, file) for file in sample])}")
    print(f"  encoded, as 1080p JPEGs: {compare([(file, file) for file in enlarged])}")


def report_framing(encoders, folder, videos):
    """Padding against squashing, on 16:9 pictures made from a training photo of each class."""
    classes = sorted(path for path in (folder / "train").iterdir() if path.is_dir())
    backgrounds = []
    for path in videos:
        with av.open(path) as video:
            backgrounds.append(next(video.decode(video=0)).to_image().resize(WIDE))
    side = WIDE[1] * 3 // 5
    made = {"cut": [], "pasted": []}
    for index, path in enumerate(classes):
        first, second = (Image.open(file).convert("RGB") for file in sorted(path.iterdir())[:2])
        made["cut"].append(ImageOps.fit(first, WIDE))
        frame = backgrounds[index % len(backgrounds)].copy()
        place = (index * 53 % (WIDE[0] - side), index * 31 % (WIDE[1] - side))
        frame.paste(ImageOps.fit(second, (side, side)), place)
        made["pasted"].append(frame)

    names, size = encoders.names(path.name for path in classes), encoders.size
    for how, pictures in made.items():
        padded = np.stack([to_pixels(picture, size) for picture in pictures])
        squashed = np.stack([picture.resize((size, size)) for picture in pictures])
        pad, squash = (
            np.mean((encoders.image.encode(pixels) @ names.T).argmax(axis=1) == range(len(names)))
            for pixels in (padded, squashed)
        )
        print(f"{folder.name}, {how}: top-1 {pad:.0%} padded, {squash:.0%} squashed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=Path, nargs="+", default=[], metavar="SET")
    parser.add_argument("--wide", action="store_true", help="cut the images to 1080p JPEGs")
    parser.add_argument("--clips", type=Path, nargs="+", default=[], metavar="VIDEO")
    parser.add_argument("--framing", type=Path, nargs="+", default=[], metavar="SET")
    parser.add_argument("--backgrounds", type=Path, nargs="+", metavar="VIDEO")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--most-images", type=int, default=1000, help="compared from each set")
    parser.add_argument("--most-frames", type=int, default=40, help="compared from each clip")
    options = parser.parse_args()
    if options.framing and not options.backgrounds:
        parser.error("--framing needs --backgrounds")

    encoders = Encoders(options.model, options.device)
    print(f"{encoders.folder.manifest.name}, {encoders.image.precision}, {encoders.image.provider}")
    for folder in options.images:
        report_images(encoders, folder, options.most_images, options.wide)
    for path in options.clips:
        report_clip(encoders, path, options.most_frames)
    for folder in options.framing:
        report_framing(encoders, folder, options.backgrounds)


if __name__ == "__main__":
    main()
