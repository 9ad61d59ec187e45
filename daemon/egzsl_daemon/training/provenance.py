"""Refuses a state folder whose lessons were taught somewhere else.

Merged with this cluster's, they would erase its shots, and their pictures would be copied to it.
"""

import contextlib

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.admin import TopicAdmin
from egzsl_daemon.kafka.cluster import EMBEDDED
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.state.folder import Home, StateFolder
from egzsl_daemon.training.label_changelog import LabelChangelog
from egzsl_daemon.training.label_store import LabelStore


def check_provenance(kafka: KafkaConfig, folder: StateFolder, store: LabelStore) -> None:
    """Raises UnavailableError while the cluster cannot tell."""
    labels = TopicAdmin(kafka.cluster).describe(kafka.topics.labels)
    here = Home(labels.cluster_id, EMBEDDED if kafka.cluster.embedded else kafka.cluster.brokers)
    home, ours = folder.home, store.topic_ids
    same_cluster = home is not None and (
        home.cluster_id == here.cluster_id or home.brokers == here.brokers == EMBEDDED
    )
    at_stake = store.entries or (not same_cluster and any(folder.checkpoints.glob("*/*")))
    if at_stake and labels.id not in ours and not ours & (theirs := _copied_topics(kafka, store)):
        if theirs or (not same_cluster and _has_labels(kafka)):
            raise UserError(
                f"{folder.path} was used with another Kafka cluster or an earlier "
                f"{kafka.topics.labels.name}, and this one has lessons of its own; they cannot be "
                "merged, so use another --state-dir"
            )
        # An empty cluster at the old address has lost its disk, and gets the lessons back.
        if home is not None and not same_cluster and home.brokers != here.brokers:
            raise UserError(
                f"{folder.path} was used with another Kafka cluster, at {home.brokers}; use "
                f"another --state-dir or, to copy its lessons here, delete {folder.home_file}"
            )
    folder.move_home(here)


def _copied_topics(kafka: KafkaConfig, store: LabelStore) -> set[str]:
    with contextlib.closing(kafka.reader(kafka.topics.state)) as reader:
        return LabelChangelog(kafka, store).topics_in(reader.drain())


def _has_labels(kafka: KafkaConfig) -> bool:
    with contextlib.closing(kafka.reader(kafka.topics.labels)) as reader:
        return any(reader.bounds(p)[1] for p in range(reader.refresh().partitions))
