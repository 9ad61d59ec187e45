"""Keeps the daemon's topics in existence, and says what is wrong with them or with the broker."""

from dataclasses import replace

from egzsl_daemon.kafka.admin import (
    MissingTopicError,
    TopicAdmin,
    TopicFacts,
    UnavailableError,
    UnreachableError,
    UnsupportedBrokerError,
    missing_grant,
)
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.end_offsets import EndOffsets
from egzsl_daemon.kafka.topics import Topic
from egzsl_daemon.monitoring.problems import Problems
from egzsl_daemon.worker import Worker

SECONDS_WHEN_WELL, SECONDS_WHEN_WAITING = 3.0, 0.5


class TopicMonitor(Worker):
    def __init__(self, kafka: KafkaConfig, problems: Problems, sends_frames: bool = False) -> None:
        super().__init__("topics")
        self.frames: TopicFacts | None = None
        self.frames_were_missing = False
        self.surveyed = False
        self._topic_admin = TopicAdmin(kafka.cluster)
        self._ends = EndOffsets(kafka)
        self._topics = kafka.topics
        self._problems = problems
        self._sends_frames = sends_frames
        self._state_id = ""

    def step(self) -> None:
        well = False
        try:
            well = all([self._survey(topic) for topic in self._topics])  # noqa: C419 (visit them all)
            self._problems.clear("broker")
            self.surveyed = True
        except UnreachableError as error:
            self._problems.report("broker", f"{error}; waiting for it")
        except UnsupportedBrokerError as error:
            self._problems.report("broker", str(error))
        self.stopping.wait(SECONDS_WHEN_WELL if well else SECONDS_WHEN_WAITING)

    def _survey(self, topic: Topic) -> bool:
        ours, kind = topic is not self._topics.frames, f"topic {topic.name}"
        try:
            facts = self._topic_admin.provide(topic) if ours else self._describe_frames()
        except UnreachableError, UnsupportedBrokerError:
            raise
        except UnavailableError as error:
            # Cameras may well start after the daemon, which is ready for them meanwhile.
            awaited = isinstance(error, MissingTopicError) and not ours
            self.frames_were_missing |= awaited
            self._problems.report(kind, f"{error}; waiting for it", blocking=not awaited)
            return False
        lacking = facts.lacking(topic.rights)
        denial = missing_grant(lacking, "topic", topic.name)
        self._problems.update(kind, denial if lacking else None)
        if not ours:
            self.frames = facts
        elif topic is self._topics.state and facts.id != self._state_id:
            self._state_id = facts.id
            self._check_compaction(topic)
        return not lacking

    def _describe_frames(self) -> TopicFacts:
        """With the partitions' ends, which tell what is lost should the topic be deleted."""
        topic, admin = self._topics.frames, self._topic_admin
        before = admin.provide(topic) if self._sends_frames else admin.describe(topic)
        ends = self._ends.fetch_all()
        facts = admin.describe(topic)
        return replace(facts, ends=ends) if facts.id == before.id else facts

    def _check_compaction(self, topic: Topic) -> None:
        compacted = self._topic_admin.setting(topic, "cleanup.policy") in (None, "compact")
        warning = f"{topic.name} needs cleanup.policy=compact, or its copy of the state will expire"
        self._problems.update("compaction", None if compacted else warning, blocking=False)
