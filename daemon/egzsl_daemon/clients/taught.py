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
from egzsl_daemon.state.folder import LESSONS_FILE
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
def temporary_store(kafka: KafkaConfig) -> Iterator[LabelStore]:
    """For `read_labels` to fill. It is on disk, since the pictures may not fit in memory."""
    with TemporaryDirectory(prefix="egzsl-") as folder:
        try:
            path = Path(folder, LESSONS_FILE)
            # An embedded broker drops its older records, so only its daemon has all the lessons.
            if kafka.embedded_in and (whole := kafka.embedded_in / LESSONS_FILE).exists():
                with (
                    closing(sqlite3.connect(whole)) as ours,
                    closing(sqlite3.connect(path)) as copy,
                ):
                    ours.backup(copy)
            yield LabelStore(path)
        except sqlite3.Error as error:
            raise UserError(
                f"cannot hold the shots in {gettempdir()}: {error}; TMPDIR names another place"
            ) from error


def camera_setups(kafka: KafkaConfig) -> dict[str, CameraSetup]:
    # Without the topics no daemon has run, so nothing has been set up.
    with suppress(MissingTopicError), temporary_store(kafka) as store:
        read_labels(kafka, store, ShotIntake(store))
        return LabelState(store.entries.values()).cameras
    return {}
