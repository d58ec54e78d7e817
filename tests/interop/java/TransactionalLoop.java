import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The loop that tests/interop/jobs/transactional_loop_test.cpp describes, on Kafka's own client. */
public final class TransactionalLoop {
  private final KafkaProducer<String, String> producer;
  private final KafkaConsumer<String, String> consumer;
  private final Path folder;

  private TransactionalLoop(String brokers, String groupProtocol, String id, String timeout, Path folder) {
    this.folder = folder;
    producer = new KafkaProducer<>(Map.of("bootstrap.servers", brokers, "transactional.id", id,
        "transaction.timeout.ms", timeout, "max.block.ms", "600000"), new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", brokers, "group.id", "loops",
        "group.protocol", groupProtocol, "enable.auto.commit", "false", "auto.offset.reset", "earliest",
        "isolation.level", "read_committed"));
    if (groupProtocol.equals("classic")) {
      settings.putAll(Map.of("session.timeout.ms", "3000", "heartbeat.interval.ms", "300"));
    }
    consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of("numbers"));
  }

  public static void main(String[] words) throws InterruptedException {
    var loop = new TransactionalLoop(words[0], words[1], words[2], words[3], Path.of(words[4]));
    try {
      for (int turn = 1; ; turn++) {
        System.out.println(loop.transact(turn % 4 == 0));
        Thread.sleep(100);
      }
    } catch (ProducerFencedException fenced) {
      System.out.println("fenced");
    }
  }

  private String transact(boolean doomed) throws InterruptedException {
    ConsumerRecords<String, String> batch;
    do {
      batch = consumer.poll(Duration.ofMillis(100));
    } while (batch.isEmpty());
    producer.beginTransaction();
    try {
      write(batch, doomed);
      if (!doomed) {
        pauseAt("offsets-sent");
        producer.commitTransaction();
        return "committed";
      }
    } catch (ProducerFencedException fenced) {
      throw fenced;
    } catch (KafkaException failure) {
      failure.printStackTrace();
      abort(batch);
      return "failed";
    }
    abort(batch);
    return "aborted";
  }

  private void write(ConsumerRecords<String, String> batch, boolean doomed) throws InterruptedException {
    var membership = consumer.groupMetadata();
    for (var record : batch) {
      long number = Long.parseLong(record.value());
      send("doubles", record.partition(), doomed ? "aborted" : Long.toString(2 * number));
      send("squares", (record.partition() + 1) % 3, doomed ? "aborted" : Long.toString(number * number));
    }
    producer.flush();
    if (!doomed) {
      pauseAt("written");
    }
    producer.sendOffsetsToTransaction(batch.nextOffsets(), membership);
  }

  private void send(String topic, int partition, String value) {
    producer.send(new ProducerRecord<>(topic, partition, null, value));
  }

  /** Throws if the producer's error is fatal. */
  private void abort(ConsumerRecords<String, String> batch) {
    producer.abortTransaction();
    for (var partition : batch.partitions()) {
      if (consumer.assignment().contains(partition)) {
        consumer.seek(partition, batch.records(partition).get(0).offset());
      }
    }
  }

  private void pauseAt(String stage) throws InterruptedException {
    if (Files.exists(folder.resolve(stage))) {
      System.out.println("paused");
    }
    while (Files.exists(folder.resolve(stage))) {
      Thread.sleep(20);
    }
  }
}
