"""kafka-python, driven as tests/interop/client_run.h describes."""

import importlib
import itertools
import sys
import time
from pathlib import Path
from typing import Any

# It has no types.
kafka: Any = importlib.import_module("kafka")
admin: Any = importlib.import_module("kafka.admin")

TOPIC = "orders"
GROUP = "readers"
SETTINGS = {"bootstrap_servers": sys.argv[1].split(",")}


def create(replicas: str) -> None:
    topic = {"num_partitions": 3, "replication_factor": int(replicas), "configs": {"retention.ms": "3600000"}}
    admin.KafkaAdminClient(**SETTINGS).create_topics({TOPIC: topic})


def produce(stop: str, *codecs: str) -> None:
    producers = {
        codec: kafka.KafkaProducer(
            **SETTINGS, enable_idempotence=True, compression_type=None if codec == "none" else codec
        )
        for codec in codecs
    }
    numbers = itertools.count()
    while not Path(stop).exists():
        sent = {}
        for codec, producer in producers.items():
            for count in range(6):
                key = f"{codec}-{next(numbers)}"
                sent[key] = producer.send(TOPIC, key.encode() * 30, key.encode(), partition=count % 3)
        for key, future in sent.items():
            place = future.get()
            print("acked", place.partition, place.offset, key)
        time.sleep(0.02)
    for producer in producers.values():
        producer.close()


def consume(stop: str) -> None:
    consumer = kafka.KafkaConsumer(
        TOPIC, **SETTINGS, group_id=GROUP, auto_offset_reset="earliest", heartbeat_interval_ms=500
    )
    # A consumer that joins before it knows the partitions joins again, and release 3.0.13 loses that assignment for good
    # if poll() times out meanwhile.
    consumer.partitions_for_topic(TOPIC)
    held: set[kafka.TopicPartition] = set()
    while not Path(stop).exists():
        batches = consumer.poll(timeout_ms=100)
        if held != consumer.assignment():
            held = consumer.assignment()
            print("assigned", *(place.partition for place in held))
        for record in itertools.chain(*batches.values()):
            print("read", record.partition, record.offset, record.key.decode())
    consumer.close()


def seek(moment: str) -> None:
    times = {kafka.TopicPartition(TOPIC, partition): int(moment) for partition in range(3)}
    for place, found in kafka.KafkaConsumer(**SETTINGS).offsets_for_times(times).items():
        print("found", place.partition, found.offset)


def manage() -> None:
    client = admin.KafkaAdminClient(**SETTINGS)
    print("brokers", len(client.describe_cluster()["brokers"]))
    print("partitions", len(client.describe_topics([TOPIC])[0]["partitions"]))
    settings = client.describe_configs([admin.ConfigResource("topic", TOPIC)])["topic"][TOPIC]
    print("retention", settings["retention.ms"]["value"])
    for group in client.list_groups():
        print("group", group["group_id"])
    print("state", client.describe_groups([GROUP])[GROUP]["group_state"])
    print("committed", sum(each.offset for each in client.list_group_offsets(GROUP)[GROUP].values()))
    client.alter_configs([admin.ConfigResource("topic", TOPIC, {"retention.ms": "7200000"})])
    client.delete_records({kafka.TopicPartition(TOPIC, 0): 1})
    client.create_partitions({TOPIC: 4})


def remove() -> None:
    client = admin.KafkaAdminClient(**SETTINGS)
    client.delete_groups([GROUP])
    client.delete_topics([TOPIC])


def transact() -> None:
    producer = kafka.KafkaProducer(**SETTINGS, transactional_id="books")
    producer.init_transactions()
    for value, end in ((b"lost", producer.abort_transaction), (b"kept", producer.commit_transaction)):
        producer.begin_transaction()
        producer.send("books", value)
        producer.flush()
        end()


globals()[sys.argv[2]](*sys.argv[3:])
