"""The MQTT topics, and Home Assistant's discovery messages for them."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

import msgspec


def slug(name: str) -> str:
    """A level of a topic. A name that is not plain gets a digest, which keeps it from others."""
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        return name
    return "_".join([*re.findall(r"[a-zA-Z0-9]+", name[:40]), _digest(name)[:8]])


class MqttTopics:
    def __init__(self, prefix: str, discovery: str | None) -> None:
        self.status = f"{prefix}/status"
        self.alerts = f"{prefix}/alerts"
        self.roots = [f"{root}/" for root in (prefix, discovery) if root]
        self._prefix = prefix
        self._discovery = discovery

    def state(self, camera: str, region: str) -> str:
        within = f"/regions/{slug(region)}" if region else ""
        return f"{self._prefix}/cameras/{slug(camera)}{within}/state"

    def picture(self, camera: str) -> str:
        return f"{self._prefix}/cameras/{slug(camera)}/picture"

    def discovery(self, camera: str, region: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """A camera is a device, with a sensor for the frame and each region, and one picture.

        Names go only into fields that Home Assistant takes as text, never into a template.
        """
        if self._discovery is None:
            return
        state = self.state(camera, region)
        entities: dict[str, dict[str, Any]] = {
            "sensor": {
                "name": region or None,  # the device's own name
                "state_topic": state,
                "value_template": "{{ value_json.state }}",
                "json_attributes_topic": state,
            }
        }
        if not region:
            entities["image"] = {
                "name": "Last alert",
                "image_topic": self.picture(camera),
                "content_type": "image/jpeg",
            }
        device = {"name": camera or "Camera", "identifiers": [self._id(camera)], "model": "egzsl"}
        for component, own in entities.items():
            unique = self._id(camera, region, component)
            common = {"unique_id": unique, "availability_topic": self.status, "device": device}
            yield f"{self._discovery}/{component}/{unique}/config", own | common

    def _id(self, *names: str) -> str:
        return f"egzsl_{_digest([self._prefix, *names])}"


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
