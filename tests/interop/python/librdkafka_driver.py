"""librdkafka through confluent-kafka, driven as tests/interop/client_run.h describes.

It also runs on Debian's binding, which lacks some admin calls.
"""

import importlib
import itertools
import sys
import time
from pathlib import Path
from typing import Any

# The two versions differ in their types.
kafka: Any = importlib.import_module("confluent_kafka")
admin: Any = importlib.import_module("confluent_kafka.admin")

TOPIC = "orders"
GROUP = "readers"
SETTINGS = {"bootstrap.servers": sys.argv[1]}


def results(futures: dict[Any, Any]) -> list[Any]:
    return [future.result() for future in futures.values()]


def create(replicas: str) -> None:
    client = admin.AdminClient(SETTINGS)
    results(client.create_topics([admin.NewTopic(TOPIC, 3, int(replicas), config={"retention.ms": "3600000"})]))


def report(error: Any, message: Any) -> None:
    if error:
        raise kafka.KafkaException(error)
    print("acked", message.partition(), message.offset(), message.key().decode())


def produce(stop: str, *codecs: str) -> None:
    producers = {
        codec: kafka.Producer({**SETTINGS, "enable.idempotence": True, "compression.type": codec}) for codec in codecs
    }
    numbers = itertools.count()
    while not Path(stop).exists():
        for codec, producer in producers.items():
            for count in range(6):
                key = f"{codec}-{next(numbers)}"
                producer.produce(TOPIC, key * 30, key, partition=count % 3, on_delivery=report)
        for producer in producers.values():
            producer.flush()
        time.sleep(0.02)


def consume(stop: str) -> None:
    consumer = kafka.Consumer(
        {**SETTINGS, "group.id": GROUP, "auto.offset.reset": "earliest", "heartbeat.interval.ms": 500}
    )
    consumer.subscribe([TOPIC], on_assign=lambda _, places: print("assigned", *(each.partition for each in places)))
    while not Path(stop).exists():
        message = consumer.poll(0.1)
        if message is None:
            continue
        if message.error():
            raise kafka.KafkaException(message.error())
        print("read", message.partition(), message.offset(), message.key().decode())
    consumer.close()


def seek(moment: str) -> None:
    consumer = kafka.Consumer({**SETTINGS, "group.id": GROUP})
    times = [kafka.TopicPartition(TOPIC, partition, int(moment)) for partition in range(3)]
    for found in consumer.offsets_for_times(times, 60):
        print("found", found.partition, found.offset)


def manage() -> None:
    client = admin.AdminClient(SETTINGS)
    metadata = client.list_topics(timeout=60)
    print("brokers", len(metadata.brokers))
    print("partitions", len(metadata.topics[TOPIC].partitions))
    resource = admin.ConfigResource("topic", TOPIC)
    print("retention", results(client.describe_configs([resource]))[0]["retention.ms"].value)
    if hasattr(client, "delete_records"):
        for group in client.list_consumer_groups().result().valid:
            print("group", group.group_id)
        print("state", results(client.describe_consumer_groups([GROUP]))[0].state.name.title())
        change = admin.ConfigEntry("retention.ms", "7200000", incremental_operation=admin.AlterConfigOpType.SET)
        resource.add_incremental_config(change)
        results(client.incremental_alter_configs([resource]))
        results(client.delete_records([kafka.TopicPartition(TOPIC, 0, 1)]))
    else:
        for group in client.list_groups(timeout=60):
            print("group", group.id)
            print("state", group.state)
        resource.set_config("retention.ms", "7200000")
        results(client.alter_configs([resource]))
    consumer = kafka.Consumer({**SETTINGS, "group.id": GROUP})
    places = [kafka.TopicPartition(TOPIC, partition) for partition in range(3)]
    print("committed", sum(place.offset for place in consumer.committed(places, 60)))
    results(client.create_partitions([admin.NewPartitions(TOPIC, 4)]))


def remove() -> None:
    client = admin.AdminClient(SETTINGS)
    if hasattr(client, "delete_consumer_groups"):
        results(client.delete_consumer_groups([GROUP]))
    results(client.delete_topics([TOPIC]))


def transact() -> None:
    producer = kafka.Producer({**SETTINGS, "transactional.id": "books"})
    producer.init_transactions()
    for value, end in ((b"lost", producer.abort_transaction), (b"kept", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce("books", value)
        producer.flush()
        end()


globals()[sys.argv[2]](*sys.argv[3:])
