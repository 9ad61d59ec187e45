"""`egzsl-daemon notify`"""

import difflib
import io
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.files import read_table
from egzsl_daemon.cli.publish import config_path
from egzsl_daemon.cli.secrets import expand
from egzsl_daemon.cli.site import Site, site_options
from egzsl_daemon.cli.terminal import leave, say, warn
from egzsl_daemon.errors import UserError

if TYPE_CHECKING:
    from egzsl_daemon.alerts.config import ReceiverConfig, Rule
    from egzsl_daemon.alerts.notifier import Notifier
    from egzsl_daemon.alerts.receiver import Receiver
    from egzsl_daemon.kafka.config import KafkaConfig


class _Route(NamedTuple):
    name: str
    config: ReceiverConfig
    receiver: Receiver
    rules: dict[str, Rule]


@options.using(site_options)
def notify(
    site: Site,
    context: typer.Context,
    test: Annotated[
        bool, typer.Option("--test", help="Send one made-up alert to each receiver, and stop.")
    ] = False,
) -> None:
    """Send the alerts of the --config file, each with its picture."""
    path = config_path(context)
    if test and (routes := _read_routes(site.kafka, path)):
        failed = [route for route in routes if not _try(route)]
        leave(1 if failed else 0)
    site.require_broker()
    if (notifier := alert_worker(site.kafka, path)) is None:
        raise UserError("give --config a file with [receivers.NAME] and [alerts.NAME] tables")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: notifier.stopping.set())
    notifier.start()
    notifier.join()
    if notifier.error is not None:
        raise notifier.error
    leave(0)


def alert_worker(kafka: KafkaConfig, config: Path | None) -> Notifier | None:
    """Not yet started. None if the file gives it nothing to do."""
    from egzsl_daemon.alerts.notifier import Notifier
    from egzsl_daemon.alerts.sender import Sender

    routes = [r for r in _read_routes(kafka, config) if r.rules or r.receiver.shows_states]
    rules = {name: rule for route in routes for name, rule in route.rules.items()}
    return Notifier([Sender(kafka, *route) for route in routes], rules) if routes else None


def _read_routes(kafka: KafkaConfig, path: Path | None) -> list[_Route]:
    from egzsl_daemon.alerts.config import ReceiverConfig, Rule, listed
    from egzsl_daemon.alerts.notifier import make_receiver

    rules, configs = read_table(path, "alerts", Rule), read_table(path, "receivers", ReceiverConfig)
    cameras = read_table(path, "cameras", dict)
    for name, rule in rules.items():
        # Only a warning, since frames also come from cameras that the file does not list.
        for other in set(listed(rule.cameras)) - cameras.keys():
            for close in difflib.get_close_matches(other.lower(), cameras, 1):
                warn(f"{path}, [alerts.{name}]: the file has no camera {other!r}, but {close!r}")
        if not configs:
            raise UserError(f"{path}, [alerts.{name}]: add a [receivers.NAME] table with a url")
        for missing in set(listed(rule.to)) - configs.keys():
            near = difflib.get_close_matches(missing, configs, 1)
            guess = f"; did you mean {near[0]}?" if near else ""
            raise UserError(f"{path}, [alerts.{name}]: there is no [receivers.{missing}]{guess}")
    routes = []
    for name, config in configs.items():
        where = f"{path}, [receivers.{name}]"
        config.url = expand(config.url, where).strip()
        config.headers = {key: expand(value, where) for key, value in config.headers.items()}
        try:
            receiver = make_receiver(config, kafka.topics.frames.name)
        except UserError as error:
            raise UserError(f"{where}: {error}") from None
        own = {
            key: rule for key, rule in rules.items() if rule.to is None or name in listed(rule.to)
        }
        routes.append(_Route(name, config, receiver, own))
    return routes


def _try(route: _Route) -> bool:
    from PIL import Image

    from egzsl_daemon.alerts.alert import alert_of
    from egzsl_daemon.alerts.receiver import DeliveryError
    from egzsl_daemon.clients.events import CameraEvent

    event = CameraEvent(
        type="label", timestamp=int(time.time() * 1000), camera="test", label="test"
    )
    picture = io.BytesIO()
    Image.linear_gradient("L").save(picture, "JPEG")
    try:
        route.receiver.send(
            alert_of("test", "", event), picture.getvalue() if route.config.picture else None
        )
    except DeliveryError as error:
        say(f"{route.name}: failed: {error}")
        return False
    finally:
        route.receiver.close()
    say(f"{route.name}: sent")
    return True
