"""The `egzsl-daemon` command."""

import sys
import traceback
from typing import Annotated, Any

import typer

from egzsl_daemon.cli import evaluate, manage
from egzsl_daemon.cli.bench import bench
from egzsl_daemon.cli.cameras import cameras
from egzsl_daemon.cli.classify import classify
from egzsl_daemon.cli.console import console
from egzsl_daemon.cli.demo import demo
from egzsl_daemon.cli.export import export
from egzsl_daemon.cli.history import history
from egzsl_daemon.cli.notify import notify
from egzsl_daemon.cli.publish import publish
from egzsl_daemon.cli.run import run
from egzsl_daemon.cli.status import status
from egzsl_daemon.cli.teach import teach
from egzsl_daemon.cli.terminal import leave, say, start_logging, warn, without_passwords
from egzsl_daemon.cli.topics import topics
from egzsl_daemon.cli.watch import watch
from egzsl_daemon.errors import UserError

# Rich tracebacks would print local variables, and so perhaps a password.
app = typer.Typer(name="egzsl-daemon", pretty_exceptions_enable=False, add_completion=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("egzsl-daemon"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """A camera classifier for the edge that keeps learning: frames in from Kafka, labels out."""


for command in (
    run,
    console,
    demo,
    publish,
    teach,
    classify,
    watch,
    notify,
    history,
    status,
    topics,
    export,
    bench,
):
    app.command()(command)
for name in ("classes", "checkpoints", "evolution"):
    app.add_typer(getattr(manage, name), name=name)
app.add_typer(cameras, name="cameras")
app.add_typer(evaluate.app, name="evaluate")


def _hide_flag_types(command: Any) -> None:
    """Typer's help shows <bool> beside a flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    start_logging()
    try:
        arguments = sys.argv[1:] or ["--help"]
        command = typer.main.get_command(app)
        _hide_flag_types(command)
        sys.exit(command(arguments, prog_name="egzsl-daemon", standalone_mode=False))
    except typer.TyperException as error:
        warn(f"Error: {error.format_message()}")
        leave(error.exit_code)
    except UserError as error:
        warn(f"Error: {error}")
        leave(1)
    except Exception:
        sys.stderr.write(without_passwords(traceback.format_exc()))
        leave(1)
