"""Prints a topic as Confluent's Avro deserializer reads it, one JSON line a record.

    consume.py BROKER REGISTRY TOPIC COUNT

Column values become text in the simulator's spelling, so that a test can compare them.
"""

import json
import sys
from datetime import datetime
from decimal import Decimal
from typing import Any

from confluent_kafka import DeserializingConsumer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from fastavro.read import LOGICAL_READERS

CYCLE_YEARS = 12 * 400
CYCLE_MICROS = 12 * 146_097 * 86_400 * 10**6


def timestamp_text(moment: datetime, years_back: int = 0) -> str:
    year = moment.year - years_back
    # Oracle has no year 0: its year -1 is the calendar's year 0.
    prefix = f"{year:04}" if year > 0 else f"-{1 - year:04}"
    fraction = f".{moment.microsecond:06}".rstrip("0").rstrip(".")
    return f"{prefix}-{moment:%m-%dT%H:%M:%S}{fraction}{'Z' if moment.tzinfo else ''}"


def admit_years_before_one(logical_type: str) -> None:
    """Python's datetime cannot hold them. The calendar repeats every 400 years."""
    stock = LOGICAL_READERS[logical_type]

    def read(micros: int, *schemas: Any) -> Any:
        try:
            return stock(micros, *schemas)
        except OverflowError:
            return timestamp_text(stock(micros + CYCLE_MICROS, *schemas), CYCLE_YEARS)

    LOGICAL_READERS[logical_type] = read


def text(value: object) -> object:
    match value:
        case dict():
            return {name: text(field) for name, field in value.items()}
        case datetime():
            return timestamp_text(value)
        case Decimal():
            plain = f"{value:f}"
            return plain.rstrip("0").rstrip(".") if "." in plain else plain
        case bytes():
            return value.hex()
        case int() | float():
            return str(value)
        case _:
            return value


def main(broker: str, registry: str, topic: str, count: str) -> None:
    admit_years_before_one("long-local-timestamp-micros")
    admit_years_before_one("long-timestamp-micros")
    deserializer = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    consumer = DeserializingConsumer(
        {
            "bootstrap.servers": broker,
            "group.id": f"python-{topic}",
            "auto.offset.reset": "earliest",
            "key.deserializer": deserializer,
            "value.deserializer": deserializer,
        }
    )
    consumer.subscribe([topic])
    for _ in range(int(count)):
        message = consumer.poll(60)
        if message is None:
            sys.exit(f"{topic} has fewer than {count} records")
        print(json.dumps({"key": text(message.key()), "value": text(message.value())}))
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
