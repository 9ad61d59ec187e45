import os

import pytest

from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.producer import ReliableProducer
from egzsl_daemon.kafka.topics import Topic, Topics
from egzsl_daemon.messages.record import Record
from egzsl_daemon.monitoring.dead_letters import DeadLetters
from egzsl_daemon.monitoring.metrics import Metrics
from support.rig import headers, until


def limited(rig, limit, suffix=".limited"):
    rig.create(suffix, **{"max.message.bytes": str(limit)})
    return Topic(rig.topic + suffix, ("WRITE",))


def serving_outbox(rig):
    topics, producer = Topics.named(rig.topic), ReliableProducer(Cluster(rig.broker.address))
    letters = DeadLetters(topics, topics.frames, Metrics())
    producer.on_unfit = letters.instead_of
    return producer, letters


@pytest.mark.parametrize(("limit", "size"), [(500_000, 73_000), (100_000, 9_000), (5_000, 2_000)])
def test_records_that_fit_one_by_one_are_all_stored_in_order(rig, limit, size):
    topic = limited(rig, limit)
    sender = Sender(Cluster(rig.broker.address), topic)
    values = [os.urandom(size) for _ in range(20)]

    for value in values:
        sender.send(Record(topic.name, b"camera", value))
    sender.flush()

    assert [message.value() for message in rig.read(".limited")] == values


@pytest.mark.parametrize("unattended", [False, True])
def test_a_sender_tells_of_a_record_that_cannot_fit_and_stores_the_rest(rig, unattended):
    topic = limited(rig, 100_000)
    sender = Sender(Cluster(rig.broker.address), topic, unattended=unattended)

    def send_all():
        for value in (b"before", bytes(200_000)):
            sender.send(Record(topic.name, None, value))
        sender.flush()

    with pytest.raises(UserError, match=r"200,000 bytes.*max.message.bytes.*1 of the messages"):
        send_all()
    sender.send(Record(topic.name, None, b"after"))
    sender.flush()

    assert [message.value() for message in rig.read(".limited")] == [b"before", b"after"]


@pytest.mark.parametrize("size", [200_000, 2_000_000], ids=["the topic's limit", "the client's"])
def test_output_that_can_never_fit_becomes_a_dead_letter(rig, size, caplog):
    topic = limited(rig, 100_000)
    rig.create(".dead")
    producer, _ = serving_outbox(rig)

    receipt = producer.send(Record(topic.name, b"k", v) for v in (b"a", b"x" * size, b"b"))

    assert producer.flush(60)
    assert (receipt.outstanding, producer.full, producer.failure) == (0, False, None)
    assert [message.value() for message in rig.read(".limited")] == [b"a", b"b"]
    (letter,) = rig.read(".dead")
    assert (headers(letter)["topic"], letter.value()) == (topic.name, b"x" * 1_000)
    assert headers(letter)["error"] in caplog.text


def test_a_dead_letter_that_cannot_fit_goes_without_its_copy(rig):
    limited(rig, 100_000, ".dead")
    producer, letters = serving_outbox(rig)

    producer.send([letters.record(0, 7, "not a picture", bytes(200_000))])

    assert producer.flush(60)
    (letter,) = rig.read(".dead")
    assert (headers(letter)["offset"], letter.value()) == ("7", b"")


def test_a_record_without_a_key_does_not_block_a_compacted_topic(rig):
    rig.create(".compacted", **{"cleanup.policy": "compact"})
    rig.create(".dead")
    producer, _ = serving_outbox(rig)

    producer.send(Record(f"{rig.topic}.compacted", key, b"v") for key in (b"a", None, b"b"))

    assert producer.flush(60)
    assert [message.key() for message in rig.read(".compacted")] == [b"a", b"b"]
    assert len(rig.read(".dead")) == 1


def test_a_record_that_has_no_substitute_waits(rig):
    topic = limited(rig, 100_000)
    producer = ReliableProducer(Cluster(rig.broker.address))

    receipt = producer.send([Record(topic.name, b"piece", bytes(200_000))])

    assert "max.message.bytes" in until(lambda: producer.pump(0.05) or producer.failure)
    assert (receipt.outstanding, producer.full) == (1, True)
