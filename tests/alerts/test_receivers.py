"""The config's mistakes and the receivers' refusals, without a broker."""

import ssl
import traceback

import pytest

from egzsl_daemon.alerts.alert import alert_of
from egzsl_daemon.alerts.config import ReceiverConfig
from egzsl_daemon.alerts.mqtt_topics import slug
from egzsl_daemon.alerts.notifier import make_receiver
from egzsl_daemon.alerts.receiver import DeliveryError
from egzsl_daemon.cli.notify import alert_worker
from egzsl_daemon.clients.events import CameraEvent
from egzsl_daemon.errors import UserError
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.topics import Topics
from support.broker import free_port
from support.deploy import checked
from support.receivers import MailServer, Mosquitto, Webhook
from support.rig import cli

SECRET = "hunter2hunter2"
HOOK = 'receivers.a.url = "http://127.0.0.1:1"\n'


def send(url, camera="gate", **settings):
    receiver = make_receiver(ReceiverConfig(url, **settings), "feed")
    try:
        receiver.send(
            alert_of("rule", "", CameraEvent(type="label", timestamp=0, camera=camera)), None
        )
    finally:
        receiver.close()


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("[alerts.x]", "add a [receivers.NAME]"),
        (HOOK + 'alerts.x.to = "aa"', "did you mean a?"),
        (HOOK + 'alerts.x.clases = "van"', "unknown field `clases`"),
        (HOOK + "alerts.x.classes = []", "length >= 1"),
        (HOOK + "alerts.x.cooldown = -1", "is not a duration"),
        (HOOK + "alerts.x.min_duration = nan", "is not a duration"),
        (HOOK + 'receivers.a.retry-for = "ever"', "is not a duration"),
        (HOOK + "receivers.a.discovery = false", "does not apply"),
        (HOOK + f'receivers.a.headers.X = "{SECRET}\\nY: z"', "one line of ASCII"),
        ('receivers.a.url = "${NO_SUCH_VARIABLE}"', "NO_SUCH_VARIABLE is not set"),
        (f'receivers.a.url = "nonsense://me:{SECRET}@127.0.0.1"', "Apprise address"),
        (f'receivers.a.url = "{SECRET}"', "Apprise address"),
        (f'receivers.a.url = "mqtt://me:{SECRET}/x@127.0.0.1"', "%2F"),
        (f'receivers.a.url = "http://me:12#{SECRET}@127.0.0.1"', "%23"),
        ('receivers.a.url = "mqtt://127.0.0.1/a/+"', "cannot hold"),
        ('receivers.a = { url = "https://127.0.0.1", ca-file = "none.pem" }', "cannot use"),
    ],
)
def test_a_mistake_is_named_and_no_secret(tmp_path, config, complaint):
    (path := tmp_path / "site.toml").write_text(config)

    with pytest.raises(UserError, match=r"site.toml, \[") as caught:
        alert_worker(KafkaConfig(Cluster("127.0.0.1:1"), Topics.named("feed"), "group"), path)

    assert complaint in str(caught.value)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_misspelt_camera_is_pointed_out(tmp_path, capsys):
    rule = 'cameras.gate.url = "x"\nalerts.x.cameras = ["gate", "Gat", "dock"]'
    (path := tmp_path / "site.toml").write_text(HOOK + rule)

    alert_worker(KafkaConfig(Cluster("127.0.0.1:1"), Topics.named("feed"), "group"), path)

    assert (
        capsys.readouterr().err == f"{path}, [alerts.x]: the file has no camera 'Gat', but 'gate'\n"
    )


def test_a_trial_alert_tells_which_receivers_work(tmp_path, hook):
    closed = f"me:{SECRET}@127.0.0.1:{free_port()}"
    (tmp_path / "site.toml").write_text(f"""
        topic = "feed"
        brokers = "embedded"
        receivers.a.url = "http://{closed}/{SECRET}"
        receivers.b.url = "mqtt://{closed}"
        receivers.c.url = "json://{closed}/{SECRET}"
        receivers.d.url = "{hook.url}"
        """)

    done = cli("notify", "--test", "--config", tmp_path / "site.toml", check=False)

    assert [line.split(": ")[1] for line in done.stdout.splitlines()] == ["failed"] * 3 + ["sent"]
    assert done.stdout.lower().count("connect") >= 3
    assert SECRET not in done.stdout + done.stderr
    assert (done.returncode, hook.alerts[0]["camera"]) == (1, "test")

    (tmp_path / "site.toml").write_text(f'topic = "feed"\nreceivers.a.url = "{SECRET}"')
    done = cli("notify", "--test", "--config", tmp_path / "site.toml", check=False)
    assert done.returncode == 1 and SECRET not in done.stderr


@pytest.fixture
def certificate(tmp_path):
    files = tmp_path / "cert.pem", tmp_path / "key.pem"
    names = ["-subj", "/CN=site", "-addext", "subjectAltName=IP:127.0.0.1"]
    checked(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        *names,
        "-out",
        files[0],
        "-keyout",
        files[1],
    )
    return tuple(map(str, files))


def test_a_self_signed_webhook_is_trusted_only_by_its_ca_file(certificate):
    server, context = Webhook(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        with pytest.raises(DeliveryError, match="certificate verify failed"):
            send(url := server.url.replace("http", "https"))
        send(url, ca_file=certificate[0])
    assert len(server.alerts) == 1


def test_mqtt_signs_in_over_tls_and_hears_of_a_refusal(tmp_path, certificate):
    checked("mosquitto_passwd", "-c", "-b", tmp_path / "users", "me", "p@ss/word")
    (tmp_path / "acl").write_text("user me\ntopic readwrite mine/#\n")
    files = {"certfile": certificate[0], "keyfile": certificate[1]}
    files |= {"password_file": tmp_path / "users", "acl_file": tmp_path / "acl"}
    with Mosquitto(tmp_path, *(f"{key} {path}" for key, path in files.items())) as broker:
        url = f"mqtts://me:p%40ss%2Fword@127.0.0.1:{broker.port}/mine"
        send(url, ca_file=certificate[0])
        for address, ca_file, why in (
            (url, None, "certificate verify failed"),
            (url.replace("word", "x"), certificate[0], "Not authorized"),
            (url.replace("mine", "theirs"), certificate[0], "Not authorized"),
        ):
            with pytest.raises(DeliveryError, match=why):
                send(address, ca_file=ca_file)


def test_a_name_is_no_markup_and_calls_no_one_in_a_chat():
    with MailServer() as mail:
        send(f"{mail.url}&format=html", camera="<b> @everyone <!channel> a@b")
    assert "&lt;b&gt;" in mail.mails[0].get_body(["html"]).get_content()
    assert mail.mails[0]["Subject"].endswith("@\u200beveryone <\u200b!channel> a@b")


def test_names_that_differ_get_different_topics():
    names = ["bay 3", "bay_3", "bay/3", "Bay 3", "", "#", "+", "門", "庭", "x" * 200, "x" * 199]
    slugs = set(map(slug, names))
    assert len(slugs) == len(names)
    assert all(each.isascii() and each.replace("_", "").isalnum() for each in slugs)
