"""Real daemons on a real broker, driven as users drive them: a pytest plugin."""

import contextlib
import json
import signal
import subprocess
import sys
import time
import uuid

import httpx
import numpy as np
import pytest
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from egzsl_daemon.encoder.models import resolve_model
from support.broker import Broker, free_port, missing_programs

COMMAND = [sys.executable, "-m", "egzsl_daemon"]


def until(condition, seconds=90):
    """The condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def cli(*arguments, check=True, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or not check, done.stderr
    return done


def headers(message):
    return {name: value.decode() for name, value in message.headers()}


class RunningDaemon:
    def __init__(self, arguments, state_dir, log_path, **options):
        self.state_dir = state_dir
        self.http = f"127.0.0.1:{free_port()}"
        self._log_path = log_path
        self._client = httpx.Client(base_url=f"http://{self.http}", trust_env=False, timeout=30)
        arguments = ["run", "--http", self.http, "--state-dir", state_dir, *arguments]
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)], stdout=log, stderr=log, **options
            )

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def token(self):
        return (self.state_dir / "token").read_text()

    def get(self, path, **options):
        return self._client.get(path, **options)

    def code(self, path):
        assert self.process.poll() is None, self.log
        with contextlib.suppress(httpx.TransportError):
            return self.get(path).status_code

    def ready(self, seconds=300):
        until(lambda: self.code("/readyz") == 200, seconds)
        return self

    def status(self):
        until(lambda: self.code("/healthz"))
        return self.get("/api/status").json()

    def classes(self):
        return {each["name"]: each["shots"] for each in self.status()["classes"]}

    def problem(self, words):
        return until(lambda: [text for text in self.status()["problems"] if words in text])[0]

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        found = [s for s in self.samples() if s.name == name and labels.items() <= s.labels.items()]
        return sum(sample.value for sample in found) if found else None

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Rig:
    """A topic of its own on a broker, and whatever talks to it."""

    def __init__(self, broker, folder, model, partitions=1):
        self.broker, self.folder, self.model = broker, folder, model
        self.topic = f"feed-{uuid.uuid4().hex[:8]}"
        self.manifest = resolve_model(str(model)).manifest
        self._client = {"bootstrap.servers": broker.address, "log_level": 0}
        self.admin = AdminClient(self._client)
        self.producer = Producer(self._client | {"enable.idempotence": True, "linger.ms": 20})
        self.daemons = []
        self._noise = np.random.default_rng(0)
        # A killed daemon holds up its group for one session timeout.
        self.kafka_config = folder / "client.properties"
        self.kafka_config.write_text("session.timeout.ms=3000\nheartbeat.interval.ms=300\n")
        self.defaults = ["--kafka-config", self.kafka_config, "--checkpoint-interval", 0.5]
        if partitions:
            self.create("", partitions)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self.daemons:
            daemon.kill()

    def start(self, *arguments, box="box", wait=True, **options):
        """Daemons on the same `box` use the same state folder."""
        defaults = ["--topic", self.topic, "--brokers", self.broker.address, "--model", self.model]
        defaults += self.defaults
        log_path = self.folder / f"daemon-{len(self.daemons)}.log"
        daemon = RunningDaemon([*defaults, *arguments], self.folder / box, log_path, **options)
        self.daemons.append(daemon)
        return daemon.ready() if wait else daemon

    def tune(self, *properties):
        """Add librdkafka properties for the daemons that start from now on."""
        with self.kafka_config.open("a") as file:
            file.writelines(f"{line}\n" for line in properties)

    def cli(self, *arguments, check=True):
        return cli(*arguments, "--topic", self.topic, "--brokers", self.broker.address, check=check)

    def create(self, suffix, partitions=1, **settings):
        topic = NewTopic(self.topic + suffix, partitions, config=settings)
        self.admin.create_topics([topic])[topic.topic].result()
        until(lambda: self.admin.list_topics(timeout=30).topics.get(topic.topic))

    def settings(self, suffix):
        (result,) = self.admin.describe_configs(
            [ConfigResource("topic", self.topic + suffix)]
        ).values()
        return {name: entry.value for name, entry in result.result().items()}

    def delete(self, suffix):
        self.admin.delete_topics([self.topic + suffix])[self.topic + suffix].result()

    def expire(self, suffix):
        """Drop all that the topic's first partition holds, as retention would."""
        (result,) = self.admin.delete_records([TopicPartition(self.topic + suffix, 0, -1)]).values()
        result.result()

    def committed(self):
        """How many frames the daemon's group has committed."""
        request = ConsumerGroupTopicPartitions(f"egzsl-{self.topic}")
        (result,) = self.admin.list_consumer_group_offsets([request]).values()
        return sum(each.offset for each in result.result().topic_partitions)

    def send(self, suffix, values, **options):
        for value in values:
            value = json.dumps(value) if isinstance(value, dict) else value
            if len(self.producer) > 20_000:
                self.producer.flush()
            self.producer.produce(self.topic + suffix, value, **options)
        assert self.producer.flush(120) == 0

    def embedding(self, look, **fields):
        """A message with a new view of one of the made-up things, which are numbered."""
        size = self.manifest.dimension
        common = np.random.default_rng(10**6).normal(size=size)
        vector = common + np.random.default_rng(look).normal(size=size)
        vector += 0.5 * self._noise.normal(size=size)
        return {"embedding": vector.round(4).tolist(), "model": self.manifest.name, **fields}

    def shots(self, names, count=5, first_look=0):
        looks = enumerate(names, first_look)
        return [self.embedding(look, label=name) for look, name in looks for _ in range(count)]

    def teach(self, daemon, names, count=5, first_look=0):
        self.send(".labels", self.shots(names, count, first_look))
        until(lambda: set(names) <= {name for name, n in daemon.classes().items() if n >= count})

    def frames(self, count, looks=3, cameras=4, **fields):
        return [
            self.embedding(index % looks, **{"camera": f"cam-{index % cameras}"} | fields)
            for index in range(count)
        ]

    def read(self, suffix):
        """All that the topic holds now."""
        name = self.topic + suffix
        settings = {"group.id": "tests", "enable.partition.eof": True, "enable.auto.commit": False}
        consumer = Consumer(self._client | settings | {"fetch.wait.max.ms": 10})
        with contextlib.closing(consumer):
            unread = set(consumer.list_topics(name, timeout=60).topics[name].partitions)
            consumer.assign([TopicPartition(name, p, OFFSET_BEGINNING) for p in unread])
            messages = []
            while unread:
                for message in consumer.consume(5000, 0.05):
                    if message.error() is None:
                        messages.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())
                    else:
                        return []
        return messages

    def read_json(self, suffix):
        return [json.loads(message.value()) for message in self.read(suffix)]

    def predictions(self, count, seconds=90):
        """The first prediction for each of at least `count` frames, in the order of answering."""

        def enough():
            first = {}
            for each in self.read_json(".predictions"):
                first.setdefault((each["id"], each["timestamp"]), each)
            return len(first) >= count and list(first.values())

        return until(enough, seconds)

    def dead_letters(self, count):
        return until(
            lambda: len(found := self.read(".dead")) >= count and list(map(headers, found))
        )

    def events(self, kind):
        return [event for event in self.read_json(".events") if event["type"] == kind]


def require_java():
    if missing := missing_programs():
        pytest.skip(f"Apache Kafka needs Java 25 and Maven, and {missing[0]} is not installed")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require_java()
    settings = {"auto.create.topics.enable": "false", "log.cleaner.backoff.ms": 500}
    with Broker(tmp_path_factory.mktemp("kafka"), settings=settings) as running:
        yield running


@pytest.fixture
def rig(broker, tmp_path, tiny_model):
    with Rig(broker, tmp_path, tiny_model) as made:
        yield made
