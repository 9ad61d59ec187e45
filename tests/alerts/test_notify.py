"""The `notify` command, between a real broker and receivers on loopback."""

import base64
import io
import json
import re
import socket
import time

from confluent_kafka import Producer
from PIL import Image

from support.events import GROUP, label_event, object_event, prediction, status_event
from support.pictures import photo, to_bytes
from support.receivers import MailServer, Mosquitto, Notify, Webhook
from support.rig import until

ODD = "a/+#\r\nBcc: x@example.org <b>{{ 1 }} é"


def now():
    return int(time.time() * 1000)


def notify(rig, config, **options):
    return Notify(rig, config, "--group", GROUP, **options)


def cameras(hook):
    return [each["camera"] for each in hook.alerts]


def test_every_kind_of_receiver_gets_the_picture_though_another_hangs(rig, hook, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "s3cret-token")
    rig.create(".events")
    rig.send(".events", [label_event(now(), "van", camera="before the first start")])
    jpeg, taken = photo("red"), now()
    rig.send("", [jpeg], key=ODD, timestamp=taken)
    rig.send("", [to_bytes(Image.new("RGB", (4000, 1000)), "PNG")], key="yard", timestamp=taken)
    with (
        MailServer() as mail,
        Mosquitto(rig.folder) as mqtt,
        mqtt.listen() as topics,
        socket.create_server(("127.0.0.1", 0)) as deaf,
        notify(
            rig,
            f"""
            receivers.deaf.url = "http://127.0.0.1:{deaf.getsockname()[1]}"
            receivers.hook = {{ url = "{hook.url}", headers.Authorization = "${{HOOK_TOKEN}}" }}
            receivers.mail.url = "{mail.url}"
            receivers.mqtt.url = "{mqtt.url}/site"
            alerts.vans.classes = "van"
            alerts.cars = {{ classes = "car", to = "hook" }}
            """,
            receivers=4,
        ) as running,
    ):
        event = label_event(taken, "van", camera=ODD, offset=0)
        trial = event | {"group": "trial", "camera": "other"}
        rig.send(".events", [b"junk", trial, event, event])
        rig.send(".events", [label_event(taken, "car", camera="yard", offset=1)])
        until(lambda: len(hook.alerts) == 2 and mail.mails and "site/alerts" in topics)
        assert "Sent to deaf" not in running.log

    van, car = hook.alerts
    assert (van["alert"], van["camera"], base64.b64decode(van["picture"])) == ("vans", ODD, jpeg)
    assert van["headers"]["Authorization"] == "s3cret-token"
    assert van["headers"]["Idempotency-Key"] == van["id"]
    converted = Image.open(io.BytesIO(base64.b64decode(car["picture"])))
    assert (converted.format, converted.size) == ("JPEG", (1920, 480))
    (letter,) = mail.mails
    assert (letter["Subject"], letter["Bcc"]) == (van["title"], None)
    assert letter.get_body(["plain"]).get_content().strip() == van["message"]
    assert [each.get_content() for each in letter.iter_attachments()] == [jpeg]
    assert json.loads(topics["site/alerts"])["id"] == van["id"]
    (name,) = (topic for topic, payload in topics.items() if payload == jpeg)
    assert name.count("/") == 3


def test_nothing_is_lost_or_repeated_across_restarts_and_outages(rig, hook):
    rig.create(".events", partitions=2)
    rig.create(".predictions")
    config = f"""
        receivers.hook.url = "{hook.url}"
        alerts.vans.classes = "van"
        alerts.parked = {{ classes = "car", min-duration = 20 }}
        """
    start = now()

    def happens(camera, label="van", after=0):
        rig.send(".events", [label_event(start + after, label, camera=camera)], key=camera)

    with notify(rig, config) as running:
        happens("bay", "car")
        happens("sent")
        until(lambda: hook.alerts)
        hook.answer = lambda body: 503
        happens("refused")
        until(lambda: "503" in running.log)
    hook.answer = lambda body: 200
    happens("while down")
    happens("sent", "road", after=1)
    happens("sent", "van", after=2)  # within the cooldown
    with notify(rig, config) as running:
        until(
            lambda: (
                rig.send(".predictions", [prediction(start + 20_000, camera="bay", label="car")])
                or "bay" in cameras(hook)
            )
        )
        running.stop()
    for number in range(300):
        rig.producer.produce(
            f"{rig.topic}.events",
            json.dumps(label_event(start - 10**6, "van", camera=f"c{number}")),
        )
    rig.producer.flush()
    with notify(rig, config), notify(rig, config, receivers=0) as second:
        until(lambda: hook.alerts[-1]["count"] > 1 and "Ready" in second.log)
        for name in "abcd":
            happens(name)
        until(lambda: set("abcd") <= set(cameras(hook)))
        assert sum(each["count"] for each in hook.alerts) >= 308

        rig.delete(".events")
        until(lambda: f"{rig.topic}.events" not in rig.admin.list_topics(timeout=30).topics)
        rig.create(".events")
        happens("new topic")
        until(lambda: "new topic" in cameras(hook))

    singles = sorted(each["camera"] for each in hook.alerts[:4])
    assert singles == ["bay", "refused", "sent", "while down"]
    assert (hook.alerts[4]["count"], len(hook.alerts[4]["earlier"])) == (300, 100)
    assert sorted(name for name in cameras(hook) if len(name) == 1) == list("abcd")


def test_an_alert_that_is_refused_goes_without_its_picture_or_holds_up_no_other(rig, hook):
    hook.answer = lambda body: 413 if body["picture"] else 400 if body["camera"] == "bad" else 200
    taken = now()
    rig.send("", [photo("red")], key="gate", timestamp=taken)
    with notify(rig, f'receivers.hook.url = "{hook.url}"\n[alerts.all]', receivers=0) as running:
        until(lambda: "does not exist yet" in running.log)
        rig.create(".events")
        rig.send(
            ".events", [label_event(taken, "van", camera=c, offset=0) for c in ("bad", "gate")]
        )
        until(lambda: hook.alerts)

    assert (cameras(hook), hook.attempts) == (["gate"], 3)
    assert "Gave up on an alert for hook, since it answered 400" in running.log


def test_a_bad_recipient_floods_no_other_and_a_refused_attachment_costs_no_alert(rig):
    rig.create(".events")
    taken = now()
    rig.send("", [photo("red") + bytes(5000)], key="gate", timestamp=taken)
    with MailServer() as shared, MailServer(largest=5000) as strict:
        config = f"""
            receivers.shared.url = "{shared.url},gone@example.org"
            receivers.strict.url = "{strict.url}"
            [alerts.all]
            """
        with notify(rig, config, receivers=2) as running:
            rig.send(".events", [label_event(taken, label, offset=0) for label in ("van", "car")])
            until(lambda: len(strict.mails) == 2 and running.log.count("only a part") == 2)

    for server, attachments in ((shared, 1), (strict, 0)):
        assert [(mail["Subject"], len([*mail.iter_attachments()])) for mail in server.mails] == [
            (f"all: {label} at gate", attachments) for label in ("van", "car")
        ]


def test_home_assistant_finds_every_camera_and_region(rig):
    rig.create(".events")
    rig.create(".predictions")
    start, mqtt = now(), Mosquitto(rig.folder)
    rig.send(".events", [label_event(start, "road"), label_event(start, "taken", region=ODD)])

    def sensors(topics):
        """What Home Assistant would show, by device and name."""
        heard = dict(topics)
        configs = [
            json.loads(v) for k, v in heard.items() if k.startswith("homeassistant/sensor/") and v
        ]
        readings = {
            (each["device"]["name"], each["name"]): json.loads(
                heard.get(each["state_topic"]) or "{}"
            )
            for each in configs
            if heard.get(each["availability_topic"]) == b"online"
        }
        return {name: (each.get("state"), each.get("objects")) for name, each in readings.items()}

    def shown(topics, whole, region=None):
        wanted = {("gate", None): whole} | ({("gate", ODD): region} if region else {})
        return sensors(topics) == wanted

    with notify(rig, f'receivers.home.url = "{mqtt.url}"') as running:
        until(lambda: "cannot connect" in running.log and "refused" in running.log)
        with mqtt, mqtt.listen() as topics:
            until(lambda: shown(topics, ("road", {}), ("taken", {})))
            rig.send(".events", [object_event(start, 7, "began", "van", [ODD])])
            until(lambda: shown(topics, ("road", {"van": 1}), ("taken", {"van": 1})))
            for topic, payload in topics.items():
                if topic.startswith("homeassistant/"):
                    assert topic.replace("/", "").replace("_", "").isalnum()
                    assert "{{ 1 }}" not in json.loads(payload).get("value_template", "")
        with mqtt, mqtt.listen() as topics:
            until(lambda: shown(topics, ("road", {"van": 1}), ("taken", {"van": 1})))
            rig.send(".predictions", [prediction(start + 60_000)], key="gate")
            until(lambda: shown(topics, ("road", {})))
            rig.send(".events", [status_event(now(), "silent", "known")])
            until(lambda: shown(topics, ("silent", {})))

            # Its events have expired, or were never among those that are read back.
            for label in ("free", "taken"):
                answer = prediction(now(), camera="yard", label=label, status="known")
                until(
                    lambda label=label, answer=answer: (
                        rig.send(".predictions", [answer], key="yard")
                        or sensors(topics).get(("yard", None)) == (label, {})
                    )
                )
            running.stop()
            until(lambda: topics[f"egzsl/{rig.topic}/status"] == b"offline")


def test_an_mqtt_brokers_limits_cost_no_alert_and_are_named(rig):
    rig.create(".events")
    (acl := rig.folder / "acl").write_text("topic readwrite site/#\n")
    settings = "allow_anonymous true", f"acl_file {acl}", "max_packet_size 5000"
    small, taken = photo("red"), now()
    for jpeg in (small[:4000], small + bytes(5000)):
        rig.send("", [jpeg], key="gate", timestamp=taken)
    with (
        Mosquitto(rig.folder, *settings) as mqtt,
        mqtt.listen() as topics,
        notify(rig, f'receivers.home.url = "{mqtt.url}/site"\n[alerts.all]') as running,
    ):
        for offset, (label, picture) in enumerate((("van", small[:4000]), ("car", b""))):
            rig.send(".events", [label_event(taken, label, offset=offset)])
            until(lambda label=label: f'"{label}"'.encode() in topics.get("site/alerts", b""))
            assert topics["site/cameras/gate/picture"] == picture
        until(lambda: "only 5,000 bytes" in running.log and "and homeassistant/" in running.log)


def test_a_daemons_event_reaches_a_webhook_with_its_frame(rig):
    daemon = rig.start()
    for colour in ("red", "blue"):
        rig.send(".labels", [photo(colour, n) for n in range(5)], headers={"label": colour})
    until(lambda: daemon.classes() == {"red": 5, "blue": 5})
    config = 'receivers.hook.url = "{}"\nalerts.red = {{ classes = "red", min-duration = 4 }}'
    frames = []
    with Webhook() as hook, Notify(rig, config.format(hook.url)):

        def sent():
            frames.append(photo("red", len(frames) % 5))
            rig.send("", frames[-1:], key="gate")
            time.sleep(0.2)
            return hook.alerts

        (alert,) = until(sent)

    assert base64.b64decode(alert["picture"]) == frames[alert["frame"]["offset"]]
    assert alert["at"] * 1000 >= alert["timestamp"] + 4000


def test_run_sends_its_files_alerts_and_shows_a_receivers_trouble(rig, hook):
    """On the embedded broker, which lacks much that Apache Kafka has."""
    (config := rig.folder / "site.toml").write_text(f"""
        receivers.hook.url = "{hook.url}"
        alerts.red.classes = "red"
        """)
    daemon = rig.start("--config", config, "--brokers", "embedded")
    until(lambda: "waits for 'red', which has not been taught" in daemon.log)
    address = re.search(r"broker.* listening on (\S+)", daemon.log)[1]
    rig.producer = Producer({"bootstrap.servers": address, "log_level": 0})
    for colour in ("red", "blue"):
        rig.send(".labels", [photo(colour, n) for n in range(5)], headers={"label": colour})
    until(lambda: daemon.classes() == {"red": 5, "blue": 5})

    hook.answer = lambda body: 503
    rig.send("", [photo("red")] * 12, key="gate")
    assert "receiver hook" in daemon.problem("503")
    assert daemon.code("/readyz") == 200
    hook.answer = lambda body: 200

    (alert,) = until(lambda: hook.alerts)
    assert base64.b64decode(alert["picture"]) == photo("red")
    until(lambda: not daemon.status()["problems"])
    daemon.stop()
