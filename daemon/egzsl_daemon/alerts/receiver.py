"""What every kind of receiver does."""

import ssl
from abc import ABC, abstractmethod
from pathlib import Path

import certifi

from egzsl_daemon.alerts.alert import Alert
from egzsl_daemon.alerts.sensors import Sensors
from egzsl_daemon.errors import UserError

TIMEOUT_SECONDS = 10


class DeliveryError(Exception):
    """The receiver did not take an alert, and may later. The text holds no secret."""


class RefusedError(DeliveryError):
    """The fault is the alert's own, so sending the same again is of no use."""


class PartlyDeliveredError(DeliveryError):
    """Some recipients have it, or its words without the picture. Each retry would repeat those."""


class Receiver(ABC):
    """Making one checks its settings, raising UserError, and does not use the network."""

    shows_states = False
    """It wants every camera's state, besides the alerts."""

    @abstractmethod
    def send(self, alert: Alert, picture: bytes | None) -> None:
        """Returns once the receiver has taken it. The picture is a JPEG."""

    def show(self, sensors: Sensors) -> None:  # noqa: B027
        """Pass on the states that have changed. Raises DeliveryError."""

    def close(self) -> None:  # noqa: B027
        """Say goodbye, if the protocol has a way."""


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Trusts the system's authorities and the public ones, and the user's own if there is one."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    if ca_file is not None:
        try:
            context.load_verify_locations(Path(ca_file).expanduser())
        except OSError as error:
            raise UserError(f"cannot use the ca-file {ca_file}: {error.strerror}") from error
    return context
