"""Works out what a lesson would change, without sending anything."""

import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from egzsl_daemon.choices import HeadName
from egzsl_daemon.clients.taught import read_labels, temporary_store
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import ModelFolder, resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.kafka.admin import MissingTopicError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.messages.commands import Close, Command
from egzsl_daemon.messages.labels import Label
from egzsl_daemon.model.base_classifier import teach
from egzsl_daemon.model.validation import validate
from egzsl_daemon.training.entries import Entry, Teaching
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.sessions import Session
from egzsl_daemon.training.shots import Shots
from egzsl_daemon.training.trained_model import Report, report_on


def dry_run_report(
    kafka: KafkaConfig,
    labels: Iterable[Label],
    model_name: str,
    head: HeadName,
    given_classes: Sequence[str],
) -> tuple[Report, dict[int, str]]:
    """The report that the daemon would give, and why it would refuse some labels, by place."""
    model = resolve_model(model_name)
    with temporary_store(kafka) as store:
        return _report(kafka, store, labels, model, head, given_classes)


def _report(
    kafka: KafkaConfig,
    store: LabelStore,
    labels: Iterable[Label],
    model: ModelFolder,
    head: HeadName,
    given_classes: Sequence[str],
) -> tuple[Report, dict[int, str]]:
    shots, text = Shots(store, model, ImageEncoder(model), kafka.group), TextEncoder(model)
    # Without the topics no daemon has run, so nothing has been taught.
    with suppress(MissingTopicError):
        read_labels(kafka, store, shots)
    before = LabelState(store.entries.values(), given_classes)
    if why := shots.stranded(before, once_served=True):
        raise UserError(why)
    base, lesson = teach(shots.training_set(before), text, head), uuid.uuid4().hex

    def append(place: int, record: Teaching | Command) -> None:
        store.add_entry(Entry((lesson, 0, place), store.clock + 1, record, place))

    refused, place = {}, 0
    for place, label in enumerate(labels):
        try:
            append(place, shots.admit(replace(label, lesson=lesson), before.cameras))
        except BadInputError as error:
            refused[place] = str(error)
    append(place + 1, Close({partition: 2**63 - 1 for _, partition in [*store.counts, ("", 0)]}))
    after = LabelState(store.entries.values(), given_classes)
    refused |= {at[2]: why for at, why in after.refused.items() if at[0] == lesson}
    session = after.session_of_lesson(lesson) or Session(after.closed_sessions + 1)
    validation = validate(teach(shots.training_set(after), text, head, base))
    return report_on(session, after, validate(base).accuracy, validation), refused
