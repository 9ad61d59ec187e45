"""One Apache Kafka node in KRaft mode, on loopback.

The tests start it through a fixture. For manual use, `make broker` runs this file.
"""

import argparse
import base64
import contextlib
import fcntl
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

POM = Path(__file__).parent / "kafka" / "pom.xml"
JARS = Path(__file__).parents[2] / ".kafka"


def missing_programs():
    return [name for name in ("java", "mvn") if shutil.which(name) is None]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch_jars():
    fetched_for = JARS / "pom.xml"
    with POM.open("rb") as pom:
        fcntl.flock(pom, fcntl.LOCK_EX)  # test workers start at the same moment
        if fetched_for.exists() and fetched_for.read_bytes() == pom.read():
            return
        shutil.rmtree(JARS, ignore_errors=True)
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={JARS}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
        shutil.copy(POM, fetched_for)


class Broker:
    """A node that keeps its data in `folder`, so it can be stopped and started again."""

    def __init__(self, folder, port=None, listeners=None, settings=None):
        """`listeners` adds ports beside the plain one, as {security protocol: port}."""
        self.folder = Path(folder)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._process = None
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        served = ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items())
        controller = f"127.0.0.1:{free_port()}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{served},CONTROLLER://{controller}",
            "advertised.listeners": served,
            "listener.security.protocol.map": ",".join(
                [f"{name}:{name}" for name in ports] + ["CONTROLLER:PLAINTEXT"]
            ),
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2**24,
            **(settings or {}),
        }
        self._config = self.folder / "server.properties"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def start(self):
        fetch_jars()
        java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*"]
        log_path = self.folder / "broker.log"
        with log_path.open("ab") as log:
            if not (self.folder / "data").exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                options = [f"--cluster-id={cluster}", "--config", self._config]
                storage_tool = [*java, "kafka.tools.StorageTool", "format", *options]
                subprocess.run(storage_tool, stdout=log, stderr=log, check=True)
            self._process = subprocess.Popen(
                [*java, "kafka.Kafka", self._config], stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return self
            time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"Kafka did not start:\n{log_path.read_text()[-3000:]}")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def main():
    parser = argparse.ArgumentParser(description="Run one Apache Kafka node until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", help="keep the topics in this folder, not a temporary one")
    options = parser.parse_args()
    if missing := missing_programs():
        parser.exit(1, f"Install {' and '.join(missing)} first: Kafka needs Java 25 and Maven.\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as scratch,
        Broker(options.data or scratch, options.port) as broker,
    ):
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
