"""`egzsl-daemon watch`"""

import contextlib
import itertools
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from egzsl_daemon.choices import StartFrom
from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import local_time, print_json, say, warn

if TYPE_CHECKING:
    from egzsl_daemon.kafka.config import KafkaConfig
    from egzsl_daemon.kafka.topics import Topic


@options.using(options.client_options)
def watch(
    kafka: KafkaConfig,
    camera: Annotated[str | None, typer.Option(help="Only this camera.", metavar="NAME")] = None,
    events: Annotated[
        bool, typer.Option("--events", help="Settled labels, statuses, objects and the model.")
    ] = False,
    start_from: Annotated[StartFrom, typer.Option("--from", help="Where to start.")] = "latest",
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    json: options.Json = False,
) -> None:
    """Follow the predictions, one on each line."""
    topic = kafka.topics.events if events else kafka.topics.predictions
    items = _follow(kafka, topic, backlog=start_from == "earliest")
    wanted = (item for item in items if camera in (None, item.get("camera")))
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(items):
        for item in itertools.islice(wanted, count):
            if json:
                print_json(item)
            else:
                with contextlib.suppress(KeyError, TypeError):  # someone else's record
                    say(f"{local_time(item['timestamp'] / 1000)}  {_describe(item)}")


def _follow(kafka: KafkaConfig, topic: Topic, backlog: bool) -> Generator[dict[str, Any]]:
    from egzsl_daemon.kafka import admin
    from egzsl_daemon.kafka.reader import json_values

    with contextlib.closing(kafka.reader(topic)) as reader:
        with contextlib.suppress(admin.MissingTopicError):
            reader.refresh() if backlog else reader.skip_to_end()
        waiting = False
        while True:
            try:
                messages, waiting = reader.poll(500, 0.2), False
            except admin.MissingGrantError, admin.UnsupportedBrokerError:
                raise
            except admin.UnavailableError as error:
                if not waiting:
                    warn(f"Waiting: {error}")
                messages, waiting = [], True
                time.sleep(0.5)
            yield from json_values(messages, dict[str, Any])


def _describe(item: dict[str, Any]) -> str:
    if item.get("type") == "model":
        return "{replica}  model {model_version} ({reason}) {detail}".format_map(item)
    place = "/".join(filter(None, (item["camera"] or "-", item.get("region"))))
    if item.get("type") == "object":
        zones = f" in {', '.join(item['zones'])}" if item["zones"] else ""
        return f"{place}  {_track(item)} {item['phase']}{zones}"
    if item.get("type") in ("label", "status"):
        return f"{place}  {item['previous'] or 'unknown'} -> {_name(item)}"
    regions = (f"[{each['region']}: {_answer(each)}]" for each in item.get("regions", ()))
    objects = (f"({_track(each)})" for each in item.get("objects", ()))
    return "  ".join(filter(None, (place, _answer(item), *regions, *objects, item.get("file"))))


def _track(item: dict[str, Any]) -> str:
    return f"{_name(item)} #{item['track'] % 1000:03}"


def _answer(item: dict[str, Any]) -> str:
    if item.get("skipped"):
        return "skipped"
    if item["label"] is not None:
        return f"{item['label']} {item['score']:.0%}"
    if _name(item) == "unknown" and item["top"]:
        return f"unknown (nearest: {item['top'][0]['label']})"
    return _name(item)


def _name(item: dict[str, Any]) -> str:
    """The label, or else why there is none. Records that are still in the topic may lack that."""
    return str(item["label"] or item.get("status", "unknown"))
