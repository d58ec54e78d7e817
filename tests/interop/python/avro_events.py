"""Confluent's Avro serializer and deserializer: BROKERS REGISTRY ACTION ARGUMENTS.

read TOPIC     prints each record as its partition, its key and its value, in Python's spelling
carts          writes a record with many logical types to topic carts
connector IDS  writes inserts to topic old.public.items, with the schemas and partitions of a Debezium connector
"""

import datetime
import decimal
import importlib
import json
import sys
import uuid
from typing import Any

kafka: Any = importlib.import_module("confluent_kafka")
registries: Any = importlib.import_module("confluent_kafka.schema_registry")
avro: Any = importlib.import_module("confluent_kafka.schema_registry.avro")
serialization: Any = importlib.import_module("confluent_kafka.serialization")

BROKERS = {"bootstrap.servers": sys.argv[1]}
REGISTRY = registries.SchemaRegistryClient({"url": sys.argv[2]})


def record(name: str, fields: dict[str, Any], **properties: Any) -> dict[str, Any]:
    def field(label: str, kind: Any) -> dict[str, Any]:
        is_optional = isinstance(kind, list) and kind[0] == "null"
        return {"name": label, "type": kind, **({"default": None} if is_optional else {})}

    return {"type": "record", "name": name, "fields": [field(*each) for each in fields.items()], **properties}


def send(topic: str, parts: dict[str, tuple[dict[str, Any], dict[str, Any]]]) -> None:
    producer = kafka.Producer({**BROKERS, "partitioner": "murmur2_random"})
    encoded = {
        part: avro.AvroSerializer(REGISTRY, json.dumps(schema))(value, serialization.SerializationContext(topic, part))
        for part, (schema, value) in parts.items()
    }
    producer.produce(topic, **encoded)
    assert producer.flush(30) == 0


def read(topic: str) -> None:
    consumer = kafka.Consumer({**BROKERS, "group.id": "unused", "enable.partition.eof": True})
    left = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
    consumer.assign([kafka.TopicPartition(topic, partition, kafka.OFFSET_BEGINNING) for partition in left])
    deserialize = avro.AvroDeserializer(REGISTRY)
    while left:
        message = consumer.poll(30)
        if message.error():
            assert message.error().code() == kafka.KafkaError._PARTITION_EOF, message.error()
            left.discard(message.partition())
            continue
        key = deserialize(message.key(), serialization.SerializationContext(topic, "key"))
        value = deserialize(message.value(), serialization.SerializationContext(topic, "value"))
        print(message.partition(), key, value)
    consumer.close()


def carts() -> None:
    fields = {
        "id": {"type": "string", "logicalType": "uuid"},
        "total": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "day": {"type": "int", "logicalType": "date"},
        "state": {"type": "enum", "name": "State", "symbols": ["OPEN", "PAID"]},
        "items": {"type": "map", "values": {"type": "array", "items": ["null", "double"]}},
        "parent": ["null", "Cart"],
    }
    cart = {
        "id": uuid.UUID(int=1),
        "total": decimal.Decimal("-12345678901234567890123.45"),
        "at": datetime.datetime(1969, 7, 20, 20, 17, 40, 500, datetime.UTC),
        "day": datetime.date(2024, 2, 29),
        "state": "PAID",
        "items": {"é": [0.1, None, float("inf")]},
    }
    send("carts", {"value": (record("Cart", fields), cart)})


def connector(*ids: str) -> None:
    topic = "old.public.items"
    serial = {"type": "int", "connect.default": 0}
    price = {"type": "bytes", "scale": 2, "precision": 6, "logicalType": "decimal"}
    key = record(f"{topic}.Key", {"id": serial, "region": "string"}, **{"connect.name": f"{topic}.Key"})
    origin: dict[str, Any] = {"version": "2.7.0.Final", "connector": "postgresql", "name": "old", "ts_ms": 1}
    origin |= {"db": "shop", "schema": "public", "table": "items"}
    origin_fields: dict[str, Any] = {name: "long" if name == "ts_ms" else "string" for name in origin}
    block = record("event.block", {"id": "string", "total_order": "long", "data_collection_order": "long"})
    envelope = {
        "before": ["null", record(f"{topic}.Value", {"id": serial, "region": "string", "price": price})],
        "after": ["null", f"{topic}.Value"],
        "source": record("io.debezium.connector.postgresql.Source", {**origin_fields, "snapshot": ["string", "null"]}),
        "op": "string",
        "ts_ms": ["null", "long"],
        "transaction": ["null", block],
    }
    for number in ids:
        row: dict[str, Any] = {"id": int(number), "region": "é"}
        event = {"after": {**row, "price": decimal.Decimal(1)}, "source": {**origin, "snapshot": "false"}, "op": "c"}
        send(topic, {"key": (key, row), "value": (record(f"{topic}.Envelope", envelope), event)})


globals()[sys.argv[3]](*sys.argv[4:])
