import re

import yaml
from services import ROOT, run

FOLDER = ROOT / "deploy/prometheus"
RULES = [rule for group in yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"] for rule in group["rules"]]


def test_each_alert_fires_and_clears():
    run("promtool", "test", "rules", FOLDER / "alerts.test.yaml")
    cases = [case["promql_expr_test"] for case in yaml.safe_load((FOLDER / "alerts.test.yaml").read_text())["tests"]]
    assert all(["exp_samples" in step for step in case] == [False, True, False] for case in cases)
    assert {re.search(r'alertname="(\w+)"', case[1]["expr"])[1] for case in cases} == {rule["alert"] for rule in RULES}


def test_each_alert_links_to_its_section_of_the_runbook():
    sections = re.findall(r"^### (Redotap\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert sorted(sections) == sorted(rule["alert"] for rule in RULES)
    assert all(rule["annotations"]["runbook_url"] == f"docs/runbook.md#{rule['alert'].lower()}" for rule in RULES)
