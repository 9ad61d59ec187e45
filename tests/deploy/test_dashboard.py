import contextlib
import json
import math
import re
from string import Template

from prometheus_client.parser import text_string_to_metric_families

from support.deploy import DEPLOY, ROOT, Prometheus, alert_rules, read_yaml
from support.pictures import photo
from support.rig import Rig, until

DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "egzsl.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
VARIABLES = {each["name"]: each for each in DASHBOARD["templating"]["list"]}


def metrics_in(text):
    return set(re.findall(r"\begzsl_[a-z_]+", text))


def test_it_imports_into_any_grafana():
    assert VARIABLES["datasource"]["type"] == "datasource"
    assert {panel["datasource"]["uid"] for panel in PANELS} == {"${datasource}"}
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])


def test_panels_fill_the_grid_without_overlap():
    places = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [
        (at["y"] + y, at["x"] + x) for at in places for y in range(at["h"]) for x in range(at["w"])
    ]
    assert sorted(cells) == [divmod(cell, 24) for cell in range(len(cells))]


def test_grafana_knows_the_scrape_interval():
    (source,) = read_yaml(DEPLOY / "grafana/provisioning/datasources/prometheus.yaml")[
        "datasources"
    ]
    scraping = read_yaml(DEPLOY / "prometheus" / "prometheus.yml")["global"]
    assert source["jsonData"]["timeInterval"] == scraping["scrape_interval"]


def test_every_query_has_data_from_a_fleet_and_from_one_replica(broker, tmp_path, tiny_model):
    with Rig(broker, tmp_path, tiny_model, partitions=2) as rig:
        daemons = [rig.start(box=box, wait=False) for box in ("one", "two")]
        with Prometheus(tmp_path, daemons, alert_rules()) as prometheus:
            rig.teach(daemons[0].ready(), ["pallet", "forklift", "van"])
            checks = [rig.embedding(0, label="pallet", answered="pallet") for _ in range(10)]
            rig.send(".labels", checks, headers={"camera": "dock-0"})
            until(lambda: all(len(each.status()["partitions"]) == 1 for each in daemons))

            def without_data(expressions):
                for partition in (0, 1):
                    frames = rig.frames(12, camera=f"edge-{partition}")
                    rig.send("", frames, partition=partition)
                    pictures = [photo("red"), photo("red"), b"not a picture"]
                    rig.send("", pictures, key=f"dock-{partition}", partition=partition)
                return [
                    each
                    for each in expressions
                    if not any(math.isfinite(value) for _, value in prometheus.query(each))
                ]

            fixed = {"job": prometheus.job, "camera": ".*", "__rate_interval": "1m"}
            waiting = [
                Template(query).substitute(fixed, instance=instance)
                for query in QUERIES
                for instance in (".*", daemons[1].http)
            ]
            with contextlib.suppress(AssertionError):  # the next line says more
                until(lambda: not without_data(waiting), 60)
            assert without_data(waiting) == []

            offered = {}
            for name in ("job", "instance", "camera"):
                query = Template(VARIABLES[name]["query"]).substitute(fixed, instance=".*")
                series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
                offered[name] = {labels[label] for labels, _ in prometheus.query(series)}
            assert offered == {
                "job": {prometheus.job},
                "instance": {daemon.http for daemon in daemons},
                "camera": {"edge-0", "edge-1", "dock-0", "dock-1"},
            }

        # The rules and the manual are held to the same daemon, to spare starting another.
        families = list(text_string_to_metric_families(daemons[0].get("/metrics").text))
        served = {sample.name for family in families for sample in family.samples}
        assert metrics_in(" ".join(rule["expr"] for rule in alert_rules())) <= served
        listed = {re.sub("_(bucket|count|sum)$", "", name) for name in metrics_in(" ".join(served))}
        assert metrics_in((ROOT / "docs" / "monitoring.md").read_text()) == listed
