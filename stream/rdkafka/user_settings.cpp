#include "stream/rdkafka/user_settings.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <vector>

#include "base/files/whole_file.h"
#include "base/text/text.h"

namespace stream::rdkafka {
namespace {

struct Reserved {
  std::vector<std::string_view> names;
  std::string_view reason;
  std::vector<std::string_view> harmless_values;
};

const std::vector<Reserved>& reserved_settings() {
  static const std::vector<Reserved> kReserved = {
      {{"bootstrap.servers", "metadata.broker.list"}, "--brokers names the cluster"},
      {{"acks", "request.required.acks"},
       "an event must be on every in-sync replica before its WAL goes",
       {"all", "-1"}},
      {{"enable.idempotence", "enable.gapless.guarantee"}, "a retry could repeat or reorder events", {"true"}},
      {{"retries", "message.send.max.retries", "max.in.flight", "max.in.flight.requests.per.connection",
        "queuing.strategy"},
       "events must be retried in order until they are written"},
      {{"message.timeout.ms", "delivery.timeout.ms"}, "one event could time out while the next is written", {"0"}},
      {{"delivery.report.only.error"}, "a commit mark waits for each event's report", {"false"}},
      {{"queue.buffering.max.messages", "queue.buffering.max.kbytes"}, "Waltide bounds the queue itself"},
      {{"partitioner"}, "Waltide chooses each record's partition, as Kafka's Java client would"},
      {{"transactional.id", "transaction.timeout.ms"}, "Waltide writes each change once without transactions"},
      {{"group.id", "group.instance.id", "group.protocol", "group.protocol.type", "partition.assignment.strategy"},
       "each source and sink has a group of its own, which decides who runs it"},
      {{"enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"},
       "an offset must be committed only once its event is delivered",
       {"false"}},
      {{"auto.offset.reset"}, "a sink would skip lost events unseen"},
      {{"isolation.level", "enable.partition.eof", "offset.store.method"}, "Waltide's readers each need their own"},
      {{"check.crcs"}, "a damaged record would be delivered", {"true"}},
      {{"allow.auto.create.topics"}, "a deleted topic would come back empty and unnoticed", {"false"}},
      {{"api.version.request"}, "old versions of the protocol have neither headers nor idempotence", {"true"}},
      {{"enabled_events", "log.queue", "plugin.library.paths"}, "it changes how the library works inside Waltide"},
  };
  return kReserved;
}

Settings& process_settings() {
  static Settings settings;
  return settings;
}

base::Result<> check_with_library(const std::string& name, const std::string& value) {
  const std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  char text[512];
  const rd_kafka_conf_res_t outcome = rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), text, sizeof text);
  if (outcome == RD_KAFKA_CONF_OK) return {};
  const std::string_view reason = text;
  if (outcome == RD_KAFKA_CONF_UNKNOWN || reason.starts_with("Java")) {
    const bool is_java = name == "sasl.jaas.config" || name.contains("store.");
    return base::bad_usage("librdkafka has no such setting")
        .fix("{}", is_java ? "in place of Java's, use sasl.username, sasl.password, and PEM files in ssl.ca.location, "
                             "ssl.certificate.location and ssl.key.location"
                           : "look its name up in librdkafka's CONFIGURATION.md");
  }
  // The library's own words may quote the value.
  const bool quotes = !value.empty() && reason.contains(value);
  return base::bad_usage("librdkafka does not take this value{}{}", quotes ? "" : ": ", quotes ? "" : reason)
      .fix("look the setting up in librdkafka's CONFIGURATION.md");
}

}  // namespace

base::Result<> check_user_setting(const std::string& name, const std::string& value) {
  // librdkafka takes a topic's setting with this prefix too.
  constexpr std::string_view kPrefix = "topic.";
  const std::string_view bare = std::string_view(name).substr(name.starts_with(kPrefix) ? kPrefix.size() : 0);
  for (const auto& [names, reason, harmless_values] : reserved_settings()) {
    if (std::ranges::count(names, bare) == 0 || std::ranges::count(harmless_values, base::to_lower(value)) > 0)
      continue;
    return base::bad_usage("this setting cannot be changed: {}", reason).fix("remove it");
  }
  return check_with_library(name, value);
}

base::Result<Settings> parse_user_settings(std::string_view text) {
  Settings settings;
  int number = 0;
  for (const std::string_view whole : base::split(text, '\n')) {
    ++number;
    const std::string_view line = base::trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos)
      return base::bad_usage("line {} is not a setting", number).fix("write name=value");
    const std::string name(base::trim(line.substr(0, equals)));
    const std::string& value = settings[name] = base::trim(line.substr(equals + 1));
    // The name is left out too, since a password that has slipped onto a line of its own can end in =.
    if (const base::Result<> usable = check_user_setting(name, value); !usable) {
      return base::within(usable.error(), "line {}", number);
    }
  }
  return settings;
}

void set_process_settings(Settings settings) { process_settings() = std::move(settings); }

base::Result<Settings> user_settings(Settings own) {
  own.merge(Settings(process_settings()));
  const char* file = std::getenv(kSettingsFileVariable);
  if (file == nullptr || *file == '\0') return own;
  const base::Result<std::string> text = base::read_file(file);
  if (!text) return base::bad_usage("{}: {}", kSettingsFileVariable, text.error().message);
  base::Result<Settings> settings = parse_user_settings(*text);
  if (!settings) return base::within(settings.error(), "{}", file);
  own.merge(*settings);
  return own;
}

}  // namespace stream::rdkafka
