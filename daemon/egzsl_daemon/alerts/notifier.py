"""Runs a sender for each receiver."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from egzsl_daemon.alerts.config import ReceiverConfig, Rule
from egzsl_daemon.alerts.receiver import Receiver
from egzsl_daemon.alerts.sender import Sender
from egzsl_daemon.alerts.unmet import unmet
from egzsl_daemon.errors import UserError
from egzsl_daemon.worker import Worker

if TYPE_CHECKING:
    from egzsl_daemon.app.daemon import Daemon

log = logging.getLogger(__name__)

STOP_SECONDS = 4


def make_receiver(config: ReceiverConfig, frames_topic: str) -> Receiver:
    """By the address's scheme. Each library is imported only where it is used."""
    scheme = config.url.partition("://")[0].lower()
    kind = {"http": "webhook", "https": "webhook", "mqtt": "mqtt", "mqtts": "mqtt"}.get(scheme)
    for key, given, suits in (
        ("headers", config.headers, kind == "webhook"),
        ("ca-file", config.ca_file, scheme in ("https", "mqtts")),
        ("discovery", config.discovery is not True, kind == "mqtt"),
    ):
        if given and not suits:
            raise UserError(f"{key} does not apply to this kind of url")
    if kind is None:
        from egzsl_daemon.alerts.services import Service

        return Service(config)
    _check_address(config.url)
    if kind == "mqtt":
        from egzsl_daemon.alerts.mqtt import Mqtt

        return Mqtt(config, f"egzsl/{frames_topic}")
    from egzsl_daemon.alerts.webhook import Webhook

    return Webhook(config)


def _check_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        # An @ after the host is the end of a password, and the host is then its beginning.
        if parts.hostname and parts.port != 0 and "@" not in url.partition(parts.netloc)[2]:
            parts.hostname.encode("idna")
            return
    except ValueError:  # its text would quote a part of the address
        pass
    raise UserError(
        "the url needs a host and a valid port; in a password write # as %23, / as %2F and "
        "? as %3F, and after the host write @ as %40"
    )


class Notifier(Worker):
    saves_state = True

    def __init__(self, senders: Sequence[Sender], rules: Mapping[str, Rule]) -> None:
        super().__init__("alerts")
        self._senders, self._rules = senders, rules
        self._daemon: Daemon | None = None
        self._checked_against: object = None
        self._unmet: set[str] = set()

    def serve_in(self, daemon: Daemon) -> None:
        """Show the receivers' troubles in its status, and check the rules against its lessons."""
        self._daemon = daemon
        for sender in self._senders:
            sender.problems = daemon.problems

    def step(self) -> None:
        for sender in self._senders:
            if sender.ident is None:
                sender.start()
            if sender.error is not None:
                raise sender.error
        self._check_rules()
        self.stopping.wait(0.5)

    def finish(self) -> None:
        started = [sender for sender in self._senders if sender.ident is not None]
        for sender in started:
            sender.stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for sender in started:
            sender.join(max(0, deadline - time.monotonic()))

    def _check_rules(self) -> None:
        snapshot = self._daemon.snapshot if self._daemon else None
        if snapshot is None or (state := snapshot.trained.label_state) is self._checked_against:
            return
        classes = [each.name for each in state.classes.values()]
        found = set(unmet(self._rules, classes, state.cameras))
        for warning in sorted(found - self._unmet):
            log.warning("%s", warning)
        self._checked_against, self._unmet = state, found
