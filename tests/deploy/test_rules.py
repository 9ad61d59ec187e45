import re

from support.deploy import ALERTS, DEPLOY, ROOT, alert_rules, checked, read_yaml

RULE_TESTS = ALERTS.with_suffix(".test.yml")


def test_promtool_accepts_the_configuration():
    checked("promtool", "check", "config", DEPLOY / "prometheus" / "prometheus.yml")


def test_the_rules_pass_their_tests():
    checked("promtool", "test", "rules", RULE_TESTS)


def test_every_alert_is_seen_to_fire_and_is_in_the_runbook():
    cases = [case for test in read_yaml(RULE_TESTS)["tests"] for case in test["alert_rule_test"]]
    fired = {case["alertname"] for case in cases if case.get("exp_alerts")}
    runbook = re.findall(r"^\| `(Egzsl\w+)`", (ROOT / "docs" / "monitoring.md").read_text(), re.M)
    assert {rule["alert"] for rule in alert_rules()} == fired == set(runbook)
