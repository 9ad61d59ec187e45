"""What can be checked with no container engine, cluster or running systemd."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer
import yaml
from kubernetes_validate import validate

from egzsl_daemon.cli.app import app
from egzsl_daemon.demo.scene import KNOWN_BY_NAME
from support.deploy import DEPLOY, ROOT, checked, read_yaml

DOCKERFILE = (ROOT / "Dockerfile").read_text()
MANUAL = ROOT / "docs" / "deployment.md"
COMMANDS = typer.main.get_command(app).commands


def compose(*overrides):
    files = [f"--file={DEPLOY / name}" for name in ("compose.yaml", *overrides)]
    return json.loads(checked("docker-compose", *files, "config", "--format=json"))["services"]


def kubernetes(folder):
    built = checked("kustomize", "build", DEPLOY / "kubernetes" / folder)
    return {each["kind"]: each for each in yaml.safe_load_all(built)}


def test_every_variable_is_an_option_of_run():
    files = [ROOT / "Dockerfile", MANUAL, *DEPLOY.rglob("*.*")]
    used = {name for file in files for name in re.findall(r"EGZSL_[A-Z_]+", file.read_text())}
    assert used <= {option.envvar for option in COMMANDS["run"].params}


def test_compose_publishes_on_loopback_only():
    ports = [port for service in compose().values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_compose_services_find_each_other_and_their_files():
    services = compose()
    brokers = services["daemon"]["environment"]["EGZSL_BROKERS"]
    assert f"//{brokers}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    (job,) = read_yaml(DEPLOY / "prometheus" / "prometheus.yml")["scrape_configs"]
    port = re.search(r"EGZSL_HTTP=0\.0\.0\.0:(\d+)", DOCKERFILE)[1]
    assert job["static_configs"] == [{"targets": [f"daemon:{port}"]}]
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert all(Path(mount["source"]).is_dir() for mount in mounts if mount["type"] == "bind")


def test_the_sample_camera_suits_the_command_line_and_the_daemon():
    services = compose()
    assert services["daemon"]["environment"]["EGZSL_CLASSES"] == ",".join(KNOWN_BY_NAME)
    name, *arguments = shlex.split(services["camera"]["command"][0].split("egzsl-daemon")[1])
    topic = services["camera"]["environment"]["EGZSL_TOPIC"]
    assert COMMANDS[name].make_context(name, [*arguments, "--topic", topic]).params["loop"]


def test_the_site_override_reads_cameras_and_sends_alerts_once():
    services = compose("compose.site.yaml")
    daemon = services["daemon"]["environment"]
    assert (daemon["EGZSL_PUBLISH"], daemon["EGZSL_NOTIFY"]) == ("false", "false")
    for name, command in (("camera", "publish"), ("notify", "notify")):
        service = services[name]
        assert service["entrypoint"] + service["command"] == ["egzsl-daemon", command]
        assert command in COMMANDS
        assert service["environment"].items() <= daemon.items()
        assert {"EGZSL_BROKERS", "EGZSL_TOPIC"} <= service["environment"].keys()
        assert service["healthcheck"]["disable"]
        (mount,) = service["volumes"]
        assert (mount["source"], mount["read_only"]) == (str(ROOT / "site"), True)
        assert service["environment"]["EGZSL_CONFIG"] == f"{mount['target']}/site.toml"


def test_the_gpu_override_builds_the_gpu_target_and_asks_for_a_gpu():
    daemon = compose("compose.gpu.yaml")["daemon"]
    assert daemon["build"]["context"] == str(ROOT)
    stage = DOCKERFILE.split(f" AS {daemon['build']['target']}\n")[1].split("\nFROM ")[0]
    assert "EGZSL_DEVICE=cuda" in stage
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in stage
    assert daemon["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


@pytest.mark.parametrize("release", ["1.31", "1.37"])
@pytest.mark.parametrize("variant", ["base", "gpu"])
def test_kubernetes_manifests_fit_the_schemas(variant, release):
    resources = kubernetes(variant)
    assert set(resources) == {"ConfigMap", "PodDisruptionBudget", "Service", "StatefulSet"}
    for resource in resources.values():
        validate(resource, release, strict=True)


@pytest.mark.parametrize(("variant", "tag"), [("base", "cpu"), ("gpu", "gpu")])
def test_pods_agree_with_the_image(variant, tag):
    pod = kubernetes(variant)["StatefulSet"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["image"].endswith(f":{tag}")
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (tag == "gpu")
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    assert f"EXPOSE {container['ports'][0]['containerPort']}\n" in DOCKERFILE
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert f"VOLUME {mounts['state']}\n" in DOCKERFILE
    assert pod["enableServiceLinks"] is False


def test_the_manuals_examples_work(tmp_path):
    overlay, job = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)
    (tmp_path / "deploy").symlink_to(DEPLOY)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "kustomization.yaml").write_text(overlay)
    for name in ("site.toml", "gate-password"):
        (tmp_path / "site" / name).write_text("#")
    resources = kubernetes(tmp_path / "site")
    (container,) = resources["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "registry.example.com/egzsl-daemon:cpu"
    settings = resources["ConfigMap"]
    assert container["envFrom"] == [{"configMapRef": {"name": settings["metadata"]["name"]}}]
    folder = str(Path(settings["data"]["EGZSL_KAFKA_CONFIG"]).parent)
    assert folder in [mount["mountPath"] for mount in container["volumeMounts"]]

    site = resources["Deployment"]
    validate(site, "1.31", strict=True)
    pod = site["spec"]["template"]["spec"]
    assert [each["args"] for each in pod["containers"]] == [["publish"], ["notify"]]
    secret = {"name": "site", "secret": {"secretName": resources["Secret"]["metadata"]["name"]}}
    assert secret in pod["volumes"]
    for client in pod["containers"]:
        assert (client["image"], client["envFrom"]) == (container["image"], container["envFrom"])
        mounts = {mount["name"]: mount["mountPath"] for mount in client["volumeMounts"]}
        assert client["env"] == [{"name": "EGZSL_CONFIG", "value": f"{mounts['site']}/site.toml"}]
        assert mounts["kafka"] == folder

    (tmp_path / "prometheus.yml").write_text(job)
    checked("promtool", "check", "config", tmp_path / "prometheus.yml")
    service = resources["Service"]
    port, name = service["spec"]["ports"][0]["name"], service["metadata"]["name"]
    assert f"_{port}._tcp.{name}.{service['metadata']['namespace']}.svc" in job


def test_the_manual_looks_for_the_token_where_systemd_keeps_it():
    unit = (DEPLOY / "systemd" / "egzsl-daemon.service").read_text()
    folder = re.search(r"EGZSL_STATE_DIR=%S(\S+)", unit)[1]
    assert f"egzsl-daemon console --state-dir /var/lib{folder}\n" in MANUAL.read_text()


@pytest.mark.parametrize("name", ["egzsl-daemon.service", "egzsl@.service"])
def test_systemd_accepts_the_unit(name, tmp_path):
    unit = tmp_path / name
    text = (DEPLOY / "systemd" / unit.name).read_text()
    unit.write_text(text.replace("/opt/egzsl/venv", sys.prefix))
    (credentials,) = re.findall(r"```ini\n(.*?)```", MANUAL.read_text(), re.S)
    drop_ins = Path(f"{unit}.d")
    drop_ins.mkdir()
    (drop_ins / "override.conf").write_text(credentials)
    shutil.copy(DEPLOY / "systemd" / "jetson.conf", drop_ins)
    assert "%d" not in text + credentials  # which the systemd of JetPack 6 lacks
    # Without this option, a misspelt setting is only a warning.
    checked("systemd-analyze", "verify", "--recursive-errors=no", unit)
