"""A real Prometheus scrapes a connector that meets one of everything, and is asked what Grafana would ask."""

import json
import math
import re
import signal
import sys
import time

import yaml
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard, RowPanel
from services import ROOT, Process, free_port, get, run, wait_until

DASHBOARD = ROOT / "deploy/grafana/redotap.json"
ALERTS = ROOT / "deploy/prometheus/alerts.yaml"
VARIABLES = {"$namespace": ".*", "$job": "redotap", "$__rate_interval": "10s"}


def queries() -> list[str]:
    register_default_plugins()
    board = Dashboard.from_json(json.loads(DASHBOARD.read_text()))
    panels = [panel for panel in board.panels if not isinstance(panel, RowPanel)]
    assert panels and all(panel.targets for panel in panels)
    found = [target.expr for panel in panels for target in panel.targets]
    found += [annotation.expr for annotation in board.annotations.list_val]
    for variable in board.templating.list_val[1:]:
        found.append(re.fullmatch(r"label_values\((.+), \w+\)", variable.query)[1])
    return [re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query) for query in found]


def test_the_file_is_what_the_sdk_builds():
    assert DASHBOARD.read_text() == run(sys.executable, ROOT / "deploy/grafana/dashboard.py")


def exercise(oracle, connector):
    app, wide = oracle.session("APP"), range(300)
    app.execute(
        "CREATE TABLE big (id NUMBER PRIMARY KEY, a NUMBER, b NUMBER)",
        "INSERT INTO big SELECT LEVEL, 0, 0 FROM DUAL CONNECT BY LEVEL <= 30000",
        "COMMIT",
        "BEGIN DBMS_STATS.GATHER_TABLE_STATS('APP', 'BIG'); END;",
        # Rows change with no row redo, and are repaired.
        "ALTER TABLE big ADD (c NUMBER DEFAULT 1 NOT NULL)",
        f"CREATE TABLE wide (id NUMBER PRIMARY KEY, {', '.join(f'c{at} VARCHAR2(4000)' for at in wide)})",
        f"""INSERT INTO wide VALUES (1, {", ".join(f"'{'x' * 4000}'" for _ in wide)})""",
        "CREATE EDITION next",
        "CREATE TABLE gone (id NUMBER PRIMARY KEY, a NUMBER, b CLOB)",
        "INSERT INTO gone VALUES (1, 1, 'b')",
        "COMMIT",
    )
    # The TRUNCATE comes before redotap can read the column that the update does not log.
    connector.child.send_signal(signal.SIGSTOP)
    app.execute("UPDATE gone SET a = 2", "COMMIT", "TRUNCATE TABLE gone", "ALTER SYSTEM SWITCH LOGFILE")
    connector.child.send_signal(signal.SIGCONT)


def test_every_query_returns_data(oracle, start, tmp_path):
    connector = start(capture_truncate="skip", capture_oversize="omit", oracle_poll_interval="10ms")
    settings = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "250ms", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(ALERTS)]
    settings["scrape_configs"][0]["static_configs"] = [{"targets": [connector.address]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    address, began = f"127.0.0.1:{free_port()}", time.time()

    def has_data(query: str) -> bool:
        answer = get(f"http://{address}/api/v1/query_range", query=query, start=began, end=time.time(), step=0.25)
        assert answer.is_success, (query, answer.text)
        series = answer.json()["data"]["result"]
        return any(math.isfinite(float(value)) for each in series for _, value in each["values"])

    with Process(
        tmp_path / "prometheus.log",
        "prometheus",
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
    ) as prometheus:
        connector.wait_for_state("streaming")
        prometheus.wait_until("it is ready", lambda: get(f"http://{address}/-/ready").is_success)
        prometheus.wait_until("it scrapes", lambda: has_data("up == 1"))
        exercise(oracle, connector)

        errors = [query for query in queries() if "errors_total" in query]
        in_alerts = set(re.findall(r"redotap_\w+", ALERTS.read_text())) - {"redotap_errors_total"}
        fired = [
            f'ALERTS{{alertname="Redotap{name}", alertstate="firing"}}'
            for name in ("PartialChanges", "KeysRepaired", "UnloggedChange", "ValuesOmitted", "TruncateSkipped")
        ]
        wait_for_all({*queries(), *in_alerts, *fired} - {*errors}, has_data, connector)
        oracle.stop()
        wait_for_all({*errors}, has_data, connector)


def wait_for_all(waiting: set[str], has_data, connector):
    def are_answered():
        waiting.difference_update([query for query in waiting if has_data(query)])
        return not waiting

    try:
        wait_until("every query has data", are_answered)
    except AssertionError as error:
        error.add_note("\n".join([*waiting, connector.log.read_text()]))
        raise
