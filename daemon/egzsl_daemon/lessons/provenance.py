"""Refuses a state folder whose lessons were taught somewhere else.

Merged with this cluster's, they would erase its shots, and their pictures would be copied to it.
"""

import contextlib

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.catalog import Catalog
from egzsl_daemon.kafka.cluster import EMBEDDED
from egzsl_daemon.kafka.site import Site
from egzsl_daemon.lessons.journal import Journal
from egzsl_daemon.lessons.mirror import Mirror
from egzsl_daemon.state.folder import Home, StateFolder


def check_provenance(site: Site, folder: StateFolder, journal: Journal) -> None:
    """Raises UnavailableError while the cluster cannot tell."""
    labels = Catalog(site.cluster).describe(site.topics.labels)
    here = Home(labels.cluster_id, EMBEDDED if site.cluster.embedded else site.cluster.brokers)
    home, ours = folder.home, journal.topic_ids
    same_cluster = home is not None and (
        home.cluster_id == here.cluster_id or home.brokers == here.brokers == EMBEDDED
    )
    at_stake = journal.entries or (not same_cluster and any(folder.checkpoints.glob("*/*")))
    if at_stake and labels.id not in ours and not ours & (theirs := _copied_topics(site, journal)):
        if theirs or (not same_cluster and _has_labels(site)):
            raise UserError(
                f"{folder.path} was used with another Kafka cluster or an earlier "
                f"{site.topics.labels.name}, and this one has lessons of its own; they cannot be "
                "merged, so use another --state-dir"
            )
        # An empty cluster at the old address has lost its disk, and gets the lessons back.
        if home is not None and not same_cluster and home.brokers != here.brokers:
            raise UserError(
                f"{folder.path} was used with another Kafka cluster, at {home.brokers}; use "
                f"another --state-dir or, to copy its lessons here, delete {folder.home_file}"
            )
    folder.move_home(here)


def _copied_topics(site: Site, journal: Journal) -> set[str]:
    with contextlib.closing(site.reader(site.topics.state)) as reader:
        reader.look()
        return Mirror(site, journal).topics_in(reader.drain())


def _has_labels(site: Site) -> bool:
    with contextlib.closing(site.reader(site.topics.labels)) as reader:
        return any(reader.bounds(partition)[1] for partition in range(reader.look().partitions))
