"""Mail and chat services, through Apprise."""

import logging
import re
from urllib.parse import unquote

import apprise
from apprise.attachment.memory import AttachMemory

from egzsl_daemon.alerts.alert import Alert
from egzsl_daemon.alerts.config import ReceiverConfig
from egzsl_daemon.alerts.receiver import (
    DeliveryError,
    PartlyDeliveredError,
    Receiver,
    RefusedError,
)
from egzsl_daemon.errors import UserError

# Their lines can quote an address, and most of these addresses are secrets.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False

PICTURE_TRIES = 4
"""Apprise does not tell a refused picture from an outage, so after this many it may be either."""

_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[!@#])")


class Service(Receiver):
    def __init__(self, config: ReceiverConfig) -> None:
        asset = apprise.AppriseAsset(
            app_id="egzsl-daemon", async_mode=False, interpret_emojis=False
        )
        service = apprise.Apprise.instantiate(config.url, asset)
        if service is None:
            raise UserError("the url is not an http, mqtt or Apprise address, or lacks a part")
        # Its services call this for each recipient and each file that they have got through.
        service.mark_delivered = self._note_part  # type: ignore[method-assign]
        self._partly_delivered, self._failed_pictures = False, 0
        self._takes_pictures = service.attachment_support
        self._apprise = apprise.Apprise(service, asset)
        parts = re.split(r"[:/@?&=,]", config.url.partition("://")[2])
        secrets = {form for part in parts for form in (part, unquote(part)) if len(form) > 3}
        self._secrets = sorted(secrets, key=len, reverse=True)

    def send(self, alert: Alert, picture: bytes | None) -> None:
        attachment = None
        if picture and self._takes_pictures:
            attachment = AttachMemory(picture, f"{alert.id}.jpg", "image/jpeg")
        self._partly_delivered = False
        why = self._notify(alert, attachment)
        if attachment is not None:
            self._failed_pictures = self._failed_pictures + 1 if why else 0
        if why and self._partly_delivered:
            raise PartlyDeliveredError(why)
        if why:
            refused = attachment is not None and self._failed_pictures >= PICTURE_TRIES
            raise RefusedError(why) if refused else DeliveryError(why)

    def _notify(self, alert: Alert, attachment: AttachMemory | None) -> str | None:
        """Why it failed, if it did."""
        with self._apprise.notify(
            _without_mentions(alert.message),
            _without_mentions(alert.title),
            body_format=apprise.NotifyFormat.TEXT,  # so it is escaped for HTML and Markdown
            attach=attachment,
            log_level=logging.WARNING,
        ) as result:
            if result:
                return None
            why = "; ".join(entry.message for entry in result.logs()) or "it was not taken"
        for secret in self._secrets:
            why = why.replace(secret, "...")
        return why[:300]

    def _note_part(self, key: object, per_message: bool = False) -> None:
        self._partly_delivered |= not per_message  # the others are icons


def _without_mentions(text: str) -> str:
    """A zero-width space keeps a camera named @everyone from calling everyone."""
    return _MENTION.sub(lambda mark: mark[0] + "\u200b", text)
