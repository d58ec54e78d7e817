"""librdkafka's consumer, driven as tests/interop/consumer_protocol_test.cpp describes."""

import importlib
import sys
from pathlib import Path
from typing import Any

kafka: Any = importlib.import_module("confluent_kafka")

CLASSIC = {"group.protocol": "classic", "heartbeat.interval.ms": 200}
MODES: dict[str, dict[str, Any]] = {
    "eager": CLASSIC,
    "cooperative": {**CLASSIC, "partition.assignment.strategy": "cooperative-sticky"},
    "uniform": {"group.protocol": "consumer"},
    "range": {"group.protocol": "consumer", "group.remote.assignor": "range"},
    "regex": {"group.protocol": "consumer"},
}


def consume(brokers: str, stop: str, mode: str, instance: str | None = None) -> None:
    settings = {"bootstrap.servers": brokers, "group.id": "readers", "auto.offset.reset": "earliest", **MODES[mode]}
    if instance:
        settings["group.instance.id"] = instance
    consumer = kafka.Consumer(settings)
    consumer.subscribe(["^ord.*" if mode == "regex" else "orders"])
    held: list[int] = []
    while not Path(stop).exists():
        messages = consumer.consume(100, 0.1)
        if held != (held := sorted(place.partition for place in consumer.assignment())):
            print("assigned", *held)
        for message in messages:
            if message.error():
                raise kafka.KafkaException(message.error())
            print("read", message.partition(), message.offset(), message.key().decode())
    consumer.close()


consume(sys.argv[1], *sys.argv[3:])
