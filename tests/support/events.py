"""Events and predictions as the daemon writes them, made without a daemon."""

import msgspec

from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.messages.outputs import LabelEvent, ObjectEvent, Prediction, StatusEvent

GROUP = "production"


def kafka_of(rig, brokers=None):
    properties = {"session.timeout.ms": "3000", "heartbeat.interval.ms": "300"}
    return KafkaConfig(
        Cluster(brokers or rig.broker.address, properties), Topics.named(rig.topic), GROUP
    )


def _made(shape, time, defaults, fields):
    frame = {"id": f"frame-{time}", "partition": 0, "offset": time, "score": 0.9}
    common = {"camera": "gate", "timestamp": time, "model": "tiny", "group": GROUP}
    return msgspec.to_builtins(shape(**frame | common | defaults | fields))


def _answer(label):
    return {"label": label, "status": "known" if label else "unknown"}


def label_event(time, label, **fields):
    return _made(LabelEvent, time, _answer(label) | {"region": None, "previous": None}, fields)


def status_event(time, status, previous=None, **fields):
    facts = {"status": status, "previous": previous, "region": None, "label": None}
    if "silent" in (status, previous):
        facts |= dict.fromkeys(("id", "partition", "offset", "score"))
    return _made(StatusEvent, time, facts, fields)


def object_event(time, track, phase, label, zones=(), **fields):
    facts = {"track": track, "phase": phase, "zones": list(zones), "began": time, "previous": None}
    return _made(ObjectEvent, time, _answer(label) | facts | {"box": (0.1, 0.2, 0.3, 0.4)}, fields)


def prediction(time, regions=(), tracks=(), **fields):
    facts = {"topic": "frames", "top": [], "model_version": "0"}
    made = _made(Prediction, time, _answer(None) | facts, fields)
    made["regions"] = [{"region": name} for name in regions]
    return made | {"objects": [{"track": number} for number in tracks]}
