"""What the cluster says about topics, and the creation of missing ones."""

import contextlib
import logging
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from dataclasses import dataclass, field
from itertools import combinations

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.cluster import Cluster, reason
from egzsl_daemon.kafka.topics import BROKER_DEFAULT, OPTIONAL_SETTINGS, Topic

log = logging.getLogger(__name__)

TIMEOUT = 5.0
CLIENT_MESSAGE_LIMIT = 1_000_000  # librdkafka's message.max.bytes, just under the broker's default
ENVELOPE_BYTES = 4_096  # the limits count the key, the headers and the batch's own fields too

_EMBEDDED_CLUSTER_ID = "mockCluster"  # how the id of librdkafka's own broker begins
_NO_TOPIC_ID = "A" * 22  # the zero UUID
_SETTINGS_REFUSED = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
)


class UnavailableError(UserError):
    """A topic cannot be used now. A command gives up; the daemon says so and tries again."""


class UnreachableError(UnavailableError):
    """No broker answers."""


class MissingTopicError(UnavailableError):
    """The topic does not exist."""


class MissingGrantError(UnavailableError):
    """This client lacks a right that only an administrator can give."""


class UnsupportedBrokerError(UnavailableError):
    """The cluster lacks something that the guarantees rest on."""


@dataclass(frozen=True)
class TopicFacts:
    id: str
    """Changes when a topic is deleted and made again, which starts its offsets anew."""
    cluster_id: str
    partitions: int
    rights: frozenset[str] | None = None
    """The operations allowed to this client, if the cluster tells."""
    ends: Mapping[int, int] = field(default_factory=dict, compare=False)
    """Each partition's next offset, where that was asked for."""

    def lacking(self, rights: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(right for right in rights if right not in (self.rights or rights))


class TopicAdmin:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin = cluster.admin()
        self._takes_admin_calls = False
        self._cluster_ids: dict[str, str] = {}  # by topic id, so it is asked for only once

    def describe(self, topic: Topic) -> TopicFacts:
        try:
            facts = self._describe(topic.name)
        except KafkaException as error:
            self._admin.poll(0)  # delivers the cause to the cluster's error callback
            raise self._explain(topic, error) from error
        self._cluster.topic_ids[topic.name] = facts.id
        return facts

    def provide(self, topic: Topic) -> TopicFacts:
        """Describe a topic, creating it first if it is missing."""
        with contextlib.suppress(MissingTopicError):
            return self.describe(topic)
        self._create(topic)
        for _ in range(50):  # a new topic takes a moment to reach every broker
            with contextlib.suppress(MissingTopicError):
                return self.describe(topic)
            time.sleep(0.1)
        return self.describe(topic)

    def delete(self, topics: Iterable[Topic]) -> None:
        if self._takes_admin_calls:
            names = [topic.name for topic in topics]
            wait(self._admin.delete_topics(names, request_timeout=TIMEOUT).values())

    def setting(self, topic: Topic, name: str) -> str | None:
        """One of a topic's settings, or None where this client may not read them."""
        with contextlib.suppress(UnavailableError):
            self.describe(topic)  # which finds out whether the cluster takes admin calls
        if self._takes_admin_calls:
            resource = ConfigResource(ResourceType.TOPIC, topic.name)
            with contextlib.suppress(KafkaException, KeyError):
                answers = self._admin.describe_configs([resource], request_timeout=TIMEOUT)
                return str(answers[resource].result()[name].value)
        return None

    def largest_value(self, topic: Topic) -> int:
        of_topic = self.setting(topic, "max.message.bytes") or CLIENT_MESSAGE_LIMIT
        return min(int(of_topic), CLIENT_MESSAGE_LIMIT) - ENVELOPE_BYTES

    def _describe(self, name: str) -> TopicFacts:
        self._admin.poll(0)  # queued log lines and errors would otherwise pile up
        if self._takes_admin_calls:
            answers = self._admin.describe_topics(
                TopicCollection([name]), include_authorized_operations=True, request_timeout=TIMEOUT
            )
            found = answers[name].result()
            rights = frozenset(operation.name for operation in found.authorized_operations or ())
            topic_id = str(found.topic_id)
            if topic_id == _NO_TOPIC_ID:
                raise UnsupportedBrokerError(
                    f"Kafka at {self._cluster.brokers} gives its topics no ids, so one that is "
                    "made again would be misread; use Apache Kafka 2.8 or later, or its equal"
                )
            if topic_id not in self._cluster_ids:
                cluster = self._admin.describe_cluster(request_timeout=TIMEOUT).result()
                self._cluster_ids[topic_id] = str(cluster.cluster_id)
            cluster_id = self._cluster_ids[topic_id]
            return TopicFacts(topic_id, cluster_id, len(found.partitions), rights or None)
        # librdkafka's embedded cluster has no controller, and admin calls to it hang.
        metadata = self._admin.list_topics(name, timeout=TIMEOUT)
        cluster_id = str(metadata.cluster_id)
        self._takes_admin_calls = not cluster_id.startswith(_EMBEDDED_CLUSTER_ID)
        if self._takes_admin_calls:
            return self._describe(name)
        if metadata.topics[name].error is not None:
            raise KafkaException(metadata.topics[name].error)
        return TopicFacts(cluster_id, cluster_id, len(metadata.topics[name].partitions))

    def _create(self, topic: Topic) -> None:
        try:
            if self._takes_admin_calls:
                self._create_with_most_settings(topic)
            else:
                self._cluster.producer(auto_create_topics=True).list_topics(topic.name, TIMEOUT)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise UnavailableError(
                    f"the topic {topic.name} does not exist and could not be created "
                    f"({reason(error)}); `egzsl-daemon topics` prints what to provide"
                ) from error

    def _create_with_most_settings(self, topic: Topic) -> None:
        optional = [name for name in OPTIONAL_SETTINGS if name in topic.settings]
        for left_out in (c for n in range(len(optional) + 1) for c in combinations(optional, n)):
            settings = {k: value for k, value in topic.settings.items() if k not in left_out}
            request = NewTopic(topic.name, topic.partitions, BROKER_DEFAULT, config=settings)
            answer = self._admin.create_topics([request], request_timeout=TIMEOUT)[topic.name]
            error = answer.exception()
            if error is None or error.args[0].code() not in _SETTINGS_REFUSED:
                break
        answer.result()
        log.info("Created the topic %s", topic.name)
        if left_out:
            log.warning("The cluster refuses %s for %s", " and ".join(left_out), topic.name)

    def _explain(self, topic: Topic, error: KafkaException) -> UnavailableError:
        match error.args[0].code():
            case KafkaError.UNKNOWN_TOPIC_OR_PART:
                return MissingTopicError(f"the topic {topic.name} does not exist yet")
            case KafkaError.TOPIC_AUTHORIZATION_FAILED:
                return MissingGrantError(missing_grant(topic.rights, "topic", topic.name))
            case KafkaError._TRANSPORT | KafkaError._TIMED_OUT:
                brokers, why = self._cluster.brokers, self._cluster.last_error
                return UnreachableError(f"cannot reach Kafka at {brokers} ({why})")
        return UnavailableError(f"cannot use the topic {topic.name}: {reason(error)}")


def missing_grant(rights: tuple[str, ...], kind: str, name: str) -> str:
    return f"missing grant: {' and '.join(rights)} on the {kind} {name}"
