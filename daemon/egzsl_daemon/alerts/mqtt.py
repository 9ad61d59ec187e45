"""Publishes alerts, their pictures and every camera's state to an MQTT broker."""

import math
import sys
import threading
import time
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from egzsl_daemon.alerts.alert import Alert
from egzsl_daemon.alerts.config import ReceiverConfig
from egzsl_daemon.alerts.mqtt_topics import MqttTopics
from egzsl_daemon.alerts.receiver import (
    TIMEOUT_SECONDS,
    DeliveryError,
    Receiver,
    RefusedError,
    tls_context,
)
from egzsl_daemon.alerts.sensors import Sensors
from egzsl_daemon.errors import UserError

HEADER_BYTES = 10
"""The most that a PUBLISH packet adds to its topic and its payload."""
REPUBLISH_SECONDS = 30


class Mqtt(Receiver):
    """The client's own thread keeps it connected, from the first use on."""

    shows_states = True

    def __init__(self, config: ReceiverConfig, default_prefix: str) -> None:
        url = urlsplit(config.url)
        prefix = unquote(url.path).strip("/") or default_prefix
        discovery = "homeassistant" if config.discovery is True else config.discovery or None
        if any(mark in f"{prefix}{discovery}" for mark in "+#\0") or url.fragment or url.query:
            raise UserError("an MQTT prefix cannot hold +, # or ?")
        self._topics = MqttTopics(prefix, discovery)
        # Version 5 says when a broker refuses a message. Earlier ones drop it in silence.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5
        )
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if secure := url.scheme == "mqtts":
            client.tls_set_context(tls_context(config.ca_file))
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.connect_async(url.hostname or "", url.port or (8883 if secure else 1883))
        client.on_connect, client.on_connect_fail = self._connected, self._not_connected
        client.on_publish, client.on_message = self._acknowledged, self._status_heard
        self._why = "no answer came"
        self._tried = threading.Event()
        self._refusals: dict[int, str] = {}
        self._refusal, self._refused_at, self._shown_at = "", -math.inf, -math.inf
        self._largest_packet = math.inf
        self._discovered: set[tuple[str, str]] = set()
        self._connections = self._shown_on = 0
        self._online = False

    def send(self, alert: Alert, picture: bytes | None) -> None:
        self._connect()
        self._refusals.clear()
        # First, so that whoever acts on the alert finds its picture, and never an earlier one's.
        self._publish(self._topics.picture(alert.camera or ""), picture or b"")
        sent = self._publish(self._topics.alerts, msgspec.json.encode(alert), retain=False)
        try:
            sent.wait_for_publish(TIMEOUT_SECONDS)
            if not sent.is_published():
                raise DeliveryError("the broker did not acknowledge it")
        except (RuntimeError, ValueError) as error:
            raise DeliveryError(str(error)) from error
        if refusal := self._refusals.get(sent.mid):
            raise DeliveryError(f"the broker refused it: {refusal}")

    def show(self, sensors: Sensors) -> None:
        self._connect()
        # A broker that was restarted may have lost what it retained.
        afresh, self._shown_on = self._shown_on != self._connections, self._connections
        now = time.monotonic()
        afresh |= self._shown_at < self._refused_at and now > self._shown_at + REPUBLISH_SECONDS
        if afresh:
            self._shown_at = now
            self._discovered.clear()
            self._online = True
            self._publish(self._topics.status, b"online")
            self._client.subscribe(self._topics.status)
        for camera, region, reading in sensors.take(everything=afresh):
            if reading is None or (camera, region) not in self._discovered:
                for topic, config in self._topics.discovery(camera, region):
                    self._publish(topic, msgspec.json.encode(config) if reading else b"")
            (self._discovered.add if reading else self._discovered.discard)((camera, region))
            state = msgspec.json.encode(reading) if reading else b""
            self._publish(self._topics.state(camera, region), state)
        if now < self._refused_at + 2 * REPUBLISH_SECONDS:
            raise DeliveryError(
                f"the broker refuses messages ({self._refusal}); it has to take those under "
                + " and ".join(self._topics.roots)
            )

    def close(self) -> None:
        was_online, self._online = self._online, False
        # That reason makes the broker publish the will.
        will = ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message")
        self._client.disconnect(will if was_online else None)
        self._client.loop_stop()

    def _connect(self) -> None:
        self._client.loop_start()
        self._tried.wait(TIMEOUT_SECONDS)
        self._tried.set()
        if not self._client.is_connected():
            raise DeliveryError(self._why)

    def _publish(self, topic: str, payload: bytes, retain: bool = True) -> MQTTMessageInfo:
        # The broker would hang up, and the client would send the same on every new connection.
        if HEADER_BYTES + len(topic.encode()) + len(payload) > self._largest_packet:
            raise RefusedError(f"the broker takes only {self._largest_packet:,} bytes at a time")
        return self._client.publish(topic, payload, qos=1, retain=retain)

    def _connected(
        self, client: Client, _: Any, flags: Any, code: ReasonCode, limits: Properties | None
    ) -> None:
        self._largest_packet = getattr(limits, "MaximumPacketSize", math.inf)
        self._why = f"the broker refused: {code}" if code.is_failure else "the connection was lost"
        self._connections += 1
        self._tried.set()

    def _not_connected(self, *_: Any) -> None:
        self._why = f"cannot connect: {sys.exception()}"  # the client calls from its handler
        self._tried.set()

    def _acknowledged(self, client: Client, _: Any, mid: int, code: ReasonCode, *rest: Any) -> None:
        if code.is_failure:
            self._refusals[mid] = self._refusal = str(code)
            self._refused_at = time.monotonic()

    def _status_heard(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if message.payload == b"offline" and self._online:  # another process's will
            self._publish(self._topics.status, b"online")
