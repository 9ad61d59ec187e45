"""`evaluate cameras`: accuracy on the user's own labelled footage."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from egzsl_daemon.choices import DEFAULT_MODEL, EvolveMode
from egzsl_daemon.cli.options import Device, Json, Model
from egzsl_daemon.cli.terminal import figure, print_json, print_table, progress_bars, say, warn

if TYPE_CHECKING:
    from egzsl_daemon.evaluation.cameras.scores import Novelty, States

_MOST_COLUMNS = 9
_FIGURES = {
    "states": {
        "right": "Right",
        "names": "Names alone",
        "unknown": "Unknown",
        "sure_wrong": "Sure and wrong",
    },
    "novelty": {"caught": "Caught", "false_alarms": "False alarms", "auroc": "Anomaly AUROC"},
}


def cameras(
    sets: Annotated[
        list[Path],
        typer.Argument(
            help="A folder with a labels.csv of file,camera,seconds,label, or that file.",
            metavar="SET...",
        ),
    ],
    protocol: Annotated[
        Literal["states", "novelty", "both"],
        typer.Option(help="Teach every class, or only the usual one and count the unknowns."),
    ] = "both",
    usual: Annotated[
        list[str] | None,
        typer.Option(
            help="The class that novelty teaches; repeat it for several sets. "
            "Default: the first whose name starts with 'empty' or 'good'.",
            metavar="CLASS",
        ),
    ] = None,
    shots: Annotated[
        int | None, typer.Option(min=1, help="Of each class. Default: 5, and 16 for novelty.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many draws of shots to average.")] = 10,
    together: Annotated[
        bool, typer.Option("--together", help="Teach all sets to one model.")
    ] = False,
    evolve: Annotated[EvolveMode, typer.Option(help="How to learn from the stream.")] = "guarded",
    model: Model = DEFAULT_MODEL,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Teach early frames of fixed cameras, and score the answers to the later ones."""
    from threadpoolctl import threadpool_limits

    from egzsl_daemon.encoder.models import resolve_model
    from egzsl_daemon.encoder.text import TextEncoder
    from egzsl_daemon.evaluation.cameras.footage import encode_sets
    from egzsl_daemon.evaluation.cameras.protocols import Experiment
    from egzsl_daemon.evaluation.cameras.sets import read_sets, usual_classes

    files = read_sets(sets)
    usual_of = partial(usual_classes, wanted=usual or (), needed=protocol == "novelty")
    usual_of(files)  # A slip of the pen should not cost the time of encoding.
    folder = resolve_model(model)
    if not folder.manifest.patch_grid:
        warn(f"{folder.path} gives no patch tokens, so cameras get no heads. Export it again.")
    states, novelty = {}, {}
    with progress_bars() as bars, threadpool_limits(1, "blas"):
        frames = encode_sets(files, folder, device, partial(bars.track, description="Encoding"))
        track = partial(bars.track, description="Seeds")
        experiment = Experiment(TextEncoder(folder), evolve, seeds, shots, together, track)
        if protocol != "novelty":
            states = experiment.states(frames)
        if protocol != "states" and (taught := usual_of(frames)):
            novelty = experiment.novelty(frames, taught)

    results: dict[str, Mapping[str, object]] = {"states": states, "novelty": novelty}
    if json:
        facts = {"model": folder.manifest.name, "evolve": evolve, "seeds": seeds}
        figures = {k: {"sets": v, "mean": _means(k, v)} for k, v in results.items() if v}
        print_json(facts | {"together": together} | figures)
        return
    for name, each in states.items():
        _print_confusion(name, each)
    if novelty:
        _print_catches(novelty)
    for name, by_set in results.items():
        if by_set:
            _print_summary(name, by_set)
    if protocol == "both" and not novelty:
        say("Name the usual class with --usual, to measure novelty too.")


def _means(protocol: str, by_set: Mapping[str, object]) -> dict[str, float | None]:
    columns = {key: [getattr(each, key) for each in by_set.values()] for key in _FIGURES[protocol]}
    return {key: None if None in column else fmean(column) for key, column in columns.items()}


def _print_summary(protocol: str, by_set: Mapping[str, object]) -> None:
    figures = _FIGURES[protocol]
    rows = [(name, [getattr(each, key) for key in figures]) for name, each in by_set.items()]
    if len(rows) > 1:
        rows.append(("Mean", list(_means(protocol, by_set).values())))
    headings = (f"{protocol.capitalize()}, in %", *figures.values())
    print_table(headings, [(name, *map(figure, values)) for name, values in rows])
    say()


def _print_confusion(name: str, states: States) -> None:
    """The columns are numbered like the rows. With too many, each row lists its own mistakes."""
    classes = states.classes
    answered = {label for row in classes.values() for label in row.confusion}
    labels = [*classes, *sorted(answered - classes.keys())]
    listed = len(labels) > _MOST_COLUMNS
    rows = []
    for number, label in enumerate(labels, 1):
        cells: list[object] = []
        if row := classes.get(label):
            cells = [row.frames, figure(row.recall), figure(row.unknown)]
            mistakes = (f"{k} {share:.1f}" for k, share in row.confusion.items() if k != label)
            columns = [f"{row.confusion[k]:.0f}" if k in row.confusion else "." for k in labels]
            cells += ["; ".join(mistakes)] if listed else columns
        rows.append((number, label, *cells))
    answers = ["Taken for"] if listed else [f"as {n}" for n in range(1, len(labels) + 1)]
    say(f"{name}, in %")
    print_table(("", "Class", "Frames", "Recall", "Unknown", *answers), rows)
    say()


def _print_catches(novelty: Mapping[str, Novelty]) -> None:
    rows = [
        (name, each.usual, label, figure(share))
        for name, each in novelty.items()
        for label, share in each.caught_by_class.items()
    ]
    print_table(("Set", "Taught", "Never taught", "Caught"), rows)
    say()
