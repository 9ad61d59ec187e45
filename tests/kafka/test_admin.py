from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from confluent_kafka import Uuid
from confluent_kafka.admin import AdminClient

from egzsl_daemon.kafka.admin import TopicAdmin, UnavailableError, UnsupportedBrokerError
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.topics import Topic, Topics


def state_topic(rig, changes):
    state = Topics.named(rig.topic).state
    return Topic(state.name, state.rights, 1, {**state.settings, **changes})


def test_a_topic_is_created_without_the_optional_setting_that_is_refused(rig, caplog):
    TopicAdmin(Cluster(rig.broker.address)).provide(state_topic(rig, {"segment.bytes": "1"}))

    settings = rig.settings(".state")
    assert (settings["cleanup.policy"], settings["max.compaction.lag.ms"]) == (
        "compact",
        "86400000",
    )
    assert f"refuses segment.bytes for {rig.topic}.state" in caplog.text


def test_a_topic_is_never_created_without_an_essential_setting(rig):
    topic = state_topic(rig, {"cleanup.policy": "refused"})

    with pytest.raises(UnavailableError, match=r"could not be created .*cleanup\.policy"):
        TopicAdmin(Cluster(rig.broker.address)).provide(topic)

    assert topic.name not in rig.admin.list_topics(timeout=30).topics


def test_a_broker_without_topic_ids_is_refused(rig, monkeypatch):
    answer = Future()  # what librdkafka makes of an older broker's answer
    answer.set_result(SimpleNamespace(topic_id=Uuid(0, 0), authorized_operations=None))
    monkeypatch.setattr(AdminClient, "describe_topics", lambda *_, **__: {rig.topic: answer})

    with pytest.raises(UnsupportedBrokerError, match=r"Kafka 2\.8 or later"):
        TopicAdmin(Cluster(rig.broker.address)).describe(Topics.named(rig.topic).frames)


def test_the_embedded_broker_works_from_another_client():
    embedded = Cluster("embedded")

    facts = TopicAdmin(Cluster(embedded.brokers)).provide(Topics.named("t").frames)

    assert facts.id == facts.cluster_id != ""
