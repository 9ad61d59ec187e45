"""Session and evolution curves, as picture files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.fscil import SessionScore
from egzsl_daemon.evaluation.stream import StreamResult

FORMATS = (".png", ".svg", ".pdf")
POINTS = 200


@dataclass(frozen=True)
class Plot:
    path: Path
    title: str

    def __post_init__(self) -> None:
        """Refuses now what would otherwise fail after a long run."""
        if find_spec("matplotlib") is None:
            raise UserError("--plot needs matplotlib: pip install 'egzsl-daemon[plot]'")
        if self.path.suffix.lower() not in FORMATS:
            raise UserError(f"--plot takes a file that ends in one of {', '.join(FORMATS)}")
        if not self.path.parent.is_dir():
            raise UserError(f"--plot: the folder {self.path.parent} does not exist")

    def sessions(self, sessions: list[SessionScore]) -> None:
        curves = {
            "all classes": [session.accuracy for session in sessions],
            "base classes": [session.base for session in sessions],
            "new classes": [np.nan if s.new is None else s.new for s in sessions],
        }
        self._draw([s.classes for s in sessions], curves, "Classes taught", "Accuracy (%)", "o")

    def evolution(self, outcome: StreamResult) -> None:
        frames = np.unique(np.linspace(0, len(outcome.truth), POINTS + 1)[1:].clip(1).astype(int))
        curves = {
            name: (100 * right.cumsum()[frames - 1] / frames).tolist()
            for name, right in (("frozen", outcome.frozen), ("evolved", outcome.evolved))
        }
        self._draw(frames.tolist(), curves, "Frames", "Accuracy so far (%)", "")

    def _draw(
        self,
        x: Sequence[int],
        curves: Mapping[str, Sequence[float]],
        across: str,
        up: str,
        marker: str,
    ) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4), dpi=150, layout="constrained")
        axes = figure.subplots()
        for name, y in curves.items():
            axes.plot(x, y, marker=marker, label=name)
        axes.set_title(self.title, parse_math=False)
        axes.set(xlabel=across, ylabel=up)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
        try:
            figure.savefig(self.path)
        except OSError as error:
            raise UserError(f"cannot write {self.path}: {error.strerror}") from error
