import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;

/**
 * Counts and sums "numbers" by their last digit, and writes "COUNT SUM" to "totals" after each. That takes a
 * repartition topic, a RocksDB store and its changelog. Its arguments are BROKERS STATE_FOLDER. It prints each state
 * that it enters, and ends on any error that Streams does not overcome.
 */
public final class StreamsTotals {
  private StreamsTotals() {}

  public static void main(String[] words) {
    var builder = new StreamsBuilder();
    builder.<String, String>stream("numbers")
        .groupBy((key, number) -> number.substring(number.length() - 1))
        .aggregate(() -> "0 0", (digit, number, total) -> add(total, Long.parseLong(number)))
        .toStream()
        .to("totals");
    var settings = new StreamsConfig(Map.of(
        "application.id", "totals",
        "bootstrap.servers", words[0],
        "state.dir", words[1],
        "processing.guarantee", "exactly_once_v2",
        "default.key.serde", Serdes.StringSerde.class,
        "default.value.serde", Serdes.StringSerde.class,
        // Without a cache every step of a total is written, so one that is lost or repeated shows.
        "statestore.cache.max.bytes", "0",
        "session.timeout.ms", "6000",
        "heartbeat.interval.ms", "500"));
    var streams = new KafkaStreams(builder.build(), settings);
    streams.setStateListener((state, previous) -> {
      System.out.println(state);
      if (state == KafkaStreams.State.ERROR) {
        Runtime.getRuntime().halt(1);
      }
    });
    streams.start();
  }

  private static String add(String total, long number) {
    String[] parts = total.split(" ");
    return (Long.parseLong(parts[0]) + 1) + " " + (Long.parseLong(parts[1]) + number);
  }
}
