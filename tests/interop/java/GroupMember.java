import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Kafka's own consumer, driven as tests/interop/consumer_protocol_test.cpp describes. */
public final class GroupMember {
  private GroupMember() {}

  public static void main(String[] words) {
    Path stop = Path.of(words[2]);
    Map<String, Object> settings =
        new HashMap<>(Map.of("bootstrap.servers", words[0], "group.id", "readers", "auto.offset.reset", "earliest"));
    switch (words[3]) {
      case "eager" -> settings.putAll(Map.of("group.protocol", "classic", "heartbeat.interval.ms", "200"));
      case "cooperative" -> settings.putAll(Map.of("group.protocol", "classic", "heartbeat.interval.ms", "200",
          "partition.assignment.strategy", CooperativeStickyAssignor.class.getName()));
      case "range" -> settings.putAll(Map.of("group.protocol", "consumer", "group.remote.assignor", "range"));
      default -> settings.put("group.protocol", "consumer");
    }
    if (words.length > 4) {
      settings.put("group.instance.id", words[4]);
    }
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      // A cooperative member reads on after its automatic commit, until it learns what it must give up.
      var committer = new ConsumerRebalanceListener() {
        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> revoked) {
          consumer.commitSync();
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> gained) {}
      };
      if (words[3].equals("regex")) {
        consumer.subscribe(new SubscriptionPattern("ord.*"), committer);
      } else {
        consumer.subscribe(List.of("orders"), committer);
      }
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
}
