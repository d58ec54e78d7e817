"""The loop that tests/interop/jobs/transactional_loop_test.cpp describes, on librdkafka."""

import importlib
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Debian's version and the newest differ in their types.
kafka: Any = importlib.import_module("confluent_kafka")

BROKERS, GROUP_PROTOCOL, TRANSACTIONAL_ID, TIMEOUT_MS, FOLDER = sys.argv[1:]
SETTINGS: dict[str, object] = {"bootstrap.servers": BROKERS, "reconnect.backoff.max.ms": 500}
GROUP_SETTINGS: dict[str, dict[str, object]] = {
    "classic": {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300},
    "consumer": {"group.protocol": "consumer"},
}


def pause_at(stage: str) -> None:
    if Path(FOLDER, stage).exists():
        print("paused")
    while Path(FOLDER, stage).exists():
        time.sleep(0.02)


def retried(call: Callable[..., None], *arguments: object) -> None:
    """Repeats a call for as long as the library says that it may be."""
    while True:
        try:
            return call(*arguments)
        except kafka.KafkaException as failure:
            if not failure.args[0].retriable():
                raise


class Loop:
    def __init__(self) -> None:
        self.batch: list[Any] = []
        self.producer = kafka.Producer(
            {
                **SETTINGS,
                "transactional.id": TRANSACTIONAL_ID,
                "transaction.timeout.ms": TIMEOUT_MS,
                # Once the group's coordinator has left the metadata, librdkafka 2.16 looks for the new one only when
                # some connection opens or closes: https://github.com/confluentinc/librdkafka/issues/5511
                "connections.max.idle.ms": 3000,
            }
        )
        retried(self.producer.init_transactions)
        self.consumer = kafka.Consumer(
            {
                **SETTINGS,
                **GROUP_SETTINGS[GROUP_PROTOCOL],
                "group.id": "loops",
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "isolation.level": "read_committed",
            }
        )
        self.consumer.subscribe(["numbers"], on_revoke=self.forget)

    def forget(self, _: Any, revoked: list[Any]) -> None:
        lost = {place.partition for place in revoked}
        self.batch = [message for message in self.batch if message.partition() not in lost]

    def read_batch(self) -> None:
        self.batch = []
        deadline = time.monotonic() + 0.1
        while not self.batch or time.monotonic() < deadline:
            message = self.consumer.poll(0.05)
            if message is None:
                continue
            if not message.error():
                self.batch.append(message)
            elif message.error().fatal():
                raise kafka.KafkaException(message.error())
            else:
                print(message.error(), file=sys.stderr)

    def write(self, doomed: bool) -> None:
        membership = self.consumer.consumer_group_metadata()
        for message in self.batch:
            number, partition = int(message.value()), message.partition()
            self.producer.produce("doubles", "aborted" if doomed else str(2 * number), partition=partition)
            self.producer.produce("squares", "aborted" if doomed else str(number**2), partition=(partition + 1) % 3)
        self.producer.flush()
        if not doomed:
            pause_at("written")
        ends = {message.partition(): message.offset() + 1 for message in self.batch}
        offsets = [kafka.TopicPartition("numbers", *end) for end in ends.items()]
        retried(self.producer.send_offsets_to_transaction, offsets, membership)

    def abort(self) -> None:
        retried(self.producer.abort_transaction)
        starts = {message.partition(): message.offset() for message in reversed(self.batch)}
        for start in starts.items():
            self.consumer.seek(kafka.TopicPartition("numbers", *start))

    def transact(self, doomed: bool) -> str:
        self.read_batch()
        self.producer.begin_transaction()
        try:
            self.write(doomed)
            if not doomed:
                pause_at("offsets-sent")
                retried(self.producer.commit_transaction)
                return "committed"
        except kafka.KafkaException as failure:
            if not failure.args[0].txn_requires_abort():
                raise
            print(failure, file=sys.stderr)
            self.abort()
            return "failed"
        self.abort()
        return "aborted"


def main() -> None:
    loop = Loop()
    try:
        for turn in itertools.count(1):
            print(loop.transact(doomed=turn % 4 == 0))
    except kafka.KafkaException as failure:
        if failure.args[0].code() != kafka.KafkaError._FENCED:
            raise
        print("fenced")


main()
