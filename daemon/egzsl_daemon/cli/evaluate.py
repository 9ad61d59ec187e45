"""`evaluate`: accuracy on the user's own data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from egzsl_daemon.choices import DEFAULT_MODEL, EvolveMode, Order, Start
from egzsl_daemon.cli.evaluate_cameras import cameras
from egzsl_daemon.cli.options import Device, Head, Json
from egzsl_daemon.cli.terminal import figure, print_json, print_table, progress_bars, say
from egzsl_daemon.errors import UserError
from egzsl_daemon.model.ios import config as ios
from egzsl_daemon.text import printable

if TYPE_CHECKING:
    from egzsl_daemon.evaluation.dataset import Dataset, Trainer
    from egzsl_daemon.evaluation.plots import Plot

app = typer.Typer(help="Measure accuracy on your own data, with the daemon's learning code.")
app.command()(cameras)

Data = Annotated[
    Path,
    typer.Argument(
        help="A folder with train/<class>/ and test/<class>/, or an .npz file of embeddings.",
        metavar="DATA",
    ),
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        help=f"ARCH/TAG, an hf-hub: name or a folder. Default: the file's, or {DEFAULT_MODEL}.",
        envvar="EGZSL_MODEL",
        metavar="MODEL",
    ),
]
PlotFile = Annotated[
    Path | None, typer.Option(help="Draw the curves in a PNG, SVG or PDF file.", metavar="FILE")
]

_MEASURES = {
    "": "Accuracy",
    "h_": "H of classes with and without shots",
    "rare_": "Recall of rare classes",
    "absent_": "Final accuracy on absent classes",
}


@app.command()
def fscil(
    data: Data,
    base: Annotated[int, typer.Option(min=1, help="Classes in the first session.")] = 60,
    way: Annotated[int, typer.Option(min=1, help="Classes in each later session.")] = 5,
    shots: Annotated[int, typer.Option(min=0, help="Shots of each later class.")] = 5,
    base_shots: Annotated[
        int | None, typer.Option(min=0, help="Shots of each base class. Default: all.")
    ] = None,
    head: Head = "linear",
    ablation: Annotated[
        str | None,
        typer.Option(help=f"With --head ios: {', '.join(ios.ABLATIONS)}.", metavar="NAME"),
    ] = None,
    model: Model = None,
    device: Device = "auto",
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Teach classes session by session, and test on all that were taught so far."""
    from egzsl_daemon.evaluation.fscil import run_sessions, summarise

    if ablation is not None and (head != "ios" or ablation not in ios.ABLATIONS):
        raise UserError(f"--ablation needs --head ios, and is one of {', '.join(ios.ABLATIONS)}")
    drawing = _plot(plot, f"{data.name}: learning sessions")
    dataset, trainer = _prepare(data, model, device, head, ios.ABLATIONS.get(ablation or ""))
    sessions = run_sessions(dataset, trainer, base, way, shots, base_shots)
    figures = summarise(sessions)
    if json:
        print_json(figures)
    else:
        print_table(
            ("Session", "Classes", "Accuracy", "Base", "New"),
            [
                (number, s.classes, *map(figure, (s.accuracy, s.base, s.new)))
                for number, s in enumerate(sessions, 1)
            ],
        )
        say("   ".join(f"{k.upper()} {figure(figures[k])}" for k in ("avg", "pd", "nla", "bma")))
    if drawing:
        drawing.sessions(sessions)


@app.command()
def stream(
    data: Data,
    start: Annotated[
        Start,
        typer.Option(help="Five shots of no class, of the first half, or of all."),
    ] = "names",
    order: Annotated[
        Order,
        typer.Option(
            help="Random; in runs of one class; runs with a tenth of the classes rare; "
            "a tenth of the classes alone; with half of them unknown to the model; "
            "or with some far commoner than others."
        ),
    ] = "shuffled",
    seed: Annotated[int, typer.Option(min=0, help="Draws the order.")] = 0,
    evolve: Annotated[EvolveMode, typer.Option(help="How to learn from the stream.")] = "guarded",
    ablation: Annotated[
        Literal[
            "no-momentum-model", "no-class-selection", "no-data-selection", "fixed-threshold", "erm"
        ]
        | None,
        typer.Option(help="With --evolve paper: leave a part out. erm is plain self-training."),
    ] = None,
    head: Head = "linear",
    model: Model = None,
    device: Device = "auto",
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """Stream the test rows, answering each before learning from it, against the frozen model."""
    from egzsl_daemon.adaptation.learner import Learner
    from egzsl_daemon.adaptation.paper import ABLATIONS
    from egzsl_daemon.evaluation.orders import arrange
    from egzsl_daemon.evaluation.stream import play, starting_lesson, summarise

    if ablation and evolve != "paper":
        raise UserError("--ablation changes the paper's method, so it needs --evolve paper")
    drawing = _plot(plot, f"{data.name}: from {start}, {order}")
    dataset, trainer = _prepare(data, model, device, head)
    frames = arrange(dataset, order, seed)
    base = trainer(starting_lesson(frames.data, start), None)
    learner = Learner(base, evolve, ABLATIONS[ablation] if ablation else None)
    outcome = play(learner, frames)
    figures = summarise(outcome, learner, frames, start, order)
    if json:
        print_json(figures)
    else:
        print_table(
            (f"{len(outcome.truth):,} frames, in %", "Frozen", "Evolved"),
            [
                (title, figure(figures[f"{key}frozen"]), figure(figures[f"{key}evolved"]))
                for key, title in _MEASURES.items()
                if f"{key}frozen" in figures
            ],
        )
    if drawing:
        drawing.evolution(outcome)


def _prepare(
    data: Path, model: str | None, device: Device, head: Head, config: ios.IosConfig | None = None
) -> tuple[Dataset, Trainer]:
    from egzsl_daemon.encoder.models import resolve_model
    from egzsl_daemon.encoder.text import TextEncoder
    from egzsl_daemon.evaluation.dataset import Dataset
    from egzsl_daemon.evaluation.folders import encode_dataset, list_examples
    from egzsl_daemon.model.base_classifier import teach

    if data.is_dir():
        train, test = list_examples(data / "train"), list_examples(data / "test")
        folder = resolve_model(model or DEFAULT_MODEL)
        with progress_bars() as bars:
            dataset = encode_dataset(
                train, test, folder, device, lambda rows: bars.track(rows, description="Encoding")
            )
    else:
        dataset = Dataset.load(data)
        folder = resolve_model(model or dataset.model)
        name, dimension = folder.manifest.name, folder.manifest.dimension
        if dataset.model != name:
            raise UserError(f"{data} holds embeddings of {dataset.model}, not of {name}")
        if not dataset.train_x.shape[1] == dataset.test_x.shape[1] == dimension:
            raise UserError(f"the rows in {data} must have {dimension} numbers, as {name} gives")
    text = TextEncoder(folder)
    return dataset, lambda training_set, previous: teach(training_set, text, head, previous, config)


def _plot(path: Path | None, title: str) -> Plot | None:
    from egzsl_daemon.evaluation.plots import Plot

    return Plot(path, printable(title)) if path else None
