import time

import pytest

from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.properties import read_properties
from support.broker import free_port
from support.rig import cli


@pytest.mark.parametrize(
    "line",
    [
        "sasl.password: hunter2==",
        "sasl.password hunter2==",
        "sasl.password:hunter2",
        "hunter2==",  # the second line of a wrapped password
        "sasl.pasword=hunter2",
        "hunter.two==",
        "security.protocol=SASL_SSL sasl.password=hunter2",
        "sasl.mechanism=PLAIN sasl.password=hunter2",
        'sasl.jaas.config=PlainLoginModule required password="hunter2";',
        "error_cb=hunter2",
        "ssl.key.pem=hunter2",
    ],
)
def test_no_error_quotes_a_secret(tmp_path, line):
    path = tmp_path / "client.properties"
    path.write_text(f"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n{line}\n")

    with pytest.raises(UserError, match=r"line 3|refuses its settings") as raised:
        Cluster(f"127.0.0.1:{free_port()}", read_properties(path)).admin()

    assert "hunter" not in str(raised.value)


def test_an_error_that_comes_later_quotes_no_secret():
    properties = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "OAUTHBEARER",
        "enable.sasl.oauthbearer.unsecure.jwt": "true",
        "sasl.oauthbearer.config": "token=hunter2",
    }
    cluster = Cluster(f"127.0.0.1:{free_port()}", properties)
    producer, deadline = cluster.producer(), time.monotonic() + 60
    while "oauthbearer" not in cluster.last_error and time.monotonic() < deadline:
        producer.poll(0.05)

    assert "sasl.oauthbearer.config" in cluster.last_error
    assert "hunter2" not in cluster.last_error


@pytest.mark.parametrize(
    ("properties", "remedy"),
    [
        ({"sasl.username": "egzsl", "sasl.password": "x"}, "SASL_SSL"),
        ({"sasl.mechanisms": "PLAIN", "security.protocol": "plaintext"}, "SASL_SSL"),
        ({"ssl.ca.location": "ca.pem"}, "SSL"),
        ({"enable.ssl.certificate.verification": "true"}, "SSL"),
        (
            {"ssl.ca.pem": "x", "sasl.username": "u", "security.protocol": "SASL_PLAINTEXT"},
            "SASL_SSL",
        ),
    ],
)
def test_settings_that_would_be_ignored_in_plain_text_are_refused(properties, remedy):
    with pytest.raises(UserError, match=f"plain text; set security.protocol={remedy},"):
        Cluster("unused:1", properties)


@pytest.mark.parametrize(
    "text",
    [
        "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.password=a b=c",
        "security.protocol=ssl\nssl.ca.location=ca.pem",
        "compression.type=lz4\nsession.timeout.ms=6000\nbootstrap.servers=a:1,b:2",
    ],
)
def test_settings_that_agree_are_taken(tmp_path, text):
    (tmp_path / "file").write_text(text)

    properties = read_properties(tmp_path / "file")

    assert properties == dict(line.split("=", 1) for line in text.splitlines())
    assert Cluster("unused:1", properties).brokers == "unused:1"


def test_a_command_refuses_a_login_without_its_protocol(tmp_path):
    (tmp_path / "file").write_text("sasl.username=egzsl\nsasl.password=hunter2\n")

    done = cli("topics", "--topic", "t", "--kafka-config", tmp_path / "file", check=False)

    assert (done.returncode, done.stdout) == (1, "")
    assert "security.protocol=SASL_SSL" in done.stderr
