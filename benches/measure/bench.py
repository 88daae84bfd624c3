"""What the measures share: a broker, recordings, and Debezium's results on them."""

import json
import pickle
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import topics
from processes import ROOT, Connector, Feed, connector

CHANGES = {
    "oltp": 1_000_000,
    "wide": 200_000,
    "bulk": 2_000_000,
    "types": 300_000,
    "tables": 400_000,
    "sessions": 400_000,
    "savepoint": 1_000_000,
    "lobs": 20,
}


@dataclass
class Recording:
    path: Path
    changes: int
    committed: int


@dataclass
class Bench:
    bootstrap: str
    work: Path
    seed: int
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def recording(self, shape: str, share: float = 1) -> Recording:
        changes = self.scaled(round(CHANGES[shape] * share))
        path = self.work / f"{shape}-{changes}-{self.seed}.jsonl"
        count = path.with_suffix(".count")
        if not count.exists():
            command = [f"{ROOT}/benches/workload", shape, str(changes), f"--seed={self.seed}", f"--output={path}"]
            count.write_bytes(subprocess.run(command, check=True, stderr=subprocess.PIPE).stderr)
        return Recording(path, changes, int(count.read_text()))

    @contextmanager
    def prefix(self) -> Iterator[str]:
        prefix = f"bench{uuid4().hex[:4]}"
        yield prefix
        topics.delete(self.bootstrap, prefix)

    @contextmanager
    def connector(self, source: Feed, settings: str = "") -> Iterator[tuple[Connector, str]]:
        with self.prefix() as prefix, connector(source, self.bootstrap, prefix, settings) as started:
            yield started, prefix

    def debezium(self, recording: Recording, into_kafka: bool) -> dict[str, Any]:
        """The harness's figures, and with Kafka the fingerprint of what it delivered."""
        kept = recording.path.with_suffix(".kafka" if into_kafka else ".discarded")
        if not kept.exists():
            result = self.publish_with_debezium(recording) if into_kafka else harness(recording)
            kept.write_bytes(pickle.dumps(result))
        return dict(pickle.loads(kept.read_bytes()))

    def publish_with_debezium(self, recording: Recording) -> dict[str, Any]:
        with self.prefix() as prefix, tempfile.TemporaryDirectory() as schemas:
            result = harness(recording, "--bootstrap", self.bootstrap, "--schemas", schemas, "--set", f"topic.prefix={prefix}")
            result["fingerprint"] = topics.fingerprint(
                self.bootstrap, prefix, lambda topic: json.loads(Path(schemas, f"{topic}-value.avsc").read_text())
            )
        return result


def harness(recording: Recording, *options: str) -> dict[str, Any]:
    result = json.loads(subprocess.check_output([ROOT / "benches/debezium/debezium", recording.path, *options]))
    require_count("Debezium", result["events"], recording.committed)
    return dict(result)


def require_count(who: str, delivered: int, expected: int) -> None:
    if delivered != expected:
        raise AssertionError(f"{who} delivered {delivered} changes, not {expected}")
