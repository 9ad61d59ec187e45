"""TLS, SASL and ACLs, on a broker that enforces them."""

import contextlib
import json
import subprocess
import time

import psutil
import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from egzsl_daemon.kafka.admin import MissingGrantError, TopicFacts
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.properties import read_properties
from egzsl_daemon.kafka.reader import TopicReader
from egzsl_daemon.kafka.topics import Topics
from support.broker import Broker, free_port
from support.events import label_event
from support.pictures import photo
from support.receivers import Notify, Webhook
from support.rig import Rig, cli, require_java, until

PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """Its plain port stays open to the tests, which act as the administrator."""
    require_java()
    folder, port = tmp_path_factory.mktemp("secured"), free_port()
    make_certificate = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2 "
        "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(make_certificate.split(), cwd=folder, check=True, capture_output=True)
    both = (folder / "key.pem").read_text() + (folder / "cert.pem").read_text()
    (folder / "keystore.pem").write_text(both)
    login = "listener.name.sasl_ssl.{}.sasl.jaas.config"
    modules = "org.apache.kafka.common.security"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        login.format(
            "plain"
        ): f'{modules}.plain.PlainLoginModule required user_egzsl="{PASSWORD}";',
        login.format("scram-sha-512"): f"{modules}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with Broker(folder, listeners={"SASL_SSL": port}, settings=settings) as broker:
        broker.secure_address = f"127.0.0.1:{port}"
        yield broker


@pytest.fixture
def rig(secured, tmp_path, tiny_model):
    with Rig(secured, tmp_path, tiny_model, partitions=0) as made:
        credential = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("egzsl", credential, PASSWORD.encode())
        made.admin.alter_user_scram_credentials([user])["egzsl"].result()
        yield made


def sign_in(rig, mechanism="PLAIN", password=PASSWORD):
    rig.tune("security.protocol=SASL_SSL", f"ssl.ca.location={rig.broker.folder / 'cert.pem'}")
    rig.tune(f"sasl.mechanism={mechanism}", "sasl.username=egzsl", f"sasl.password={password}")


def start(rig, mechanism="PLAIN", password=PASSWORD):
    sign_in(rig, mechanism, password)
    return rig.start("--brokers", rig.broker.secure_address, wait=False)


def provide(rig):
    """Create what `topics` prints, and return its grants."""
    needs = json.loads(rig.cli("topics", "--json").stdout)
    for topic in needs["topics"]:
        rig.create(
            topic["name"].removeprefix(rig.topic), topic["partitions"] or 1, **topic["settings"]
        )
    return [
        (acl["resource"], acl["name"], right, acl["pattern"].upper())
        for acl in needs["acls"]
        for right in acl["operations"]
    ]


def grant(rig, grants):
    bindings = [
        AclBinding(kind, name, pattern, "User:egzsl", "*", right, "ALLOW")
        for kind, name, right, pattern in grants
    ]
    for result in rig.admin.create_acls(bindings).values():
        result.result()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_it_works_with_exactly_the_printed_grants(rig, mechanism):
    grant(rig, provide(rig))
    daemon = start(rig, mechanism).ready()

    rig.teach(daemon, ["a", "b", "c"])
    rig.send("", [*rig.frames(99), b"junk", photo("red"), {"image": "http://127.0.0.1:1/x.jpg"}])

    assert len(rig.predictions(100)) == 100
    assert len(rig.dead_letters(2)) == 2
    until(lambda: daemon.status()["sessions"] and daemon.status()["checkpoints"])
    assert daemon.status()["problems"] == []
    ours = {int(address.split(":")[1]) for address in (rig.broker.secure_address, daemon.http)}
    for connection in psutil.Process(daemon.process.pid).net_connections():
        assert ours & {address.port for address in (connection.laddr, connection.raddr) if address}
    shown = daemon.get("/metrics").content + daemon.get("/api/status").content
    daemon.stop()
    stored = b"".join(path.read_bytes() for path in daemon.state_dir.rglob("*") if path.is_file())
    stored += b"".join(message.value() for message in rig.read(".state"))
    assert PASSWORD.encode() not in shown + stored + daemon.log.encode()


def test_alerts_name_a_missing_grant_and_work_with_the_printed_ones(rig, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    grants, taken = provide(rig), int(time.time() * 1000)
    grant(rig, [each for each in grants if each[0] == "topic"])
    sign_in(rig)
    rig.send("", [photo("red")], key="gate", timestamp=taken)
    options = "--brokers", rig.broker.secure_address, "--group", f"egzsl-{rig.topic}"
    with (
        Webhook() as hook,
        Notify(
            rig, f'receivers.a.url = "{hook.url}"\n[alerts.all]', *options, receivers=0
        ) as sender,
    ):
        until(lambda: f"READ on the group egzsl-{rig.topic}.notify.a" in sender.log)
        rig.send(".events", [label_event(taken, "red", offset=0, group=options[-1])])
        grant(rig, grants)
        assert until(lambda: hook.alerts)[0]["picture"]


def test_each_missing_grant_is_named_and_fails_readiness(rig):
    grants = provide(rig)
    grant(rig, [each for each in grants if each[0] == "topic"])
    daemon = start(rig)
    daemon.problem(f"missing grant: READ on the group egzsl-{rig.topic}")
    assert daemon.code("/readyz") == 503
    grant(rig, grants)
    daemon.ready()

    topic_grants = [each for each in grants if each[0] == "topic"]
    for right in ("READ", "WRITE"):
        taken = [each for each in topic_grants if each[2] == right]
        filters = [
            AclBindingFilter(k, n, "LITERAL", None, None, right, "ALLOW") for k, n, *_ in taken
        ]
        for result in rig.admin.delete_acls(filters).values():
            result.result()
        for _, name, *_ in taken:
            if right == "WRITE" or not name.endswith((".events", ".predictions")):
                daemon.problem(f"missing grant: {right} on the topic {name}")
        assert f"missing grant: {right}" in daemon.get("/readyz").text
        grant(rig, taken)
        daemon.ready()
    rig.send("", rig.frames(3))
    assert len(rig.predictions(3)) == 3


def test_commands_that_may_not_read_say_which_grant_is_missing(rig):
    grant(rig, [each for each in provide(rig) if each[2] == "WRITE"])
    sign_in(rig)
    kafka = ["--topic", rig.topic, "--brokers", rig.broker.secure_address]
    kafka += ["--kafka-config", rig.kafka_config]

    for command, suffix in (
        (["watch"], ".predictions"),
        (["watch", "--events", "--from", "earliest"], ".events"),
        (["teach", "--label", "a", "--dry-run", "--model", rig.model], ".state"),
    ):
        done = cli(*command, *kafka, check=False)
        assert done.returncode == 1
        assert f"missing grant: READ on the topic {rig.topic}{suffix}" in done.stderr


def test_a_denied_fetch_is_named_where_the_cluster_tells_no_rights(rig, monkeypatch):
    grants = provide(rig)
    grant(rig, [each for each in grants if each[2] == "WRITE"])
    sign_in(rig)
    monkeypatch.setattr(TopicFacts, "lacking", lambda *_: ())
    rig.send(".labels", [b"label"])
    cluster = Cluster(rig.broker.secure_address, read_properties(rig.kafka_config))
    reader = TopicReader(cluster, Topics.named(rig.topic).labels, "any", lambda *_: 0)

    def poll():
        try:
            return reader.poll(10, 0.1)
        except MissingGrantError as error:
            return str(error)

    with contextlib.closing(reader):
        assert until(poll) == f"missing grant: READ on the topic {rig.topic}.labels"
        grant(rig, grants)
        until(lambda: isinstance(got := poll(), list) and got)
        assert reader.next_offsets == {0: 1}


def test_a_wrong_password_is_named_and_not_shown(rig):
    daemon = start(rig, password="wrong-and-secret")

    assert "Invalid username or password" in daemon.problem("uthentication")
    assert "wrong-and-secret" not in daemon.log + daemon.get("/api/status").text
