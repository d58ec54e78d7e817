// KafkaJS, driven as tests/interop/client_run.h describes.
import { existsSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import snappy from "kafkajs-snappy";

const { CompressionCodecs, CompressionTypes, ConfigResourceTypes, Kafka, Partitioners, logLevel } = kafkajs;
CompressionCodecs[CompressionTypes.Snappy] = snappy;

const topic = "orders";
const groupId = "readers";
const codecNumbers = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP, snappy: CompressionTypes.Snappy };
const [brokers, command, ...operands] = process.argv.slice(2);
const kafka = new Kafka({ brokers: brokers.split(","), logLevel: logLevel.WARN, retry: { retries: 10 } });
const createPartitioner = Partitioners.DefaultPartitioner;

/** @param {...unknown} words */
function say(...words) {
  process.stdout.write(`${words.join(" ")}\n`);
}

/** @param {(admin: import("kafkajs").Admin) => Promise<unknown>} work */
async function withAdmin(work) {
  const admin = kafka.admin();
  await admin.connect();
  await work(admin);
  await admin.disconnect();
}

/** @type {Record<string, (...operands: string[]) => Promise<void>>} */
const commands = {
  create: (replicas) =>
    withAdmin((admin) => {
      const configEntries = [{ name: "retention.ms", value: "3600000" }];
      return admin.createTopics({
        topics: [{ topic, numPartitions: 3, replicationFactor: Number(replicas), configEntries }],
      });
    }),

  async produce(stop, ...codecs) {
    const producer = kafka.producer({ idempotent: true, maxInFlightRequests: 1, createPartitioner });
    await producer.connect();
    for (let number = 0; !existsSync(stop); await sleep(20)) {
      for (const codec of codecs) {
        for (const partition of [0, 1, 2]) {
          const keys = [`${codec}-${number++}`, `${codec}-${number++}`];
          const messages = keys.map((key) => ({ key, value: key.repeat(30), partition }));
          const [{ baseOffset }] = await producer.send({ topic, messages, compression: codecNumbers[codec] });
          keys.forEach((key, at) => say("acked", partition, Number(baseOffset) + at, key));
        }
      }
    }
    await producer.disconnect();
  },

  async consume(stop) {
    const consumer = kafka.consumer({ groupId, heartbeatInterval: 500, maxWaitTimeInMs: 200 });
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => say("assigned", ...(payload.memberAssignment[topic] ?? [])));
    await consumer.connect();
    await consumer.subscribe({ topics: [topic], fromBeginning: true });
    await consumer.run({
      eachMessage: async ({ partition, message }) => say("read", partition, message.offset, message.key),
    });
    while (!existsSync(stop)) await sleep(50);
    await consumer.disconnect();
  },

  seek: (moment) =>
    withAdmin(async (admin) => {
      for (const found of await admin.fetchTopicOffsetsByTimestamp(topic, Number(moment))) {
        say("found", found.partition, found.offset);
      }
    }),

  manage: () =>
    withAdmin(async (admin) => {
      const resource = { type: ConfigResourceTypes.TOPIC, name: topic };
      say("brokers", (await admin.describeCluster()).brokers.length);
      say("partitions", (await admin.fetchTopicMetadata({ topics: [topic] })).topics[0].partitions.length);
      const described = await admin.describeConfigs({ resources: [{ ...resource, configNames: ["retention.ms"] }] });
      say("retention", described.resources[0].configEntries[0].configValue);
      for (const group of (await admin.listGroups()).groups) say("group", group.groupId);
      say("state", (await admin.describeGroups([groupId])).groups[0].state);
      const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [topic] });
      say(
        "committed",
        partitions.reduce((sum, { offset }) => sum + Number(offset), 0),
      );
      const configEntries = [{ name: "retention.ms", value: "7200000" }];
      await admin.alterConfigs({ resources: [{ ...resource, configEntries }] });
      await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: "1" }] });
      await admin.createPartitions({ topicPartitions: [{ topic, count: 4 }] });
    }),

  remove: () =>
    withAdmin(async (admin) => {
      await admin.deleteGroups([groupId]);
      await admin.deleteTopics({ topics: [topic] });
    }),

  async transact() {
    const producer = kafka.producer({ transactionalId: "books", createPartitioner });
    await producer.connect();
    for (const value of ["lost", "kept"]) {
      const transaction = await producer.transaction();
      await transaction.send({ topic: "books", messages: [{ value }] });
      await (value === "kept" ? transaction.commit() : transaction.abort());
    }
    await producer.disconnect();
  },
};

await commands[command](...operands);
