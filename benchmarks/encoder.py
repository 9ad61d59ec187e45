"""The image encoder alone against a peer's, for each shape of frame, in interleaved rounds.

pip install '.[dev,benchmarks]'
python benchmarks/encoder.py --photos FOLDER [--peer torch-fp16]
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import peers
from harness import plain_onnx
from PIL import Image, ImageOps

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.media.files import files_under, is_picture

HEIGHTS = {"16:9": 126, "4:3": 168, "square": 224}


def framed(path, height):
    picture = ImageOps.fit(Image.open(path).convert("RGB"), (peers.SIZE, height))
    return np.asarray(ImageOps.pad(picture, (peers.SIZE, peers.SIZE)))


def rate(encode, batch, seconds):
    pictures, started = 0, time.perf_counter()
    while (spent := time.perf_counter() - started) < seconds:
        pictures += len(encode(batch))
    return pictures / spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="any folder of photos")
    parser.add_argument("--peer", default="openvino")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.5)
    options = parser.parse_args()
    encoder = ImageEncoder(resolve_model(DEFAULT_MODEL))
    peer = peers.open_engine(options.peer, plain_onnx(options.peer))
    exact = peers.open_engine("torch-fp32", None)
    photos = list(filter(is_picture, files_under(options.photos)))
    photos = np.random.default_rng(0).choice(photos, encoder.batch_size)
    print(f"{encoder.provider}, {encoder.precision}, against {options.peer}")
    for shape, height in HEIGHTS.items():
        pixels = np.stack([framed(path, height) for path in photos])
        floats = np.ascontiguousarray(peers.normalised(pixels))
        expected = exact(floats)
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
        cosine = (encoder.encode(pixels) * expected).sum(axis=1).mean()
        peer(floats)
        rounds = [
            (rate(encoder.encode, pixels, options.seconds), rate(peer, floats, options.seconds))
            for _ in range(options.rounds)
        ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median(ours / theirs for ours, theirs in rounds)
        print(f"  {shape:7} {ours:.1f}/s against {theirs:.1f}/s: {ratio:.2f}x, cosine {cosine:.4f}")


if __name__ == "__main__":
    main()
