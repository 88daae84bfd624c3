"""Reads topics back, to show that both products delivered the same changes."""

import hashlib
import io
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

HEADER_BYTES = 5
SAMPLE_EVERY = 100
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def admin(bootstrap: str) -> AdminClient:
    return AdminClient({"bootstrap.servers": bootstrap, "log_level": 3})


def names(bootstrap: str, prefix: str) -> list[str]:
    return sorted(name for name in admin(bootstrap).list_topics().topics if name.startswith(prefix))


def delete(bootstrap: str, prefix: str) -> None:
    client = admin(bootstrap)
    for deletion in client.delete_topics(names(bootstrap, prefix)).values():
        deletion.result()


@contextmanager
def consumer(bootstrap: str, topics: list[str], **settings: Any) -> Iterator[Consumer]:
    settings |= {"bootstrap.servers": bootstrap, "group.id": "bench", "enable.auto.commit": False}
    with closing(Consumer(settings | {"isolation.level": "read_committed", "fetch.queue.backoff.ms": 10})) as reader:
        reader.assign([TopicPartition(topic, 0, OFFSET_BEGINNING) for topic in topics])
        yield reader


def decode(value: bytes, schema: Any) -> Any:
    return fastavro.schemaless_reader(io.BytesIO(value[HEADER_BYTES:]), schema, None)


def fingerprint(bootstrap: str, prefix: str, schema_of: Callable[[str], Any]) -> dict[str, Any]:
    """For each table: a digest of every key and tombstone in order, and a sample of whole changes."""
    topics = names(bootstrap, f"{prefix}.BENCH.")
    keys = {topic: hashlib.sha256() for topic in topics}
    counts, unfinished = dict.fromkeys(topics, 0), set(topics)
    samples: dict[str, list[bytes]] = {topic: [] for topic in topics}
    with consumer(bootstrap, topics, **{"enable.partition.eof": True}) as reader:
        while unfinished:
            for record in reader.consume(10_000, 0.2):
                topic, key, value = record.topic() or "", record.key() or b"", record.value()
                if record.error():
                    unfinished.discard(topic)
                    continue
                keys[topic].update(key[HEADER_BYTES:] + bytes([value is None]))
                if value is not None:
                    if counts[topic] % SAMPLE_EVERY == 0:
                        samples[topic].append(value)
                    counts[topic] += 1

    def summary(topic: str) -> dict[str, Any]:
        schema = fastavro.parse_schema(schema_of(topic))
        sample = [essence(decode(value, schema)) for value in samples[topic]]
        return {"changes": counts[topic], "keys": keys[topic].hexdigest(), "sample": sample}

    return {topic.removeprefix(prefix): summary(topic) for topic in topics if counts[topic]}


def essence(change: Any) -> dict[str, Any]:
    """Debezium rounds intervals to a number of microseconds, so they are left out."""
    columns = {
        f"{side}.{name}": value
        for side in ("before", "after")
        for name, value in (change[side] or {}).items()
        if "INTERVAL" not in name
    }
    return {"op": change["op"], "scn": change["source"]["scn"], **columns}


def is_same(ours: Any, theirs: Any) -> bool:
    """The two products give some of Oracle's types different Avro types."""
    match ours, theirs:
        case _, {"scale": scale, "value": digits}:
            return Decimal(ours) == Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}")
        case datetime(), int():
            micros = (ours.replace(tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)
            return theirs in (micros, micros / 1000)
        case datetime(), str():
            return ours == datetime.fromisoformat(theirs)
        case str(), int() if "T" in ours:
            seconds, _, fraction = ours.partition(".")
            return theirs == int(datetime.fromisoformat(f"{seconds}Z").timestamp()) * 10**9 + int(fraction.ljust(9, "0"))
        case str(), str() if ours != theirs and ours[10:11] == "T":
            return datetime.fromisoformat(ours) == datetime.fromisoformat(theirs)
        case float(), float():
            return math.isclose(ours, theirs, rel_tol=1e-15)
        case _:
            return bool(ours == theirs)


def require_same(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    for table in ours.keys() | theirs.keys():
        mine, other = ours.get(table, {}), theirs.get(table, {})
        if mine.get("keys") != other.get("keys"):
            raise AssertionError(f"{table}: other keys, in {mine.get('changes')} changes against {other.get('changes')}")
        for change, expected in zip(mine["sample"], other["sample"], strict=True):
            for field in change.keys() | expected.keys():
                if not is_same(change[field], expected[field]):
                    raise AssertionError(f"{table} {field}: {change[field]!r} against {expected[field]!r}")
