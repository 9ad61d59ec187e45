"""What goes wrong around a daemon that keeps running."""

import json
import resource
import signal
import time

from confluent_kafka import Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from egzsl_daemon.clients.sender import Sender
from egzsl_daemon.kafka.admin import TopicAdmin
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.messages.record import Record
from support.broker import Broker
from support.checkpoints import checkpoint_with
from support.rig import Rig, require_java, until


def limit_messages(rig, suffix, size):
    entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", rig.topic + suffix, incremental_configs=[entry])
    rig.admin.incremental_alter_configs([topic])[topic].result()
    until(lambda: rig.settings(suffix)["max.message.bytes"] == str(size))


def test_it_waits_for_the_broker_sits_out_an_outage_and_stops_without_one(tmp_path, tiny_model):
    require_java()
    broker = Broker(tmp_path / "kafka")
    with Rig(broker, tmp_path, tiny_model, partitions=0) as rig:
        daemon = rig.start(wait=False)
        assert broker.address in daemon.problem("cannot reach Kafka")
        assert (daemon.code("/healthz"), daemon.code("/readyz")) == (200, 503)
        with broker:
            rig.create("")
            rig.teach(daemon.ready(), ["a", "b", "c"])
            rig.send("", rig.frames(5_000))  # the broker stops while these are being answered
        daemon.problem("cannot reach Kafka")
        assert (daemon.code("/healthz"), daemon.code("/readyz")) == (200, 503)
        with broker:
            rig.send("", rig.frames(100))
            rig.teach(daemon, ["d"], first_look=3)
            assert len(rig.predictions(5_100)) == 5_100
            daemon.ready()
        daemon.stop()
        checkpoint_with(daemon, 5_100)
        assert daemon.log.count("Cannot reach Kafka") <= 3


def test_topics_that_are_made_again_after_a_broker_restart_are_followed(tmp_path, tiny_model):
    require_java()
    broker = Broker(tmp_path / "kafka", settings={"auto.create.topics.enable": "false"})
    with Rig(broker, tmp_path, tiny_model, partitions=0) as rig:
        with broker:
            rig.create("")
            for topic in Topics.named(rig.topic):
                TopicAdmin(Cluster(broker.address)).provide(topic)
        with broker:  # each partition now has a leader epoch above that of a new one
            daemon = rig.start()
            camera = Sender(Cluster(broker.address), Topics.named(rig.topic).frames)

            def film(name, count):
                for frame in rig.frames(count, id=name):
                    camera.send(Record(rig.topic, None, json.dumps(frame).encode()))
                camera.flush()

            def answers(name):
                return {p["offset"] for p in rig.read_json(".predictions") if p["id"] == name}

            rig.teach(daemon, ["a"])
            film("old", 15)
            until(lambda: rig.committed() == 15 and daemon.status()["sessions"])

            for suffix in ("", ".labels", ".state", ".predictions"):
                rig.delete(suffix)
            until(lambda: daemon.log.count("Created the topic") == 3)
            rig.create("")
            film("new", 20)
            until(lambda: answers("new") == set(range(20)))
            rig.producer = Producer({"bootstrap.servers": broker.address})
            rig.teach(daemon, ["b"], first_look=1)
            until(lambda: len(daemon.status()["sessions"]) == 2)
            daemon.stop()

            film("later", 5)
            assert rig.start(box="empty").classes() == {"a": 5, "b": 5}
            until(lambda: answers("later") == set(range(20, 25)))


def test_an_offset_is_committed_only_after_its_output_is_stored(rig):
    daemon = rig.start("--classes", "a,b")
    rig.send("", rig.frames(3))
    until(lambda: rig.committed() == 3)
    limit_messages(rig, ".predictions", 100)

    rig.send("", rig.frames(40))

    problem = daemon.problem("cannot write")
    assert "message.max.bytes" in problem
    assert "max.message.bytes" in problem
    time.sleep(2.5)  # two commit intervals
    assert (rig.committed(), daemon.code("/readyz"), daemon.code("/healthz")) == (3, 503, 200)
    rig.send("", rig.frames(10))
    limit_messages(rig, ".predictions", 1_000_000)
    assert len(rig.predictions(53)) == 53
    until(lambda: rig.committed() == 53)
    daemon.ready()


def test_a_frames_topic_that_is_made_again_or_grows_is_read_whole(rig):
    daemon = rig.start("--from", "latest")
    until(lambda: daemon.status()["partitions"])
    rig.send("", rig.frames(5, id="old"))
    until(lambda: rig.committed() == 5)

    rig.delete("")
    rig.create("")
    rig.send("", [rig.embedding(0, id=f"new-{index}") for index in range(20)])
    rig.admin.create_partitions([NewPartitions(rig.topic, 2)])[rig.topic].result()
    until(lambda: len(rig.producer.list_topics(rig.topic).topics[rig.topic].partitions) == 2)
    rig.send("", [rig.embedding(0, id="added")], partition=1)

    wanted = {"old", "added", *(f"new-{index}" for index in range(20))}
    assert until(lambda: {each["id"] for each in rig.read_json(".predictions")} == wanted)


def test_from_latest_skips_nothing_of_a_topic_made_again_while_it_was_down(rig):
    daemon = rig.start("--from", "latest")
    rig.send("", rig.frames(5, id="old"))
    until(lambda: rig.committed() == 5)
    daemon.stop()
    rig.delete("")
    rig.create("")
    rig.send("", [rig.embedding(0, id=f"new-{index}") for index in range(20)])

    rig.start("--from", "latest", box="empty")

    wanted = {"old", *(f"new-{index}" for index in range(20))}
    assert until(lambda: {each["id"] for each in rig.read_json(".predictions")} == wanted)


def test_a_record_that_can_never_fit_does_not_stop_serving(rig):
    rig.create(".dead", **{"max.message.bytes": "100000"})
    daemon = rig.start("--classes", "a,b", "--dead-letter-copies")

    rig.send("", [bytes(200_000)])
    assert rig.dead_letters(1)[0]["offset"] == "0"
    rig.send("", rig.frames(5))

    assert len(rig.predictions(5)) == 5
    until(lambda: rig.committed() == 6)
    assert daemon.code("/readyz") == 200


def test_its_own_topics_are_made_again_and_nothing_taught_is_lost(rig):
    daemon = rig.start()
    rig.teach(daemon, ["a", "b"])
    rig.send("", rig.frames(3))
    rig.predictions(3)

    for suffix in (".labels", ".state", ".predictions"):
        rig.delete(suffix)
    until(lambda: daemon.log.count("Created the topic") == 8)
    rig.send(".labels", [{"op": "rename", "class": "a", "to": "renamed"}])
    rig.send("", rig.frames(2))

    expected = {"renamed": 5, "b": 5}
    until(lambda: daemon.classes() == expected)
    assert [each["offset"] for each in rig.predictions(2)] == [3, 4]
    daemon.stop()
    assert rig.start(box="empty").classes() == expected


def test_a_full_disk_stops_neither_answers_nor_lessons(rig):
    daemon = rig.start()
    size = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (3_000, size[1]))

    rig.teach(daemon, ["a", "b", "c"])
    rig.send("", rig.frames(300))

    assert rig.predictions(300)[-1]["top"][0]["label"] == "c"
    daemon.problem("cannot save lessons")
    daemon.problem("cannot write a checkpoint")
    assert daemon.code("/readyz") == 200
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, size)
    until(lambda: not daemon.status()["problems"])
    checkpoint_with(daemon, 300)


def test_a_flood_of_bad_messages_costs_no_good_frame_and_few_log_lines(rig):
    daemon = rig.start("--classes", "a,b")
    junk = [b"", b"junk", b"{", b'{"embedding": [0]}', b'{"image": "?"}']
    for _ in range(100):
        rig.send("", [*junk * 200, rig.embedding(0)])

    assert len(rig.predictions(100, seconds=300)) == 100
    until(lambda: daemon.metric("egzsl_dead_letters_total") == 100_000)
    assert len(daemon.log.splitlines()) < 30


def test_held_up_output_keeps_its_place_in_the_group_and_a_rebalance_ends_no_pause(rig):
    rig.tune("max.poll.interval.ms=8000", "queue.buffering.max.messages=10")
    daemon = rig.start("--classes", "a,b")
    limit_messages(rig, ".predictions", 100)
    rig.send("", rig.frames(2_000))
    daemon.problem("cannot write")

    time.sleep(9)
    assert daemon.log.count("Reading") == 1
    assert daemon.status()["frames"] < 2_000
    daemon.process.send_signal(signal.SIGSTOP)  # it loses its partition, and gets it back
    time.sleep(4)
    daemon.process.send_signal(signal.SIGCONT)
    until(lambda: daemon.log.count("Reading") == 2)
    limit_messages(rig, ".predictions", 1_000_000)

    assert len(rig.predictions(2_000)) == 2_000
    until(lambda: rig.committed() == 2_000)
