"""`egzsl-daemon run`"""

import signal
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon.choices import DEFAULT_MODEL, EvolveMode, StartFrom
from egzsl_daemon.cli import options
from egzsl_daemon.cli.console import announce
from egzsl_daemon.cli.embedded import note_broker
from egzsl_daemon.cli.notify import alert_worker
from egzsl_daemon.cli.options import setting, using
from egzsl_daemon.cli.publish import config_path, read_cameras
from egzsl_daemon.cli.terminal import leave
from egzsl_daemon.errors import UserError

if TYPE_CHECKING:
    from egzsl_daemon.app.daemon import Daemon
    from egzsl_daemon.kafka.config import KafkaConfig
    from egzsl_daemon.settings import Settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
MOST_DAYS = 36_500


@using(options.kafka_options)
def run(
    kafka: KafkaConfig,
    context: typer.Context,
    classes: options.Classes = None,
    classes_file: options.ClassesFile = None,
    model: options.Model = DEFAULT_MODEL,
    head: options.Head = "linear",
    evolve: Annotated[
        EvolveMode, setting("evolve", "How to learn from unlabelled frames.")
    ] = "guarded",
    device: options.Device = "auto",
    state_dir: options.StateDir = None,
    start_from: Annotated[
        StartFrom, setting("from", "Where a new group starts reading frames.")
    ] = "earliest",
    http: options.Http = options.DEFAULT_HTTP,
    max_lag: Annotated[
        float | None,
        setting("max-lag", "Stay live: skip frames rather than fall this far behind.", "SECONDS"),
    ] = None,
    reuse: Annotated[
        bool, setting("reuse", "Skip the encoder for unchanged scenes.", flags="--reuse/--no-reuse")
    ] = True,
    checkpoint_interval: Annotated[
        float, setting("checkpoint-interval", "The most evolution that a crash costs.", "SECONDS")
    ] = 30,
    dead_letter_copies: Annotated[
        bool, setting("dead-letter-copies", "Put a copy of each bad frame in its dead letter.")
    ] = False,
    history_days: Annotated[
        float, setting("history-days", "How long the history is kept.", "DAYS")
    ] = 365,
    keep_pictures: Annotated[
        float, setting("keep-pictures", "Keep events' pictures on disk this long.", "DAYS")
    ] = 0,
    publish: Annotated[
        bool, setting("publish", "Read the cameras of --config.", flags="--publish/--no-publish")
    ] = True,
    notify: Annotated[
        bool, setting("notify", "Send the alerts of --config.", flags="--notify/--no-notify")
    ] = True,
) -> None:
    """Classify the frames of a Kafka topic, and keep learning."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: leave(0))  # there is nothing to save yet
    from egzsl_daemon.settings import Settings
    from egzsl_daemon.state.folder import default_folder

    for name, seconds in (("max-lag", max_lag), ("checkpoint-interval", checkpoint_interval)):
        if seconds is not None and not seconds > 0:
            raise UserError(f"--{name} takes a number of seconds above 0")
    if not 0 < history_days <= MOST_DAYS:
        raise UserError(f"--history-days takes a number above 0, up to {MOST_DAYS:,}")
    if not 0 <= keep_pictures <= MOST_DAYS:
        raise UserError(f"--keep-pictures takes a number of days from 0 to {MOST_DAYS:,}")
    if head == "ios" and find_spec("torch") is None:
        raise UserError("--head ios needs torch, which this installation leaves out")
    state_dir = state_dir or default_folder(kafka.group, embedded=kafka.cluster.embedded)
    cameras = read_cameras(config_path(context)) if publish else {}
    settings = Settings(
        kafka=kafka,
        state_dir=state_dir.expanduser(),
        http=options.host_and_port(http),
        model=model,
        classes=options.given_classes(classes, classes_file),
        head=head,
        evolve=evolve,
        device=device,
        start_from=start_from,
        max_lag=max_lag,
        reuse=reuse,
        checkpoint_seconds=checkpoint_interval,
        dead_letter_copies=dead_letter_copies,
        history_days=history_days,
        picture_days=keep_pictures,
        reads_cameras=bool(cameras),
    )
    notifier = alert_worker(kafka, config_path(context)) if notify else None
    daemon = open_daemon(settings)
    loaded = daemon.load()
    if notifier:
        notifier.serve_in(daemon)
        daemon.start(notifier)
    if cameras:
        from egzsl_daemon.clients.live.publisher import Publisher

        def partitions() -> frozenset[int]:
            return daemon.loop.status.partitions if daemon.loop else frozenset()

        daemon.start(Publisher(kafka, cameras, partitions=partitions))
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: daemon.stopping.set())
    daemon.serve(*loaded)
    leave(0)


def open_daemon(settings: Settings) -> Daemon:
    """A daemon that answers over HTTP and has yet to load its model."""
    from egzsl_daemon.app.daemon import Daemon
    from egzsl_daemon.web.server import WebServer

    daemon = Daemon(settings)
    if settings.kafka.cluster.embedded:
        note_broker(settings.kafka.cluster.brokers, daemon.folder.path)
    server = WebServer(daemon)
    daemon.start(server)
    announce(server.address, daemon.folder.token, daemon.folder.path)
    return daemon
