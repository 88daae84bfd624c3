"""Prints redotap.json, built with Grafana's foundation SDK.

    tests/deploy/python deploy/grafana/dashboard.py >deploy/grafana/redotap.json

In a query, `{}` stands for the chosen connector, and `{... a="b"}` adds a label to that.
A gauge is NaN until it is measured, and `>= 0` drops those samples where one would spoil a whole window.
"""

import json
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    timeseries,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
CONNECTOR = '{namespace=~"$namespace", job="$job"}'
STATES = {"streaming": "green", "standby": "blue", "starting": "text", "retrying": "orange", "stopped": "red"}


def scoped(query: str) -> str:
    return query.replace("{}", CONNECTOR).replace("{...", CONNECTOR[:-1] + ",")


def panel(builder: Any, title: str, unit: str, about: str, queries: dict[str, str], instant: bool = False) -> Any:
    for ref_id, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(ref_id).expr(scoped(query)).legend_format(legend)
        builder.with_target(target.instant() if instant else target.range())
    return builder.title(title).unit(unit).description(about).datasource(SOURCE)


def figure(title: str, unit: str, about: str, query: str, colours: dict[float | None, str]) -> Any:
    steps = [model.Threshold(value=value, color=colour) for value, colour in colours.items()]
    builder = stat.Panel().span(4).height(4).graph_mode(style.BigValueGraphMode.NONE)
    builder.reduce_options(common.ReduceDataOptions().calcs(["last"]))
    builder.thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    return panel(builder, title, unit, about, {"{{state}}" if "by (state)" in query else title: query}, instant=True)


def graph(title: str, unit: str, about: str, queries: dict[str, str]) -> Any:
    builder = timeseries.Panel().span(8).height(8).min(0).fill_opacity(12).show_points(style.VisibilityMode.NEVER)
    builder.legend(common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST))
    builder.tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
    return panel(builder, title, unit, about, queries)


def rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(redotap_{counter}_total{{}}[$__rate_interval]))"


def hourly(counter: str) -> str:
    return f"sum(increase(redotap_{counter}_total{{}}[1h]))"


def overview() -> list[Any]:
    state = figure(
        "State",
        "none",
        "Of each instance. One streams, and others stand by.",
        "sum by (state) (redotap_state{}) > 0",
        {None: "text"},
    ).text_mode(style.BigValueTextMode.NAME)
    for name, colour in STATES.items():
        state.override_by_name(name, [model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return [
        state,
        figure(
            "Lag",
            "s",
            "How far Kafka is behind the database, on the database's clock.",
            "max(redotap_source_lag_seconds{})",
            {None: "green", 60: "orange", 600: "red"},
        ),
        figure(
            "Time to catch up",
            "s",
            "At the pace of the last five minutes. Infinite while the lag is not falling.",
            "max(redotap_source_lag_seconds{} > 10) / clamp_min(-min(deriv((redotap_source_lag_seconds{} >= 0)[5m:])), 0)"
            " or 0 * max(redotap_source_lag_seconds{})",
            {None: "green", 600: "orange", 7200: "red"},
        ),
        figure(
            "Redo headroom",
            "s",
            "Until the oldest redo that a restart needs is likely to be deleted.",
            "min(redotap_redo_headroom_seconds{})",
            {None: "red", 7200: "orange", 21600: "green"},
        ),
        figure(
            "Undo headroom",
            "s",
            "How much further the lag can grow before rows may no longer be completed.",
            "min(redotap_undo_headroom_seconds{})",
            {None: "red", 60: "orange", 300: "green"},
        ),
        figure(
            "Last commit",
            "s",
            "Age of the position in Kafka. It is committed every 2 seconds when idle.",
            "min(redotap_last_commit_age_seconds{})",
            {None: "green", 30: "orange", 120: "red"},
        ),
    ]


def lag() -> list[Any]:
    streaming = 'max(redotap_state{... state="streaming"})'
    panels = [
        graph(
            "Lag by stage",
            "s",
            "Mining: not yet read. Buffer: being decoded and completed. Kafka: not yet committed.",
            {"{{stage}}": "max by (stage) (redotap_stage_lag_seconds{})"},
        ).stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)),
        graph(
            "Waiting for",
            "percentunit",
            "While there is lag, the largest share is the slow stage. Idle, it is Oracle.",
            {
                "{{stage}}": rate("wait_seconds", "stage"),
                "buffer": f"clamp_min({streaming} - {rate('wait_seconds')}, 0)",
            },
        ).stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)),
        graph(
            "Redo backlog",
            "bytes",
            "Archived redo that redotap has not yet mined.",
            {"backlog": "max(redotap_redo_backlog_bytes{})"},
        ),
        graph(
            "Headroom",
            "s",
            "Redo headroom counts the dictionary build and the oldest open transaction.",
            {"redo": "min(redotap_redo_headroom_seconds{})", "undo": "min(redotap_undo_headroom_seconds{})"},
        ),
    ]
    return [each.span(6) for each in panels]


def changes() -> list[Any]:
    return [
        graph(
            "Events by table", "ops", "The ten busiest tables.", {"{{table}}": f"topk(10, {rate('changes', 'table')})"}
        ),
        graph(
            "Events by operation",
            "ops",
            "c insert, u update, d delete, t truncate, r loaded row.",
            {"{{op}}": rate("changes", "op")},
        ),
        graph(
            "Repairs and exceptions",
            "short",
            "Since the instance started. The runbook explains each.",
            {
                "{{table}}: partial changes": "sum by (table) (redotap_partial_changes_total{}) > 0",
                "{{table}}: repaired keys": "sum by (table) (redotap_repaired_keys_total{}) > 0",
                "{{table}}: DDL without row redo": "sum by (table) (redotap_unlogged_changes_total{}) > 0",
                "{{table}}: values omitted": "sum by (table) (redotap_oversize_records_total{}) > 0",
                "{{table}}: truncates skipped": "sum by (table) (redotap_skipped_truncates_total{}) > 0",
            },
        ).no_value("None"),
    ]


def transactions() -> list[Any]:
    return [
        graph(
            "Open transactions",
            "short",
            "Those that hold captured changes. The status page lists them.",
            {"open": "max(redotap_open_transactions{})"},
        ),
        graph(
            "Oldest open transaction",
            "s",
            "A restart mines again from where it began.",
            {"age": "max(redotap_oldest_transaction_age_seconds{})"},
        ),
        graph(
            "Buffer",
            "bytes",
            "What open transactions take.",
            {
                "memory": "max(redotap_buffer_memory_bytes{})",
                "disk": "max(redotap_spill_bytes{})",
                "largest transaction": "max(redotap_largest_transaction_bytes{})",
            },
        ),
    ]


def snapshots() -> list[Any]:
    progress = bargauge.Panel().span(8).height(8).min(0).max(1).orientation(style.VizOrientation.HORIZONTAL)
    progress.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("blue"))
    progress.reduce_options(common.ReduceDataOptions().calcs(["last"])).no_value("None running")
    share = "clamp_max(max by (table, kind) (redotap_task_rows{} / (redotap_task_estimated_rows{} > 0)), 1)"
    return [
        panel(progress, "Progress", "percentunit", "Against Oracle's statistics.", {"{{table}} {{kind}}": share}, True),
        graph("Rows loaded", "rowsps", "Existing rows sent to Kafka.", {"rows": rate("snapshot_rows")}),
        graph(
            "Time left",
            "s",
            "At each table's pace so far.",
            {"{{table}} {{kind}}": "max by (table, kind) (redotap_task_seconds_left{})"},
        ).no_value("None running"),
    ]


def cost() -> list[Any]:
    written = "max(redotap_last_hour_redo_bytes{}) / 3600"
    return [
        graph(
            "Mining session memory",
            "bytes",
            "Its PGA. The session is renewed above oracle.session_memory.",
            {"PGA": "max(redotap_logminer_memory_bytes{})"},
        ),
        graph(
            "Time in Oracle's calls",
            "percentunit",
            "Fetching mined rows is not counted.",
            {
                "starting LogMiner": rate("logminer_start_seconds"),
                "loading the dictionary": rate("dictionary_load_seconds"),
                "building the dictionary": rate("dictionary_build_seconds"),
            },
        ),
        graph(
            "Calls",
            "ops",
            "Lookups complete rows that the redo holds only in part.",
            {"mining passes": rate("logminer_starts"), "row lookups": rate("row_lookups")},
        ),
        graph(
            "Rows read", "rowsps", "From Oracle.", {"mined": rate("mined_rows"), "looked up": rate("looked_up_rows")}
        ),
        graph(
            "Redo written and mined",
            "Bps",
            "Averages over an hour. Mined is written less the backlog's growth.",
            {
                "written": written,
                "mined": f"{written} - max(deriv((redotap_redo_backlog_bytes{{}} >= 0)[1h:]))",
                "returned by LogMiner": f"{hourly('mined_bytes')} / 3600",
            },
        ),
        graph(
            "In the last hour",
            "short",
            "Each build switches logs, and each load takes Oracle a while.",
            {
                "log switches": "max(redotap_last_hour_log_switches{})",
                "dictionary builds": hourly("dictionary_builds"),
                "dictionary loads": hourly("dictionary_loads"),
            },
        ),
    ]


def health() -> list[Any]:
    return [
        graph(
            "Errors",
            "short",
            "Since the instance started, retried or not.",
            {"{{stage}} {{code}}": "sum by (stage, code) (redotap_errors_total{})"},
        ).no_value("None"),
        graph("Instances", "short", "By state.", {"{{state}}": "sum by (state) (redotap_state{})"}).decimals(0),
        graph("Process memory", "bytes", "Resident.", {"{{instance}}": "process_resident_memory_bytes{}"}),
    ]


def annotation(name: str, colour: str, kinds: str) -> dict[str, Any]:
    query = f"max by (kind, object) (redotap_recent_ddl_timestamp_seconds{{... kind{kinds}}}) * 1000"
    built = dashboard.AnnotationQuery().name(name).datasource(SOURCE).icon_color(colour).expr(scoped(query)).build()
    # The SDK lacks these options of the Prometheus data source.
    return built.to_json() | {"useValueForTime": True, "titleFormat": "{{kind}}", "textFormat": "{{object}}"}


def variable(name: str, label: str, selector: str) -> Any:
    builder = dashboard.QueryVariable(name).label(label).datasource(SOURCE)
    return builder.query(f"label_values(redotap_state{selector}, {name})").refresh(
        model.VariableRefresh.ON_TIME_RANGE_CHANGED
    )


def build() -> dict[str, Any]:
    board = dashboard.Dashboard("redotap").uid("redotap").tags(["redotap", "oracle", "kafka"])
    board.time("now-1h", "now").refresh("30s").tooltip(model.DashboardCursorSync.CROSSHAIR)
    board.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    # Outside Kubernetes there is no such label, and only "All" matches.
    board.with_variable(variable("namespace", "Namespace", "").include_all(True).all_value(".*"))
    board.with_variable(variable("job", "Connector", '{namespace=~"$namespace"}'))
    rows = {
        "Overview": overview(),
        "Lag and headroom": lag(),
        "Changes": changes(),
        "Open transactions": transactions(),
        "Loads and repairs": snapshots(),
        "Cost to Oracle": cost(),
        "Health": health(),
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for each in panels:
            board.with_panel(each)
    built = board.build()
    for number, each in enumerate(built.panels, 1):
        each.id_val = number
    annotations = [annotation("DDL", "blue", '!~".*edition"'), annotation("Editions", "purple", '=~".*edition"')]
    return built.to_json() | {"annotations": {"list": annotations}}


if __name__ == "__main__":
    print(json.dumps(build(), cls=JSONEncoder, indent=1, sort_keys=True))
