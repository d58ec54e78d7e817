import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ListGroupsOptions;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's own client, driven as tests/interop/client_run.h describes. */
public final class Driver {
  private static final String TOPIC = "orders";
  private static final String GROUP = "readers";

  private final String brokers;

  private Driver(String brokers) {
    this.brokers = brokers;
  }

  public static void main(String[] words) throws Exception {
    Driver driver = new Driver(words[0]);
    switch (words[1]) {
      case "create" -> driver.create(Short.parseShort(words[2]));
      case "produce" -> driver.produce(Path.of(words[2]), List.of(words).subList(3, words.length));
      case "consume" -> driver.consume(Path.of(words[2]));
      case "seek" -> driver.seek(Long.parseLong(words[2]));
      case "manage" -> driver.manage();
      case "remove" -> driver.remove();
      case "transact" -> driver.transact();
      default -> throw new IllegalArgumentException(words[1]);
    }
  }

  private Map<String, Object> settings(Map<String, Object> more) {
    Map<String, Object> all = new HashMap<>(more);
    all.put("bootstrap.servers", brokers);
    return all;
  }

  private KafkaProducer<String, String> producer(Map<String, Object> more) {
    return new KafkaProducer<>(settings(more), new StringSerializer(), new StringSerializer());
  }

  private KafkaConsumer<String, String> consumer(Map<String, Object> more) {
    return new KafkaConsumer<>(settings(more), new StringDeserializer(), new StringDeserializer());
  }

  private void create(short replicas) throws Exception {
    try (Admin admin = Admin.create(settings(Map.of()))) {
      admin.createTopics(List.of(new NewTopic(TOPIC, 3, replicas).configs(Map.of("retention.ms", "3600000"))))
          .all().get();
    }
  }

  private void produce(Path stop, List<String> codecs) throws Exception {
    var producers = codecs.stream().map(codec -> producer(Map.of("compression.type", codec))).toList();
    for (int number = 0; !Files.exists(stop); Thread.sleep(20)) {
      List<Map.Entry<String, Future<RecordMetadata>>> sent = new ArrayList<>();
      for (int at = 0; at < codecs.size(); at++) {
        for (int count = 0; count < 6; count++) {
          String key = codecs.get(at) + "-" + number++;
          sent.add(Map.entry(key, producers.get(at).send(new ProducerRecord<>(TOPIC, count % 3, key, key.repeat(30)))));
        }
      }
      for (var each : sent) {
        RecordMetadata place = each.getValue().get();
        System.out.println("acked " + place.partition() + " " + place.offset() + " " + each.getKey());
      }
    }
    producers.forEach(KafkaProducer::close);
  }

  private void consume(Path stop) {
    try (var consumer = consumer(Map.of("group.id", GROUP, "auto.offset.reset", "earliest",
        "heartbeat.interval.ms", "500"))) {
      consumer.subscribe(List.of(TOPIC));
      for (Set<TopicPartition> held = Set.of(); !Files.exists(stop);) {
        var records = consumer.poll(Duration.ofMillis(100));
        if (!held.equals(consumer.assignment())) {
          held = Set.copyOf(consumer.assignment());
          System.out.println("assigned" + held.stream().map(p -> " " + p.partition()).collect(Collectors.joining()));
        }
        for (var record : records) {
          System.out.println("read " + record.partition() + " " + record.offset() + " " + record.key());
        }
      }
    }
  }

  private void seek(long time) {
    try (var consumer = consumer(Map.of())) {
      var times = consumer.partitionsFor(TOPIC).stream()
          .collect(Collectors.toMap(each -> new TopicPartition(TOPIC, each.partition()), each -> time));
      consumer.offsetsForTimes(times)
          .forEach((place, found) -> System.out.println("found " + place.partition() + " " + found.offset()));
    }
  }

  private void manage() throws Exception {
    try (Admin admin = Admin.create(settings(Map.of()))) {
      var resource = new ConfigResource(ConfigResource.Type.TOPIC, TOPIC);
      System.out.println("brokers " + admin.describeCluster().nodes().get().size());
      System.out.println("partitions "
          + admin.describeTopics(List.of(TOPIC)).allTopicNames().get().get(TOPIC).partitions().size());
      System.out.println("retention "
          + admin.describeConfigs(List.of(resource)).all().get().get(resource).get("retention.ms").value());
      for (var group : admin.listGroups(ListGroupsOptions.forConsumerGroups()).all().get()) {
        System.out.println("group " + group.groupId());
      }
      System.out.println("state " + admin.describeConsumerGroups(List.of(GROUP)).all().get().get(GROUP).groupState());
      System.out.println("committed " + admin.listConsumerGroupOffsets(GROUP).partitionsToOffsetAndMetadata().get()
          .values().stream().mapToLong(each -> each.offset()).sum());
      var change = new AlterConfigOp(new ConfigEntry("retention.ms", "7200000"), AlterConfigOp.OpType.SET);
      admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
      admin.deleteRecords(Map.of(new TopicPartition(TOPIC, 0), RecordsToDelete.beforeOffset(1))).all().get();
      admin.createPartitions(Map.of(TOPIC, NewPartitions.increaseTo(4))).all().get();
    }
  }

  private void remove() throws Exception {
    try (Admin admin = Admin.create(settings(Map.of()))) {
      admin.deleteConsumerGroups(List.of(GROUP)).all().get();
      admin.deleteTopics(List.of(TOPIC)).all().get();
    }
  }

  private void transact() {
    try (var producer = producer(Map.of("transactional.id", "books"))) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>("books", "lost"));
      producer.flush();
      producer.abortTransaction();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>("books", "kept"));
      producer.commitTransaction();
    }
  }
}
