"""The programs that a measure runs, and what they cost. Linux only."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "release"
PATIENCE_SECONDS = 3600

T = TypeVar("T")


@dataclass
class Cost:
    wall: float
    cpu: float
    peak_mib: float


def wait_for(answer: Callable[[], T | None], pause: float = 0.02) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := answer()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(pause)
    return found


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def redotap(*arguments: str | Path) -> tuple[str, Cost]:
    """Runs a command to its end, and gives its last line."""
    with tempfile.TemporaryFile() as out:
        started, peak = time.monotonic(), 0.0
        process = subprocess.Popen([BUILT / "redotap", "--log-level=warn", *arguments], stdout=out)
        # The peak that wait4 gives would be at least this script's own.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = peak_mib(process.pid) or peak
            time.sleep(0.005)
        cost = Cost(time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime, peak)
        out.seek(max(0, out.tell() - 10_000))
        ending = out.read().decode(errors="replace").strip()
    if ended[1]:
        raise RuntimeError(f"redotap {arguments[0]} failed: {ending}")
    return ending.rpartition("\n")[2], cost


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@contextmanager
def kafka() -> Iterator[str]:
    # The broker takes two ports. These lie below the ones that clients are given.
    port = next(port for port in range(19_600, 20_000, 2) if is_free(port) and is_free(port + 1))
    command = [f"{ROOT}/tests/kafka/broker", str(port), "log.segment.delete.delay.ms=0"]
    with tempfile.NamedTemporaryFile() as log, running(*command, stderr=log) as broker:
        wait_for(lambda: broker.poll() is not None or not is_free(port), 0.2)
        if broker.poll() is not None:
            raise RuntimeError(f"Kafka did not start:\n{Path(log.name).read_text()}")
        yield f"127.0.0.1:{port}"


class Feed:
    """A running benches/feed."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.commands, self.answers = process.stdin, process.stdout
        facts = json.loads(self.answers.readline())
        self.oracle, self.first_scn, self.last_scn = facts["oracle"], facts["first_scn"], facts["last_scn"]

    def ask(self, command: str) -> float:
        print(command, file=self.commands, flush=True)
        return float(self.answers.readline())


@contextmanager
def feed(*arguments: str | Path) -> Iterator[Feed]:
    with running(BUILT / "redotap-feed", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Feed(process)


class Connector:
    """A `redotap run` that has loaded its tables."""

    def __init__(self, process: subprocess.Popen[str], config: Path, log: Path) -> None:
        self.process, self.config, self.log, started = process, config, log, time.monotonic()
        self.url = wait_for(lambda: re.search(r"serving HTTP on (\S+)\s", self.checked_log()))[1]
        wait_for(lambda: (report := self.report())["state"] == "streaming" and not report["tasks"], 0.05)
        self.start = Cost(time.monotonic() - started, self.cpu(), peak_mib(process.pid))

    def checked_log(self) -> str:
        if self.process.poll() is not None:
            raise RuntimeError(f"redotap has ended:\n{self.log.read_text()}")
        return self.log.read_text()

    def get(self, path: str) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path) as answer:
            return answer.read()

    def report(self) -> Any:
        report = json.loads(self.get("/offsets"))
        if report["problem"]:
            raise RuntimeError(f"redotap has a problem: {report['problem']}")
        return report

    def schema(self, topic: str) -> Any:
        return json.loads(json.loads(self.get(f"/subjects/{topic}-value/versions/latest"))["schema"])

    def changes(self) -> int:
        counts = re.findall(rb"^redotap_changes_total\S* (\d+)$", self.get("/metrics"), re.MULTILINE)
        return sum(map(int, counts))

    def cpu(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def during(self, work: Callable[[], object]) -> Cost:
        started, cpu = time.monotonic(), self.cpu()
        work()
        return Cost(time.monotonic() - started, self.cpu() - cpu, peak_mib(self.process.pid))

    def catch_up(self, source: Feed) -> None:
        """Lets the recording happen at once, and waits until all of it is committed to Kafka."""
        source.ask("release")
        wait_for(lambda: int(self.report()["position"]["delivered"]["scn"]) >= source.last_scn, 0.1)


@contextmanager
def connector(source: Feed, bootstrap: str, prefix: str, more_settings: str = "") -> Iterator[Connector]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "libclntsh.so").symlink_to(BUILT / "libredotap_oci.so")
        settings = {f"oracle.{key}": value for key, value in source.oracle.items()} | {
            "oracle.client_dir": name,
            "capture.include": ["BENCH.*"],
            "kafka.bootstrap": bootstrap,
            "kafka.topic_prefix": prefix,
            "http.listen": "127.0.0.1:0",
        }
        config, log = folder / "redotap.toml", folder / "log"
        config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()) + more_settings)
        with log.open("w") as out, running(BUILT / "redotap", "run", "--config", config, stderr=out) as process:
            yield Connector(process, config, log)
