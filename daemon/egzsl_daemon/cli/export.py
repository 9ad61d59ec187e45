"""`egzsl-daemon export`"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import print_json, print_table, warn
from egzsl_daemon.errors import UserError

if TYPE_CHECKING:
    from egzsl_daemon.encoder.check import Check
    from egzsl_daemon.encoder.folder import ModelFolder


def export(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Where to write. Default: only the cache.", metavar="[FOLDER]"),
    ] = None,
    model: options.Model = DEFAULT_MODEL,
    check: Annotated[
        bool, typer.Option("--check", help="Verify provider, parity and rate on this host.")
    ] = False,
    device: options.Device = "auto",
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Write an ONNX model folder, for a host with no network.

    Copy the folder there and pass it to `run` as --model. `export --check --model FOLDER` tests it.
    """
    from egzsl_daemon.encoder.check import check as run_check
    from egzsl_daemon.encoder.models import resolve_model

    exported = _write(model, folder) if folder else resolve_model(model)
    checked = run_check(exported, device) if check else None
    if json:
        print_json({"folder": str(exported.path), "manifest": exported.manifest, "check": checked})
    else:
        print_table(("", ""), _rows(exported, checked))
    if checked and checked.faults:
        raise UserError(f"The check failed: {'; '.join(checked.faults)}.")


def _write(model: str, target: Path) -> ModelFolder:
    from egzsl_daemon.encoder.folder import MANIFEST, ModelFolder
    from egzsl_daemon.encoder.models import resolve_model
    from egzsl_daemon.encoder.own_weights import CONFIG

    if (target / CONFIG).exists():
        raise UserError(f"{target} holds open_clip weights. Name another folder.")
    present = None
    with suppress(UserError):
        if (found := ModelFolder.open(target)).manifest.name == model:
            present = found
    if present and present.manifest.patch_grid:
        return present  # With no need of the network, which this host may lack.
    try:
        target.mkdir(parents=True, exist_ok=True)
        if (target / MANIFEST).exists() and not any(target.glob("*.onnx")):
            raise UserError(f"{target} has a {MANIFEST} of its own. Name another folder.")
        return resolve_model(model).copy_to(target)
    except OSError as error:
        raise UserError(f"Cannot write to {target}: {error.strerror}.") from error
    except UserError as error:
        if present is None:
            raise
        warn(f"{target} stays as it is, with no patch tokens. {error}")
        return present


def _rows(exported: ModelFolder, checked: Check | None) -> list[tuple[str, str]]:
    manifest, grid = exported.manifest, exported.manifest.patch_grid
    graphs = ", ".join(f"{precision} {cosine:.4f}" for precision, cosine in manifest.parity.items())
    rows = [
        ("Model", f"{manifest.name}, fingerprint {manifest.fingerprint}"),
        ("Folder", f"{exported.path} ({sum(manifest.files.values()) / 1e6:,.0f} MB)"),
        ("Cosine at export", graphs),
        ("Patch tokens", f"{grid} x {grid}" if grid else "none, so no anomaly scores"),
    ]
    if checked:
        rows += [
            ("Device", f"{checked.provider}, {checked.precision}"),
            ("Cosine here", f"images {checked.image_cosine:.4f}, texts {checked.text_cosine:.4f}"),
            ("Encoder alone", f"{checked.frames_per_second:,.1f} frames a second"),
            ("Check", "failed" if checked.faults else "passed"),
        ]
    return rows
