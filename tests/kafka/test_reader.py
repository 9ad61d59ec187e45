from contextlib import closing

from confluent_kafka import Producer

from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.reader import TopicReader
from egzsl_daemon.kafka.topics import Topic
from support.rig import until


def reader_of(rig):
    return closing(TopicReader(Cluster(rig.broker.address), Topic(rig.topic, ("READ",)), "tests"))


def test_the_next_offset_passes_markers_and_aborted_records(rig):
    producer = Producer({"bootstrap.servers": rig.broker.address, "transactional.id": rig.topic})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(rig.topic, b"record")
        producer.flush()
        finish()
    with reader_of(rig) as reader:
        assert reader.refresh().cluster_id == rig.admin.list_topics(timeout=30).cluster_id
        assert reader.next_offsets == {}
        read = []
        until(lambda: read.extend(reader.poll(10, 0.1)) or reader.next_offsets == {0: 4})
    assert [message.offset() for message in read] == [0]
