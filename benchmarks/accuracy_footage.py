"""Fixed cameras: teach five frames of each state from a clip's first third, and stream the rest.

    python benchmarks/accuracy_footage.py FOLDER

FOLDER holds three clips of intel-iot-devkit/sample-videos (CC BY 4.0). The labels below are
model-labelled, from contact sheets of every `step`th frame.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.evaluation.dataset import Dataset
from egzsl_daemon.evaluation.stream import SHOTS, answer_then_learn, starting_lesson
from egzsl_daemon.media.decode import read_pixels
from egzsl_daemon.media.video import Recording
from egzsl_daemon.model.base_classifier import teach

UNCLEAR = -1


@dataclass(frozen=True)
class Clip:
    name: str
    states: tuple[str, str]
    step: int
    busy: str
    """First and last frames of the second state."""
    unclear: str
    """Frames with a sliver or a shadow of it: streamed, but not scored."""

    def state(self, frame):
        if str(frame) in self.unclear.split():
            return UNCLEAR
        spans = (map(int, span.split("-")) for span in self.busy.split())
        return int(any(first <= frame <= last for first, last in spans))


CLIPS = (
    Clip(
        "car-detection",
        ("empty road", "car"),
        step=3,
        busy="60-102 186-234 321-345",
        unclear="57 105 108 183 237 315 318",
    ),
    Clip(
        "bottle-detection",
        ("bottles", "hand"),
        step=10,
        busy="180-200 350-400 480-520 670-720 830-860 930-950 1060-1090",
        unclear="170 210 330 340 470 530 660 730 820 920 1040 1050",
    ),
    Clip(
        "one-by-one-person-detection",
        ("empty room", "person"),
        step=12,
        busy="72-192 240-444 516-684 756-864 936-1188 1248-1356",
        unclear="60 228 504 696 744 924 1200 1236",
    ),
)


def encode_clip(folder, clip, encoder):
    """Every frame, since a camera's own rate is harder on evolution. Only some are scored."""
    stills = list(Recording(str(folder / f"{clip.name}.mp4")).stills(None))
    size, numbers = encoder.folder.manifest.image_size, range(len(stills))
    pixels = np.stack([read_pixels(still.jpeg, size) for still in stills])
    states = [UNCLEAR if number % clip.step else clip.state(number) for number in numbers]
    return encoder.encode(pixels), np.array(states)


def lessons(states):
    """The shots spread over the first third, then five in a row from its start and from its end."""
    early = [np.flatnonzero(states[: len(states) // 3] == state) for state in (0, 1)]
    spread = [rows[np.linspace(0, len(rows) - 1, SHOTS).round().astype(int)] for rows in early]
    yield "spread", np.concatenate(spread)
    yield "first five", np.concatenate([rows[:SHOTS] for rows in early])
    yield "last five", np.concatenate([rows[-SHOTS:] for rows in early])


def main(folder):
    model = resolve_model(DEFAULT_MODEL)
    text, encoder = TextEncoder(model), ImageEncoder(model)
    print("| Clip | Shots | Frames | Right, frozen | Right, evolving | Unknown |")
    print("| --- " * 6 + "|")
    for clip in CLIPS:
        x, states = encode_clip(folder, clip, encoder)
        rest = slice(len(x) // 3, None)
        scored = states[rest] != UNCLEAR
        for how, shots in lessons(states):
            data = Dataset("", clip.states, x[shots], states[shots], x[rest], states[rest])
            base, cells = teach(starting_lesson(data, "shots"), text), []
            for evolve in ("off", "guarded"):
                learner = Learner(base, evolve)
                answers = [answer_then_learn(learner, frame[None]) for frame in data.test_x]
                said = np.array([a.top[0, 0] if a.known[0] else UNCLEAR for a in answers])[scored]
                cells.append(np.mean(said == data.test_y[scored]))
            figures = " | ".join(f"{100 * c:.1f}" for c in (*cells, np.mean(said == UNCLEAR)))
            print(f"| {clip.name} | {how} | {scored.sum()} | {figures} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
