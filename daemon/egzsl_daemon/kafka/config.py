"""Where one daemon, or one fleet of replicas, lives in Kafka."""

from dataclasses import dataclass
from pathlib import Path

from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.reader import StartOffset, TopicReader, from_beginning
from egzsl_daemon.kafka.topics import Topic, Topics


@dataclass(frozen=True)
class KafkaConfig:
    cluster: Cluster
    topics: Topics
    group: str
    embedded_in: Path | None = None
    """For a client of an embedded broker: the state folder of the daemon that holds it."""

    @property
    def receiver_groups(self) -> str:
        """How the names begin of the groups that send alerts, one for each receiver."""
        return f"{self.group}.notify."

    def reader(self, topic: Topic, start: StartOffset = from_beginning) -> TopicReader:
        return TopicReader(self.cluster, topic, self.group, start)
