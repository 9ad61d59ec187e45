"""Works out what a lesson would change, without sending anything."""

import contextlib
from collections.abc import Iterable, Sequence

from egzsl_daemon.choices import HeadName
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.encoder.text import TextEncoder
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.kafka.catalog import MissingTopicError
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.learning.report import review
from egzsl_daemon.learning.taught import teach
from egzsl_daemon.lessons.entries import Entry, Teaching
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.lesson import Report, report_on
from egzsl_daemon.lessons.log import LabelsLog
from egzsl_daemon.lessons.shots import Shots
from egzsl_daemon.lessons.syllabus import Session, Syllabus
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
    shots, text = Shots(journal, model, ImageEncoder(model)), TextEncoder(model)
    _read_log(site, journal, shots)
    clock = max((entry.clock for entry in journal.entries.values()), default=0) + 1

    def append(place: int, record: Teaching | Command) -> None:
        journal.add_entry(Entry(("rehearsal", 0, place), clock, record))

    everything = Close({partition: 2**63 - 1 for _, partition in [*journal.bookmarks, ("", 0)]})
    append(-1, everything)
    before = Syllabus(journal.entries.values(), given_classes)
    taught = teach(shots.curriculum(before), text, head)

    refused, place = {}, 0
    for place, label in enumerate(labels):
        try:
            append(place, shots.admit(label, before.cameras))
        except BadInputError as error:
            refused[place] = str(error)
    append(place + 1, everything)
    after = Syllabus(journal.entries.values(), given_classes)
    refused |= {at[2]: why for at, why in after.refused.items() if at[0] == "rehearsal"}
    number = before.closed_sessions + 1
    session = after.sessions.get(number) or Session(number, 0)
    reviewed = review(teach(shots.curriculum(after), text, head, taught))
    return report_on(session, after, review(taught).accuracy, reviewed), refused


def _read_log(site: Site, journal: Journal, shots: Shots) -> None:
    log = LabelsLog(site, journal, shots)
    # Without the topics no daemon has run, so nothing has been taught.
    with contextlib.closing(log), contextlib.suppress(MissingTopicError):
        while not log.caught_up:
            log.read()
