"""Tells listeners on the events topic when the model changes."""

import time
from collections import deque

from msgspec.structs import replace

from egzsl_daemon.adaptation.state import AdaptationState
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.producer import ReliableProducer
from egzsl_daemon.messages.outputs import ModelEvent, encode
from egzsl_daemon.messages.record import Record
from egzsl_daemon.monitoring.dead_letters import DeadLetters
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.training.entries import Position
from egzsl_daemon.training.trained_model import LISTED, TrainedModel


class ModelEvents:
    """Events wait for `send`, so that none is heard before its snapshot is served."""

    def __init__(self, kafka: KafkaConfig, replica: str, metrics: Metrics) -> None:
        self.producer = ReliableProducer(kafka.cluster)
        self.recent: deque[ModelEvent] = deque(maxlen=50)
        self._kafka = kafka
        self._replica = replica
        self._dead_letters = DeadLetters(kafka.topics, kafka.topics.labels, metrics)
        self.producer.on_unfit = self._dead_letters.instead_of
        self._unsent: list[ModelEvent] = []

    def add(self, state: AdaptationState, reason: str, detail: str = "") -> None:
        self._unsent.append(event := self._event(state, reason, detail))
        if reason != "checkpoint":  # which would crowd out the rest
            self.recent.append(event)

    def add_earlier_sessions(self, state: AdaptationState, last: TrainedModel | None) -> None:
        """An event for each new report but the last, whose event says that the labels apply."""
        event, reports = self._event(state, "lesson", ""), state.trained.reports[:-1]
        through = last.labels_through if last else {}
        for report in [r for r in reports if r not in last.reports] if last else reports[-LISTED:]:
            self._unsent.append(replace(event, session=report, labels_through=through))

    def add_refusal(self, state: AdaptationState, position: Position, why: str) -> None:
        self.producer.send([self._dead_letters.record(*position[1:], why)])
        self.producer.flush(2)  # its sender looks for the letter on hearing the event
        self.add(state, "refusal", why)

    def send(self) -> None:
        topic, key = self._kafka.topics.events.name, self._replica.encode()
        self.producer.send(Record(topic, key, encode(event)) for event in self._unsent)
        self._unsent.clear()
        self.producer.pump()

    def _event(self, state: AdaptationState, reason: str, detail: str) -> ModelEvent:
        trained = state.trained
        return ModelEvent(
            replica=self._replica,
            model=state.manifest.name,
            group=self._kafka.group,
            model_version=state.version,
            labels_through=trained.labels_through,
            timestamp=int(time.time() * 1000),
            reason=reason,
            detail=detail,
            classes=len(trained.base.training_set.classes),
            shots=len(trained.base.training_set.shot_ids),
            labels_lost=trained.labels_lost,
            session=trained.reports[-1] if trained.reports else None,
        )
