"""Faults inside the daemon, which only a test in the same process can cause."""

import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from egzsl_daemon.adaptation.learner import Learner
from egzsl_daemon.app.daemon import Daemon
from egzsl_daemon.cli.options import kafka_options
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.settings import Settings
from egzsl_daemon.web.server import WebServer
from support.rig import until


@pytest.fixture
def daemon(rig, tmp_path):
    kafka = kafka_options(rig.topic, rig.broker.address)
    made = Daemon(Settings(kafka, tmp_path / "state", ("127.0.0.1", 0), str(rig.model)))
    server = WebServer(made)
    server.start()
    made.health = lambda: httpx.get(f"{server.address}/healthz", trust_env=False, timeout=30)
    with ThreadPoolExecutor() as pool:
        made.serving = pool.submit(made.serve, *made.load())
        until(lambda: made.why_not_ready() is None)
        yield made
        made.stopping.set()


def test_a_stalled_loop_fails_the_health_check_until_it_turns_again(rig, daemon, monkeypatch):
    monkeypatch.setattr("egzsl_daemon.app.daemon.STALLED_SECONDS", 2)
    released = threading.Event()
    monkeypatch.setattr(daemon.adaptation, "learn", lambda *_: released.wait(120))

    rig.send("", rig.frames(1))

    until(lambda: daemon.health().status_code == 503)
    assert "the loop has not turned" in daemon.health().text
    released.set()
    until(lambda: daemon.health().status_code == 200)


def test_a_dead_worker_fails_the_health_check_and_stops_the_daemon(rig, daemon, monkeypatch):
    monkeypatch.setattr("egzsl_daemon.training.worker.teach", lambda *_: 1 / 0)

    rig.send(".labels", [{"label": "a"}])

    with pytest.raises(ZeroDivisionError):
        daemon.serving.result(120)
    assert (daemon.health().status_code, daemon.health().text) == (
        503,
        "the training thread has died\n",
    )


def test_librdkafka_takes_the_settings_that_we_depend_on(caplog):
    theirs = {"debug": "conf", "enable.idempotence": "false", "sasl.password": "hunter2"}

    with caplog.at_level(logging.DEBUG, "librdkafka"):
        cluster = Cluster("embedded", theirs)
        consumer = cluster.consumer("group", {})
        consumer.poll(0.1)
        consumer.close()
        cluster.producer().poll(0.1)

    in_force = dict(re.findall(r"([\w.]+) = (\S+)", caplog.text))
    assert int(in_force["fetch.queue.backoff.ms"]) <= 10
    assert int(in_force["session.timeout.ms"]) <= 10_000
    assert (in_force["enable.idempotence"], in_force["message.timeout.ms"]) == ("true", "0")
    assert "hunter2" not in caplog.text


def test_frames_are_answered_while_a_lesson_is_prepared_and_learned_from_afterwards(
    rig, daemon, monkeypatch
):
    begun, released, adopt = threading.Event(), threading.Event(), Learner.adopt
    monkeypatch.setattr(Learner, "adopt", lambda *a: (begun.set(), released.wait(120), adopt(*a)))
    rig.send(".labels", rig.shots(["crate"], count=1))
    assert begun.wait(90)

    rig.send("", rig.frames(20))

    assert not any(each["top"] for each in rig.predictions(20))
    assert daemon.metrics.seen == 0
    released.set()
    until(lambda: daemon.metrics.seen == 20 and daemon.snapshot.trained.base.class_ids)
