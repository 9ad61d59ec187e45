"""Where the frames' consumer starts, and what it counts as lost."""

import contextlib

from confluent_kafka import Consumer, Producer, TopicPartition

from egzsl_daemon.app.topic_monitor import TopicMonitor
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.consumer import FrameConsumer
from egzsl_daemon.kafka.producer import Receipt
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.monitoring.problems import Problems
from support.rig import until


class Replica:
    """A consumer that answers at once, and learns of a change to its topic only when it looks."""

    def __init__(self, rig):
        cluster = Cluster(rig.broker.address, {"heartbeat.interval.ms": "100"})
        kafka = KafkaConfig(cluster, Topics.named(rig.topic), f"egzsl-{rig.topic}")
        self.consumer = FrameConsumer(kafka, "earliest", lambda _: None)
        self.values = []
        self._monitor = TopicMonitor(kafka, Problems())
        self._monitor.stopping.set()  # so that a step does not wait

    def __enter__(self):
        self.look()
        return self

    def __exit__(self, *_):
        self.consumer.close()

    def look(self):
        self._monitor.step()

    def run(self, condition):
        def step():
            self.consumer.follow(self._monitor.frames)
            for message in self.consumer.poll(100, 0.05):
                self.values.append(message.value())
                self.consumer.answered(Receipt(), {message.partition(): message.offset() + 1})
            self.consumer.store_acknowledged()
            return condition()

        until(step, 60)


def numbered(word, count):
    return [f"{word}-{index}".encode() for index in range(count)]


def make_again(rig):
    rig.delete("")
    rig.create("")


def test_a_commit_that_lands_after_the_topic_was_made_again_skips_nothing(rig):
    rig.send("", numbered("old", 15))
    with Replica(rig) as replica:
        replica.run(lambda: rig.committed() == 15)
    settings = {"bootstrap.servers": rig.broker.address, "group.id": f"egzsl-{rig.topic}"}
    with contextlib.closing(Consumer(settings)) as consumer:
        late = consumer.committed([TopicPartition(rig.topic, 0)], 30)
    make_again(rig)
    rig.send("", numbered("new", 20))
    with contextlib.closing(Consumer(settings)) as consumer:
        consumer.commit(offsets=late, asynchronous=False)

    with Replica(rig) as replica:
        replica.run(lambda: b"new-19" in replica.values)

    assert replica.values == numbered("new", 20)


def test_a_replica_that_has_not_noticed_the_new_topic_hands_over_none_of_its_offsets(rig):
    rig.send("", numbered("old", 15))
    with Replica(rig) as unaware:
        unaware.run(lambda: len(unaware.values) == 15)
        make_again(rig)
        rig.send("", numbered("new", 20))
        unaware.run(lambda: b"new-19" in unaware.values)

    with Replica(rig) as heir:
        heir.run(lambda: rig.committed() == 20 and b"new-19" in heir.values)

    assert heir.values == numbered("new", 20)


def test_frames_that_expire_are_counted_once_though_no_new_one_comes(rig):
    with Replica(rig) as replica:
        rig.send("", numbered("read", 3))
        replica.run(lambda: len(replica.values) == 3)
    rig.send("", numbered("lost", 7))
    rig.expire("")

    with Replica(rig) as replica:
        replica.run(lambda: rig.committed() == 10)
        assert (replica.consumer.expired, replica.consumer.lag()) == (7, 0)


def test_markers_and_aborted_records_that_were_passed_are_not_lost_when_they_expire(rig):
    producer = Producer({"bootstrap.servers": rig.broker.address, "transactional.id": rig.topic})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(rig.topic, b"frame")
        producer.flush()
        finish()
    with Replica(rig) as replica:
        replica.run(lambda: rig.committed() == 4)
    rig.expire("")
    rig.send("", [b"later"])

    with Replica(rig) as replica:
        replica.run(lambda: replica.values)
        assert replica.consumer.expired == 0


def test_frames_that_are_deleted_with_their_topic_are_counted(rig, caplog):
    rig.send("", numbered("read", 3))
    with Replica(rig) as replica:
        replica.run(lambda: len(replica.values) == 3)
        replica.consumer.set_paused(True)
        rig.send("", numbered("lost", 7))
        replica.look()
        replica.run(lambda: replica.consumer.lag() == 7)

        make_again(rig)
        rig.send("", numbered("new", 20))
        replica.look()
        replica.consumer.set_paused(False)
        replica.run(lambda: len(replica.values) == 23)

        assert (replica.consumer.expired, replica.values[3:]) == (7, numbered("new", 20))
    assert "7 frames of" in caplog.text
