"""Reads what has been taught from Kafka, as a daemon with an empty disk would."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.admin import MissingTopicError
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.messages.commands import CameraSetup
from egzsl_daemon.training.label_log import LabelLog
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.label_store import LabelStore
from egzsl_daemon.training.shots import ShotIntake


def read_labels(kafka: KafkaConfig, store: LabelStore, intake: ShotIntake) -> int:
    """Fills the store, and says how many labels are lost."""
    with closing(LabelLog(kafka, store, intake)) as log:
        while not log.caught_up:
            log.read()
            store.save()
        return log.lost


@contextmanager
def stored_labels(kafka: KafkaConfig) -> Iterator[tuple[LabelStore, int]]:
    """A temporary store, and how many labels are lost. The pictures may not fit in memory."""
    with TemporaryDirectory(prefix="egzsl-") as folder:
        try:
            store = LabelStore(Path(folder, "lessons.sqlite"))
            yield store, read_labels(kafka, store, ShotIntake(store))
        except sqlite3.Error as error:
            raise UserError(
                f"cannot hold the shots in {gettempdir()}: {error}; TMPDIR names another place"
            ) from error


def camera_setups(kafka: KafkaConfig) -> dict[str, CameraSetup]:
    # Without the topics no daemon has run, so nothing has been set up.
    with suppress(MissingTopicError), stored_labels(kafka) as (store, _):
        return LabelState(store.entries.values()).cameras
    return {}
