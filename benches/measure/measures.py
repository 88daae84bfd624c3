"""Each measure gives rows of the table: what was measured, and its figures."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import fastavro
import topics
from bench import Bench, Recording, require_count
from processes import Cost, connector, feed, redotap

Rows = Iterator[tuple[str, str]]

LARGE_RECORDS = 'kafka.topic_config."max.message.bytes" = "20000000"\n'


def rate(count: float, cost: Cost, unit: str = "changes") -> str:
    return f"{count / max(cost.cpu, 0.01):,.0f} {unit} per CPU-s ({count:,.0f} in {spent(cost)})"


def spent(cost: Cost) -> str:
    return f"{cost.cpu:.2f} CPU-s, {cost.wall:.2f} s, peak {cost.peak_mib:.0f} MiB"


def against(debezium: dict[str, Any], shape: str, cost: Cost) -> str:
    """The second half of bulk's events leaves out all of their parsing."""
    theirs = debezium["events_per_cpu_s" if shape == "bulk" else "warm_events_per_cpu_s"]
    ratio = debezium["events"] / max(cost.cpu, 0.01) / theirs
    return f"{theirs:,} changes per CPU-s on Java {debezium['java']}; redotap does {ratio:.1f}x"


def run(shape: str, bench: Bench) -> Rows:
    recording = bench.recording(shape)
    with feed(recording.path) as source, bench.connector(source) as (running, prefix):
        cost = running.during(lambda: running.catch_up(source))
        delivered = topics.fingerprint(bench.bootstrap, prefix, running.schema)
    require_count("redotap", sum(table["changes"] for table in delivered.values()), recording.committed)
    yield f"`run`, {shape}", rate(recording.committed, cost)
    debezium = bench.debezium(recording, into_kafka=True)
    topics.require_same(delivered, debezium["fingerprint"])
    yield "Debezium, the same changes", against(debezium, shape, cost)


def replay(shape: str, bench: Bench) -> Rows:
    recording = bench.recording(shape)
    subprocess.run(["cat", recording.path], stdout=subprocess.DEVNULL, check=True)  # into the page cache
    summary, cost = redotap("replay", "--dry-run", recording.path)
    require_count("redotap", json.loads(summary)["events"], recording.committed)
    yield f"`replay --dry-run`, {shape}", rate(recording.committed, cost)
    yield "Debezium, discarding", against(bench.debezium(recording, into_kafka=False), shape, cost)


def stream(bench: Bench, recording: Recording, repeat: int = 1, settings: str = "") -> Cost:
    with feed(recording.path, f"--repeat={repeat}") as source, bench.connector(source, settings) as (running, _):
        cost = running.during(lambda: running.catch_up(source))
        require_count("redotap", running.changes(), recording.committed * repeat)
        return cost


def strain(shape: str, bench: Bench) -> Rows:
    """At two sizes, to show whether time is linear in the work."""
    for share in (0.25, 1):
        recording = bench.recording(shape, share)
        if shape == "lobs":
            yield "`run`, lobs", rate(recording.changes * 10, stream(bench, recording, settings=LARGE_RECORDS), "MB")
        else:
            yield f"`run`, {shape}", rate(recording.changes, stream(bench, recording))


def transaction(bench: Bench) -> Rows:
    recording = bench.recording("bulk")
    yield "`run`, bulk with each row ten times", rate(10 * recording.changes, stream(bench, recording, repeat=10))


def latency(bench: Bench) -> Rows:
    recording = bench.recording("oltp", 0.3)
    seconds = recording.committed / 10_000
    with feed(recording.path) as source, bench.connector(source) as (running, prefix):
        names = topics.names(bench.bootstrap, f"{prefix}.BENCH.")
        schemas = {name: fastavro.parse_schema(running.schema(name)) for name in names}
        with topics.consumer(bench.bootstrap, names) as reader:
            reader.poll(2)
            began, arrivals, changes = source.ask(f"release {seconds}"), [], 0
            while changes < recording.committed:
                if not (records := reader.consume(10_000, 0.005)):
                    running.report()
                arrivals.append((time.time(), records))
                changes += sum(record.value() is not None for record in records)

    def delay(arrived: float, record: Any) -> float:
        scn = int(topics.decode(record.value(), schemas[record.topic()])["source"]["commit_scn"])
        return arrived - began - seconds * (scn - source.first_scn) / (source.last_scn - source.first_scn)

    delays = [1000 * delay(arrived, record) for arrived, records in arrivals for record in records if record.value()]
    cuts = statistics.quantiles(delays, n=100)
    yield "Commit to consumer, 10,000 a second", f"p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms, most {max(delays):.0f} ms"


def idle(bench: Bench) -> Rows:
    with feed(bench.recording("oltp", 0).path) as source, bench.connector(source) as (running, _):
        time.sleep(12)  # polling slows down over this long
        before = source.ask("calls")
        cost = running.during(lambda: time.sleep(bench.scaled(60)))
        calls = (source.ask("calls") - before) / cost.wall
    yield "Idle", f"{cost.cpu / cost.wall:.2%} of a core, {calls:.1f} round trips a second, peak {cost.peak_mib:.0f} MiB"


def load(bench: Bench) -> Rows:
    rows = bench.scaled(10_000_000)
    with feed(f"--rows={rows}") as source, bench.connector(source) as (running, _):
        require_count("redotap", running.changes(), rows)
        yield "Initial snapshot", rate(rows, running.start, "rows")
        verdict, cost = redotap("verify", "--json", "--config", running.config)
        require_count("verify", json.loads(verdict)["tables"][0]["rows"], rows)
        yield "`verify`", rate(rows, cost, "rows")
        last = bench.scaled(200_000)
        yield "`tail`", rate(last, redotap("tail", f"--last={last}", "--config", running.config)[1], "offsets")


def commands(bench: Bench) -> Rows:
    for shape, size in (("oltp", "8 tables"), ("tables", "1,000 tables")):
        recording = bench.recording(shape, 0.01)
        yield f"`replay`, {recording.changes:,} changes, {size}", spent(redotap("replay", recording.path)[1])
        with feed(recording.path) as source, bench.prefix() as prefix:
            with connector(source, bench.bootstrap, prefix) as running:
                yield f"First start, {size}", spent(running.start)
                # The simulator's tables stay empty, so these come before the recording.
                for command in ("check", "verify"):
                    yield f"`{command}`, {size}", spent(redotap(command, "--config", running.config)[1])
                running.catch_up(source)
                cost = running.during(lambda: [running.get("/metrics") for _ in range(100)])
                yield f"`/metrics`, {size}", f"{10 * cost.cpu:.1f} ms of CPU, {10 * cost.wall:.1f} ms"
                yield f"`tail`, {size}", spent(redotap("tail", "--config", running.config)[1])
            with connector(source, bench.bootstrap, prefix) as running:
                yield f"Restart, {size}", spent(running.start)


COMPARED = ("oltp", "wide", "bulk", "types")
MEASURES: dict[str, Callable[[Bench], Rows]] = {
    **{shape: partial(run, shape) for shape in COMPARED},
    **{f"replay-{shape}": partial(replay, shape) for shape in COMPARED},
    **{shape: partial(strain, shape) for shape in ("tables", "sessions", "savepoint", "lobs")},
    **{measure.__name__: measure for measure in (transaction, latency, idle, load, commands)},
}
