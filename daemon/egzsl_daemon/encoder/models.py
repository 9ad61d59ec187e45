"""From the value of `--model` to an exported folder, exporting on first use."""

import logging
import re
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.folder import ModelFolder
from egzsl_daemon.encoder.own_weights import OwnWeights
from egzsl_daemon.errors import UserError

__all__ = ["ModelFolder", "cache_path", "resolve_model"]

log = logging.getLogger(__name__)

_MODEL_NAME = re.compile(r"(hf-hub:)?\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


def cache_path() -> Path:
    return user_cache_path("egzsl-daemon", appauthor=False)


def resolve_model(name: str) -> ModelFolder:
    """The folder for ARCH/TAG, an `hf-hub:` name or a path. Only a first use needs a network."""
    if given := _as_folder(name):
        own = OwnWeights.find(given)
        return _cached(own.model_name(), given) if own else ModelFolder.open(given)
    if not _MODEL_NAME.fullmatch(name):
        raise UserError(
            f"The model {name!r} is not a folder, an ARCH/TAG such as {DEFAULT_MODEL}, "
            "or an hf-hub:OWNER/NAME."
        )
    return _cached(name)


def _as_folder(name: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # Too long for a path, or no such user's home.
        if name and (given := Path(name).expanduser()).is_dir():
            return given.absolute()
    return None


def _cached(name: str, weights: Path | None = None) -> ModelFolder:
    cached = cache_path() / "models" / re.sub("[:/]", "--", name)
    with suppress(UserError):
        if (folder := ModelFolder.open(cached)).manifest.patch_grid:
            return folder
    try:
        _export(name, cached, weights)
    except UserError as error:
        with suppress(UserError):
            folder = ModelFolder.open(cached)
            log.warning("Using an export of %s that has no patch tokens. %s", name, error)
            return folder
        raise
    return ModelFolder.open(cached)


def _export(name: str, target: Path, weights: Path | None) -> None:
    """In a child, which takes torch's memory with it and stops when its stdin closes."""
    if find_spec("open_clip") is None:
        raise UserError(
            f"Exporting {weights or name} needs open_clip and torch, which this installation "
            "leaves out. Run `egzsl-daemon export FOLDER` elsewhere and pass that folder as "
            "--model."
        )
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "egzsl_export", name, target, *([weights] if weights else [])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,  # Ctrl-C reaches only us, so the child prints no traceback.
    ) as child:
        assert child.stdout is not None
        refusal = child.stdout.read().strip()
        status = child.wait()
    if status != 0:
        raise UserError(
            refusal
            or f"The export of {name} stopped with status {status}. If memory ran out, run "
            "`egzsl-daemon export FOLDER` on a larger host and pass that folder as --model."
        )
