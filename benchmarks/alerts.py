"""The time from an event to each kind of receiver, picture included. The target is a second.

    python benchmarks/alerts.py

One `notify` serves a webhook, Mosquitto and a mail server on loopback, and a fourth receiver that
never answers. Each event names a 1080p frame, and the clock starts before the event is produced.
"""

import argparse
import base64
import io
import json
import os
import socket
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.broker import Broker
from support.events import GROUP, label_event
from support.receivers import MailServer, Mosquitto, Notify, Webhook


def frame(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (135, 240, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(noise).resize((1920, 1080)).save(file, "JPEG", quality=75)
    return file.getvalue()


def measure(stack, rig, count):
    hook, mail = stack.enter_context(Webhook()), stack.enter_context(MailServer())
    mqtt = stack.enter_context(Mosquitto(rig.folder))
    topics = stack.enter_context(mqtt.listen())
    deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    urls = {"hook": hook.url, "mail": mail.url, "mqtt": f"{mqtt.url}/site"}
    urls["deaf"] = f"http://127.0.0.1:{deaf}"
    lines = [f'receivers.{n} = {{ url = "{u}", per-minute = 600 }}' for n, u in urls.items()]
    config = "\n".join([*lines, "[alerts.all]"])
    notify = stack.enter_context(Notify(rig, config, "--group", GROUP, receivers=4))
    process, producer = psutil.Process(notify.process.pid), Producer(rig.client)
    delays, cpu = {"webhook": [], "MQTT": [], "mail": []}, sum(process.cpu_times()[:2])
    for number in range(count):
        camera, picture, taken = f"camera-{number}", frame(number), int(time.time() * 1000)
        producer.produce(rig.topic, picture, camera, timestamp=taken)
        producer.flush()
        # Apprise sends one mail a second. The last event finds every connection idle.
        time.sleep(20 if number == count - 1 else 1)
        event, started = label_event(taken, "van", camera=camera, offset=number), time.monotonic()
        producer.produce(f"{rig.topic}.events", json.dumps(event), camera)
        while any(len(each) <= number for each in delays.values()):
            assert time.monotonic() < started + 60, notify.log
            arrived = {
                "webhook": len(hook.alerts) > number,
                "MQTT": f'"{camera}"'.encode() in topics.get("site/alerts", b""),
                "mail": len(mail.mails) > number,
            }
            for kind, own in delays.items():
                if arrived[kind] and len(own) == number:
                    own.append(time.monotonic() - started)
            time.sleep(0.002)
        assert base64.b64decode(hook.alerts[-1]["picture"]) == picture
        assert topics[f"site/cameras/{camera}/picture"] == picture
        assert next(mail.mails[-1].iter_attachments()).get_content() == picture
    producer.flush()
    for kind, own in delays.items():
        figures = {"first": own[0], "median": statistics.median(own), "slowest": max(own)}
        figures["after 20 idle seconds"] = own[-1]
        print(f"{kind:8}", ", ".join(f"{name} {1000 * s:.0f} ms" for name, s in figures.items()))
    print(
        f"{count} events with frames of {len(picture) / 1000:.0f} kB. notify used "
        f"{sum(process.cpu_times()[:2]) - cpu:.1f} s of CPU and "
        f"{process.memory_info().rss / 1e6:.0f} MB."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=60)
    parser.add_argument("--brokers", help="use this Kafka, and start none")
    options = parser.parse_args()
    os.environ["no_proxy"] = "*"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = options.brokers or stack.enter_context(Broker(folder / "kafka")).address
        rig = SimpleNamespace(
            folder=folder,
            topic=f"alerts-{uuid.uuid4().hex[:8]}",
            broker=SimpleNamespace(address=brokers),
            kafka_config=folder / "client.properties",
            client={"bootstrap.servers": brokers, "linger.ms": 2},
        )
        rig.kafka_config.touch()
        admin = AdminClient({"bootstrap.servers": brokers})
        names = [rig.topic + suffix for suffix in ("", ".events", ".predictions")]
        for made in admin.create_topics([NewTopic(name, 1) for name in names]).values():
            made.result()
        stack.callback(lambda: [each.result() for each in admin.delete_topics(names).values()])
        measure(stack, rig, options.events)


if __name__ == "__main__":
    main()
