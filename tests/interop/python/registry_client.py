"""Confluent's Python client against the schema registry: registry_client.py BROKERS URL USER:PASSWORD.

It prints what it gets, for tests/interop/avro/registry_test.cpp to check.
"""

import importlib
import json
import sys
from collections.abc import Callable
from typing import Any

# Their types are incomplete.
kafka: Any = importlib.import_module("confluent_kafka")
registry: Any = importlib.import_module("confluent_kafka.schema_registry")
avro: Any = importlib.import_module("confluent_kafka.schema_registry.avro")
serialization: Any = importlib.import_module("confluent_kafka.serialization")

TOPIC = "orders"
SUBJECT = "orders-value"
USER, PASSWORD = sys.argv[3].split(":")
SETTINGS = {
    "bootstrap.servers": sys.argv[1],
    "security.protocol": "sasl_plaintext",
    "sasl.mechanisms": "SCRAM-SHA-256",
    "sasl.username": USER,
    "sasl.password": PASSWORD,
}


def order(*fields: dict[str, Any]) -> str:
    return json.dumps({"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}, *fields]})


FIRST = order()
SECOND = order({"name": "note", "type": ["null", "string"], "default": None})
BREAKING = order({"name": "total", "type": "long"})


def client(login: str = sys.argv[3]) -> Any:
    """A new one has nothing in its cache."""
    return registry.SchemaRegistryClient({"url": sys.argv[2], "basic.auth.user.info": login})


def show(label: str, call: Callable[[], Any]) -> None:
    try:
        print(label, call())
    except registry.SchemaRegistryError as error:
        print(label, "error", error.http_status_code, error.error_code)


def context(headers: Any = None) -> Any:
    return serialization.SerializationContext(TOPIC, serialization.MessageField.VALUE, headers)


def produce() -> None:
    producer = kafka.Producer(SETTINGS)
    ways: list[tuple[str | None, dict[str, Any]]] = [
        (FIRST, {}),
        (SECOND, {}),
        (SECOND, {"auto.register.schemas": False}),
        (None, {"auto.register.schemas": False, "use.latest.version": True}),
        (SECOND, {"schema.id.serializer": registry.header_schema_id_serializer}),
    ]
    for number, (schema, settings) in enumerate(ways):
        headers: list[tuple[str, bytes]] = []
        serialize = avro.AvroSerializer(client(), schema, conf=settings)
        value = serialize({"id": number, "note": "à bientôt"}, context(headers))
        producer.produce(TOPIC, value, partition=0, headers=headers)
    producer.flush()


def consume(count: int) -> None:
    consumer = kafka.Consumer({**SETTINGS, "group.id": "readers", "enable.auto.commit": False})
    consumer.assign([kafka.TopicPartition(TOPIC, 0, 0)])
    deserialize = avro.AvroDeserializer(client(), SECOND)
    for _ in range(count):
        message = consumer.poll(60)
        print("read", deserialize(message.value(), context(message.headers())))
    consumer.close()


def administer() -> None:
    breaking = registry.Schema(BREAKING, "AVRO")
    show("wrong password", lambda: client("nobody:nothing").get_subjects())
    show("subjects", lambda: client().get_subjects())
    show("versions", lambda: client().get_versions(SUBJECT))
    show("version 1", lambda: client().get_version(SUBJECT, 1).schema_id)
    show("users of 2", lambda: client().get_subjects_by_schema_id(2))
    show("schema 9", lambda: client().get_schema(9))
    show("other topic", lambda: client().register_schema("payments-value", breaking))
    show("compatible", lambda: client().test_compatibility(SUBJECT, breaking))
    show("breaking", lambda: client().register_schema(SUBJECT, breaking))
    show("protobuf", lambda: client().register_schema(SUBJECT, registry.Schema('syntax = "proto3";', "PROTOBUF")))
    show("own level", lambda: client().get_compatibility(SUBJECT))
    show("set level", lambda: client().set_compatibility(SUBJECT, "none"))
    show("breaking", lambda: client().register_schema(SUBJECT, breaking))
    show("delete version", lambda: client().delete_version(SUBJECT, 1))
    show("delete", lambda: client().delete_subject(SUBJECT))
    show("purge", lambda: client().delete_subject(SUBJECT, permanent=True))
    show("latest", lambda: client().get_latest_version(SUBJECT))


produce()
consume(5)
administer()
