"""Receivers of alerts on loopback: a webhook, a mail server and Mosquitto."""

import contextlib
import email
import email.policy
import http.server
import json
import socket
import socketserver
import subprocess
import threading
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support.broker import free_port
from support.deploy import program
from support.rig import COMMAND, until


class _Served:
    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Post(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        code = self.server.answer(body)
        self.server.attempts += 1
        if code == 200:
            self.server.alerts.append(body | {"headers": self.headers, "at": time.time()})
        self.send_response(code)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(_Served, http.server.ThreadingHTTPServer):
    """`alerts` holds the bodies that `answer` gave a 200 for."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Post)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.alerts, self.attempts, self.answer = [], 0, lambda body: 200


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        while (line := self.rfile.readline()) and line[:4].upper() != b"QUIT":
            if line[:4].upper() == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                mail = email.message_from_bytes(text, policy=email.policy.default)
                refused = len(text) > self.server.largest
                self.server.mails += [] if refused else [mail]
            else:
                refused = b"<gone@" in line
            self.wfile.write(b"550 refused\r\n" if refused else b"250 ok\r\n")
        self.wfile.write(b"221 bye\r\n")


class MailServer(_Served, socketserver.ThreadingTCPServer):
    """It refuses mail to gone@example.org, and any of over `largest` bytes."""

    def __init__(self, largest=10**8):
        super().__init__(("127.0.0.1", 0), _Smtp)
        addresses = "from=site@example.org&to=guard@example.org"
        self.url = f"mailto://127.0.0.1:{self.server_address[1]}?smtp=127.0.0.1&{addresses}"
        self.mails, self.largest = [], largest


class Mosquitto:
    """It keeps nothing across a restart."""

    def __init__(self, folder, *settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        # Started by root, it would become a user who cannot read the test's files.
        lines = [f"listener {self.port} 127.0.0.1", "user root", "log_dest none"]
        self._config.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"]), ""]))

    def __enter__(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self._config])
        until(self._listening)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listening(self):
        assert self._process.poll() is None
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    @contextlib.contextmanager
    def listen(self):
        """The latest payload of every topic, the retained ones included."""
        latest, subscribed, client = {}, threading.Event(), Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: latest.update({message.topic: message.payload})
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert subscribed.wait(60)
        try:
            yield latest
        finally:
            client.disconnect()
            client.loop_stop()


class Notify:
    """The `notify` command. Entering it waits until so many receivers are being served."""

    def __init__(self, rig, config, *arguments, receivers=1, **options):
        path, self._log = rig.folder / "site.toml", rig.folder / f"notify-{time.time_ns()}.log"
        path.write_text(config)
        self._receivers = receivers
        kafka = ["--topic", rig.topic, "--brokers", rig.broker.address]
        command = [*COMMAND, "notify", "--config", path, "--kafka-config", rig.kafka_config, *kafka]
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *arguments], stderr=log, **options)

    @property
    def log(self):
        return self._log.read_text()

    def __enter__(self):
        try:
            until(lambda: self.process.poll() or self.log.count("Ready") >= self._receivers)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
