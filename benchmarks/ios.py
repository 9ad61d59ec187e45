"""The IOS head's fast form: what it costs beside the image encoder, and how faithful it is.

    python benchmarks/ios.py cost EMBEDDINGS.npz
    python benchmarks/ios.py agreement EMBEDDINGS.npz

Both use the head that `evaluate fscil --head ios --base-shots 50` ends with. Its sessions come
from the cache if that command has run, and are trained first if not.
"""

import argparse
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.ios import head as serving
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.plan import plan_sessions
from egzsl_daemon.model.ios.training import Trainer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.ios import PlainForm

WAY = SHOTS = 5
ENCODINGS = 64


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cost(folder, training_set, head, frames):
    encoder = ImageEncoder(folder, "cpu")
    pixels = folder.reference().pixels
    batch = pixels[np.arange(encoder.batch_size) % len(pixels)]
    rounds = range(max(1, ENCODINGS // len(batch)))
    encoder.encode(batch)
    encoding = seconds(lambda: [encoder.encode(batch) for _ in rounds]) / len(rounds) / len(batch)
    print(f"One encoding ({encoder.precision}): {1000 * encoding:.1f} ms")

    def report(title, answer, frames, size=1):
        starts = range(0, len(frames), size)
        each = seconds(lambda: [answer(frames[at : at + size]) for at in starts]) / len(frames)
        print(f"{title}: {1000 * each:.2f} ms a frame, {each / encoding:.1%} of an encoding")

    def forgetfully(frame):
        head.classifiers = serving.Classifiers(head.tower)
        head.logits(frame)

    report("One frame at a time, no classifier ever kept", forgetfully, frames[:200])
    for first in range(0, len(frames), 1000):
        report(f"One frame at a time, from frame {first:,}", head.logits, frames[first:][:1000])
    head.classifiers = serving.Classifiers(head.tower)
    report("In the encoder's batches, from frame 0", head.logits, frames[:1000], len(batch))

    *_, plan = plan_sessions(training_set, "")
    session = seconds(
        lambda: Trainer(head.tower, IosConfig(), training_set, plan, head.sessions[:-1]).train()
    )
    print(f"The last session, {len(plan.shots)} shots: {session:.1f} s, ", end="")
    print(f"{session / encoding:.0f} encodings")


def agreement(folder, head, frames, plain_frames):
    fast = head.logits(frames).argmax(axis=1)

    def report(title, logits):
        same = int((fast[: len(logits)] == logits.argmax(axis=1)).sum())
        print(f"{title}: the same top class on {same} of {len(logits)}, {same / len(logits):.1%}")

    with patch.multiple(serving, SHORTLIST=len(head.classes), SHORTLIST_MARGIN=np.inf):
        batches = np.array_split(frames, 1 + len(frames) // 100)
        report("Every class, rounded weights", np.concatenate([head.logits(x) for x in batches]))

    # Only the padding is cut, which changes no result.
    spans, x = [served.span for served in head.classes], frames[:plain_frames]
    report("Plain form", PlainForm(folder).logits(x, spans, head.pool, head.tower.encode).numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["cost", "agreement"])
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--base", type=int, default=60)
    parser.add_argument("--base-shots", type=int, default=50)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--plain-frames", type=int, default=200, help="50 GFLOP each")
    options = parser.parse_args()

    data = Dataset.load(options.embeddings)
    folder, base, total = resolve_model(data.model), options.base, len(data.classes)
    training_set = data.training_set(
        [options.base_shots if c < base else SHOTS for c in range(total)],
        [1 if c < base else 2 + (c - base) // WAY for c in range(total)],
    )
    head = teach(training_set, TextEncoder(folder), "ios").head
    frames = np.random.default_rng(0).permutation(data.test_x)[: options.frames]
    print(f"{total} classes, {len(head.pool.keys)} pairs, {torch.get_num_threads()} threads")
    if options.measure == "cost":
        cost(folder, training_set, head, frames)
    else:
        agreement(folder, head, frames, options.plain_frames)


if __name__ == "__main__":
    main()
