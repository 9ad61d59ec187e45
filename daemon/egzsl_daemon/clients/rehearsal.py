"""Works out what a lesson would change, without sending anything."""

import contextlib
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace

from egzsl_daemon.choices import HeadName
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import BadInputError, UserError
from egzsl_daemon.kafka.catalog import MissingTopicError
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.learning.report import review
from egzsl_daemon.learning.taught import teach
from egzsl_daemon.lessons.entries import Entry, Teaching
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.lesson import Report, report_on
from egzsl_daemon.lessons.log import LabelsLog
from egzsl_daemon.lessons.sessions import Session
from egzsl_daemon.lessons.shots import Shots
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.messages.commands import Close, Command
from egzsl_daemon.messages.labels import Label


def rehearse(
    site: Site,
    labels: Iterable[Label],
    model_name: str,
    head: HeadName,
    given_classes: Sequence[str],
) -> tuple[Report, dict[int, str]]:
    """The report that the daemon would give, and why it would refuse some labels, by place."""
    model, journal = resolve_model(model_name), Journal(None)
    shots, text = Shots(journal, model, ImageEncoder(model), site.group), TextEncoder(model)
    _read_log(site, journal, shots)
    before = Syllabus(journal.entries.values(), given_classes)
    if why := shots.stranded(before, once_served=True):
        raise UserError(why)
    taught, lesson = teach(shots.curriculum(before), text, head), uuid.uuid4().hex

    def append(place: int, record: Teaching | Command) -> None:
        journal.add_entry(Entry((lesson, 0, place), journal.clock + 1, record, place))

    refused, place = {}, 0
    for place, label in enumerate(labels):
        try:
            append(place, shots.admit(replace(label, lesson=lesson), before.cameras))
        except BadInputError as error:
            refused[place] = str(error)
    append(place + 1, Close({partition: 2**63 - 1 for _, partition in [*journal.counts, ("", 0)]}))
    after = Syllabus(journal.entries.values(), given_classes)
    refused |= {at[2]: why for at, why in after.refused.items() if at[0] == lesson}
    session = after.session_of_lesson(lesson) or Session(after.closed_sessions + 1)
    reviewed = review(teach(shots.curriculum(after), text, head, taught))
    return report_on(session, after, review(taught).accuracy, reviewed), refused


def _read_log(site: Site, journal: Journal, shots: Shots) -> None:
    log = LabelsLog(site, journal, shots)
    # Without the topics no daemon has run, so nothing has been taught.
    with contextlib.closing(log), contextlib.suppress(MissingTopicError):
        while not log.caught_up:
            log.read()
