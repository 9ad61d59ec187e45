"""What the groups of commands share: a listing, and changes sent through the labels topic."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.options import using
from egzsl_daemon.cli.terminal import say, warn
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import count

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.kafka.config import KafkaConfig


def lists(group: typer.Typer, listing: Callable[..., None]) -> None:
    """Make a listing the group's `list`, and what the group does when given nothing else."""
    group.command("list")(using(options.daemon_options)(listing))

    @group.callback(invoke_without_command=True)
    @using(options.daemon_options)
    def by_default(
        daemon: StatusClient, context: typer.Context, json: options.Json = False
    ) -> None:
        if context.invoked_subcommand is None:
            listing(daemon, json)


def send(kafka: KafkaConfig, timeout: float, **command: Any) -> None:
    import msgspec

    from egzsl_daemon.clients.labels import LabelsClient
    from egzsl_daemon.messages.labels import parse_command

    checked = parse_command(msgspec.json.encode(command))
    client, is_rollback = LabelsClient(kafka), command["op"] == "rollback"
    client.send(checked)
    outcome = client.wait(timeout, reasons=("rollback", "refusal") if is_rollback else None)
    client.close()
    if outcome.refused:
        raise UserError(outcome.refused[0])
    event = outcome.event
    serving = f"Done. Now served: {count(event.classes, 'class')} and {count(event.shots, 'shot')}."
    say(event.detail if event.reason == "rollback" else serving)
    if event.reason == "lesson" and event.detail:
        warn(f"Note: {event.detail}.")
