"""The files under deploy/, the programs that check them, and a real Prometheus."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from support.broker import free_port
from support.rig import until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; see .ci/run and .ci/tools")


def checked(name, *arguments):
    """The output of a program that has to succeed."""
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def alert_rules():
    return [rule for group in read_yaml(ALERTS)["groups"] for rule in group["rules"]]


class Prometheus:
    """With the configuration that ships, but for its targets, its pace and the rules given."""

    def __init__(self, folder, daemons, rules):
        config = read_yaml(DEPLOY / "prometheus" / "prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
        (job,) = config["scrape_configs"]
        job["static_configs"] = [{"targets": [daemon.http for daemon in daemons]}]
        self.job = job["job_name"]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        groups = [{"name": "egzsl", "rules": rules}]
        (folder / ALERTS.name).write_text(yaml.safe_dump({"groups": groups}))

        address = f"127.0.0.1:{free_port()}"
        self._client = httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30)
        self._command = [
            program("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'tsdb'}",
            f"--web.listen-address={address}",
            "--log.level=warn",
        ]

    def __enter__(self):
        self._process = subprocess.Popen(self._command)
        until(self._ready)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _ready(self):
        assert self._process.poll() is None
        with contextlib.suppress(httpx.TransportError):
            return self._client.get("/-/ready").is_success

    def _api(self, path, **parameters):
        answer = self._client.get(f"/api/v1/{path}", params=parameters).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def query(self, expression):
        """Pairs of labels and a value."""
        found = self._api("query", query=expression)["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]

    def firing(self):
        return [alert for alert in self._api("alerts")["alerts"] if alert["state"] == "firing"]
