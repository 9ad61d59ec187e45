"""Options that several commands share. Each is also an EGZSL_* variable and a key of --config."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from egzsl_daemon import choices, limits
from egzsl_daemon.choices import HeadName
from egzsl_daemon.cli.embedded import find_broker
from egzsl_daemon.cli.files import read_classes, read_config, split_classes
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import read_text

if TYPE_CHECKING:
    from egzsl_daemon.clients.status import StatusClient
    from egzsl_daemon.kafka.config import KafkaConfig

DEFAULT_BROKERS = "localhost:9092"
DEFAULT_HTTP = "127.0.0.1:9480"

_settings: set[str] = set()


def setting(name: str, help: str, metavar: str | None = None, **details: Any) -> Any:
    """An option that a variable or the --config file can set too."""
    _settings.add(name)
    flags = details.pop("flags", f"--{name}")
    variable = f"EGZSL_{name.upper().replace('-', '_')}"
    return typer.Option(flags, envvar=variable, help=help, metavar=metavar, **details)


def _load_config(context: typer.Context, path: Path | None) -> Path | None:
    if path is not None:
        values = read_config(path, _settings)
        names = {p.name: p.opts[0].removeprefix("--") for p in context.command.params if p.envvar}
        context.default_map = {str(k): values[name] for k, name in names.items() if name in values}
    return path


def _kafka(name: str, help: str, metavar: str = "TOPIC") -> Any:
    return setting(name, help, metavar, rich_help_panel="Kafka")


def _other_topic(role: str) -> Any:
    return _kafka(f"{role}-topic", f"In place of TOPIC.{role}.")


Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Config = Annotated[
    Path | None,
    typer.Option(
        envvar="EGZSL_CONFIG",
        help="A TOML file with options as its keys.",
        metavar="FILE",
        is_eager=True,
        callback=_load_config,
    ),
]
Group = Annotated[str | None, _kafka("group", "The consumer group. Default: egzsl-TOPIC.", "NAME")]
KafkaProperties = Annotated[
    Path | None, _kafka("kafka-config", "librdkafka properties, for TLS and SASL.", "FILE")
]
Http = Annotated[str, setting("http", "The daemon's HTTP address.", "HOST:PORT")]
StateDir = Annotated[
    Path | None,
    setting("state-dir", "For lessons and checkpoints. Default: your user's state folder.", "DIR"),
]
Model = Annotated[
    str, setting("model", "ARCH/TAG, an hf-hub: name, an export or a folder of weights.", "MODEL")
]
Head = Annotated[HeadName, setting("head", "The classifier over the embeddings.")]
Device = Annotated[choices.Device, setting("device", "Where the encoder runs.")]
Classes = Annotated[str | None, setting("classes", "Classes to know by name.", "A,B,C")]
ClassesFile = Annotated[Path | None, setting("classes-file", "The same, one on each line.", "FILE")]
Timeout = Annotated[
    float,
    typer.Option(min=0, help="Stop waiting after this long without progress.", metavar="SECONDS"),
]
DEFAULT_TIMEOUT = 600.0


def kafka_options(
    topic: Annotated[
        str, setting("topic", "The frames topic. The others derive from it.", "TOPIC")
    ],
    brokers: Annotated[
        str | None,
        _kafka(
            "brokers",
            f"Kafka's addresses, or 'embedded' for one inside `run`. Default: {DEFAULT_BROKERS}.",
            "HOSTS",
        ),
    ] = None,
    kafka_config: KafkaProperties = None,
    group: Group = None,
    labels_topic: Annotated[str | None, _other_topic("labels")] = None,
    predictions_topic: Annotated[str | None, _other_topic("predictions")] = None,
    events_topic: Annotated[str | None, _other_topic("events")] = None,
    dead_topic: Annotated[str | None, _other_topic("dead")] = None,
    state_topic: Annotated[str | None, _other_topic("state")] = None,
    state_dir: Annotated[
        Path | None, _kafka("state-dir", "The daemon's, to find its embedded broker.", "DIR")
    ] = None,
    config: Config = None,
) -> KafkaConfig:
    from egzsl_daemon.kafka.cluster import Cluster
    from egzsl_daemon.kafka.config import KafkaConfig
    from egzsl_daemon.kafka.properties import read_properties
    from egzsl_daemon.kafka.topics import Topics, default_group

    topics = Topics.named(
        topic,
        labels=labels_topic,
        predictions=predictions_topic,
        events=events_topic,
        dead=dead_topic,
        state=state_topic,
    )
    properties = read_properties(kafka_config) if kafka_config else {}
    if brokers is None:
        brokers = properties.get("bootstrap.servers", DEFAULT_BROKERS)
    return KafkaConfig(Cluster(brokers, properties), topics, group or default_group(topic))


@functools.wraps(kafka_options)
def client_options(**values: Any) -> KafkaConfig:
    if values["brokers"] != "embedded":
        return kafka_options(**values)
    from egzsl_daemon.kafka.topics import default_group
    from egzsl_daemon.state.folder import default_folder

    group = values["group"] or default_group(values["topic"])
    folder = (values["state_dir"] or default_folder(group, embedded=True)).expanduser()
    values["brokers"] = find_broker(folder)
    return replace(kafka_options(**values), embedded_in=folder)


def daemon_options(
    http: Http = DEFAULT_HTTP,
    token: Annotated[
        str | None, setting("token", "Needed if the daemon listens beyond loopback.", "TOKEN")
    ] = None,
    topic: Annotated[
        str | None, setting("topic", "Refuse a daemon that serves another topic.", "TOPIC")
    ] = None,
    state_dir: Annotated[
        Path | None, setting("state-dir", "Read the token from the daemon's state folder.", "DIR")
    ] = None,
    config: Config = None,
) -> StatusClient:
    from egzsl_daemon.clients.status import StatusClient

    if token is None and state_dir is not None:
        with suppress(UserError):  # on loopback none is needed, and elsewhere the daemon says so
            token = read_text(state_dir.expanduser() / "token").strip()
    return StatusClient(*host_and_port(http), token, topic)


def using(shared: Callable[..., object]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of `shared`, whose result becomes its first argument.

    An option that the command has too goes to both, and has the command's own help.
    """
    # Some annotations name types that are imported only for type checking, to keep `--help` quick.
    signature = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        theirs = signature(shared).parameters
        own = dict(list(signature(command).parameters.items())[1:])

        @functools.wraps(command)
        def run(**values: Any) -> None:
            result = shared(**{name: values[name] for name in theirs})
            command(result, **{name: values[name] for name in own})

        first, *rest = (p for name, p in theirs.items() if name not in own)
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (first, *own.values(), *rest)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if parts.hostname and parts.port is not None:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise UserError(f"--http takes HOST:PORT, such as {DEFAULT_HTTP}, not {address!r}")


def refuse_address_as_name(camera: str | None) -> None:
    if camera and "://" in camera and ("@" in camera or "=" in camera):
        raise UserError("a camera takes a name; messages would carry this address's password")


def given_classes(names: str | None, file: Path | None) -> tuple[str, ...]:
    classes = split_classes(names or "") + (read_classes(file) if file else ())
    if len(classes) > limits.CLASSES:
        raise UserError(f"{len(classes):,} classes are given; the limit is {limits.CLASSES:,}")
    return classes
