#include "stream/rdkafka/client.h"

#include <mutex>

#include "base/logging/log.h"
#include "base/text/text.h"
#include "stream/rdkafka/user_settings.h"

namespace stream {
namespace {

Settings shared_settings(rd_kafka_type_t type, const Cluster& cluster) {
  Settings settings = {
      {"bootstrap.servers", cluster.brokers}, {"client.id", "waltide"},
      {"socket.nagle.disable", "true"},       {"socket.keepalive.enable", "true"},
      {"enable.sparse.connections", "false"}, {"reconnect.backoff.ms", "50"},
      {"reconnect.backoff.max.ms", "1000"},   {"topic.metadata.refresh.fast.interval.ms", "50"},
      {"allow.auto.create.topics", "false"},  {"message.max.bytes", std::to_string(kMaxRecordBytes)},
  };
  if (cluster.instance.empty()) {
    // A request's timeout is all that tells a client of a broker that has frozen or lost power. The default is a
    // minute.
    const char* timeout = std::getenv("WALTIDE_BROKER_TIMEOUT_MS");
    settings["socket.timeout.ms"] = timeout != nullptr ? timeout : std::to_string(kRequestTimeoutMs);
  }
  if (type == RD_KAFKA_CONSUMER) {
    settings.insert({
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"auto.offset.reset", "error"},
        {"isolation.level", "read_uncommitted"},
        {"check.crcs", "true"},
        {"fetch.error.backoff.ms", "100"},
        {"receive.message.max.bytes", std::to_string(kMaxRecordBytes * 2)},
        // This setting limits a consumer's requests alone, but librdkafka refuses a smaller fetch.max.bytes.
        {"fetch.max.bytes", "4194304"},
    });
    settings["message.max.bytes"] = "1000000";
  }
  return settings;
}

/// The latest failure of TLS or SASL. A call that it affects only times out, since the library goes on trying.
class Rebuff {
 public:
  void note(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    text_ = text.substr(0, text.rfind(" (after "));
    until_ = base::now() + kRemembered;
  }

  std::string recent() {
    const std::scoped_lock lock(mutex_);
    return base::now() < until_ ? text_ : "";
  }

 private:
  /// The library repeats the same complaint only every 30 s.
  static constexpr base::Seconds kRemembered{35};

  std::mutex mutex_;
  std::string text_;
  base::Instant until_;
};

Rebuff& last_rebuff() {
  static Rebuff rebuff;
  return rebuff;
}

/// Failures reach the user through the calls that they affect, so the library's own account is for debugging.
void log_from_library(const rd_kafka_t* client, int /*level*/, const char* facility, const char* text) {
  base::log_debug("{} {}: {}", rd_kafka_name(client), facility, text);
  const std::string_view said = text;
  if (std::string_view(facility) != "FAIL" || (!said.contains("SSL") && !said.contains("SASL"))) return;
  // It starts with the name of a thread.
  last_rebuff().note(said.starts_with("[thrd:") ? base::trim(said.substr(said.find("]: ") + 2)) : said);
}

/// Before 2.6.1 the library sends its nonce twice. Waltide's brokers take that, and Kafka's newer ones answer as they
/// do to a wrong password.
bool may_be_scram_bug(std::string_view rebuff) {
  constexpr int kMended = 0x02060100;
  return rd_kafka_version() < kMended && rebuff.contains("invalid credentials with SASL mechanism SCRAM");
}

std::string_view view(const void* data, size_t size) { return {static_cast<const char*>(data), size}; }

}  // namespace

base::Result<Owned<rd_kafka_t>> make_client(rd_kafka_type_t type, const Cluster& cluster, const Settings& settings,
                                            const std::function<void(rd_kafka_conf_t*)>& prepare) {
  std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  Settings all = settings;
  all.merge(shared_settings(type, cluster));
  if (const char* contexts = std::getenv("WALTIDE_KAFKA_DEBUG")) all["debug"] = contexts;
  char reason[512];
  for (const auto& [name, value] : all) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason, sizeof reason) != RD_KAFKA_CONF_OK) {
      return base::fail("bad Kafka client setting {}: {}", name, reason);
    }
  }
  // These come last, since some settings have two names.
  WT_ASSIGN(const Settings own, user_settings(cluster));
  for (const auto& [name, value] : own) {
    if (type == RD_KAFKA_CONSUMER && name == kRecordLimitSetting) continue;
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), nullptr, 0) != RD_KAFKA_CONF_OK) {
      return base::fail("bad Kafka client setting {}", name);
    }
  }
  rd_kafka_conf_set_log_cb(conf.get(), log_from_library);
  if (prepare) prepare(conf.get());
  Owned<rd_kafka_t> client(rd_kafka_new(type, conf.get(), reason, sizeof reason));
  if (!client) return base::fail("cannot create a Kafka client: {}", reason);
  std::ignore = conf.release();  // The client owns it now.
  return client;
}

int64_t record_limit(rd_kafka_t* producer) {
  char text[32] = {};
  size_t size = sizeof text;
  rd_kafka_conf_get(rd_kafka_conf(producer), kRecordLimitSetting, text, &size);
  return base::parse_number<int64_t>(text).value_or(kMaxRecordBytes);
}

base::Failure failure(rd_kafka_resp_err_t code, std::string_view action) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__SSL:
      if (const std::string rebuff = last_rebuff().recent(); !rebuff.empty()) {
        if (may_be_scram_bug(rebuff)) {
          return base::transient("cannot {}: {}", action, rebuff)
              .fix(
                  "check the user and the password. If they are right, the cause is a bug in librdkafka {}, whose "
                  "SCRAM logins newer Kafka brokers refuse (issue 4895, mended in 2.6.1): install a newer librdkafka, "
                  "or use "
                  "sasl.mechanisms: PLAIN over TLS",
                  rd_kafka_version_str());
        }
        return base::transient("cannot {}: {}", action, rebuff)
            .fix(
                "check --user, --password-file and --tls-ca, or security.protocol and the ssl and sasl settings under "
                "`kafka:` or in {}",
                kSettingsFileVariable);
      }
      return base::transient("cannot {}: the brokers do not answer", action)
          .fix("check that they are running, that --brokers names them, and whether they need a password or TLS");
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
      return base::fail("cannot {}: {}", action, rd_kafka_err2str(code));
    default:
      return base::transient("cannot {}: {}", action, rd_kafka_err2str(code));
  }
}

base::Result<Message> checked(rd_kafka_message_t* raw) {
  Message message(raw);
  if (raw == nullptr || raw->err == RD_KAFKA_RESP_ERR_NO_ERROR) return message;
  const std::string place = raw->rkt == nullptr
                                ? "from the brokers"
                                : fmt::format("partition {} of topic {}", raw->partition, message.topic());
  if (raw->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || raw->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
    return base::fail("{} no longer holds the next record to read, so going on would skip events", place);
  }
  return failure(raw->err, "read " + place);
}

PartitionList make_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())),
                     rd_kafka_topic_partition_list_destroy);
  for (const auto& [place, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition)->offset = offset;
  }
  return list;
}

void Release::operator()(rd_kafka_t* client) const { rd_kafka_destroy(client); }
void Release::operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }
void Release::operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
void Release::operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }

std::string_view Message::topic() const { return rd_kafka_topic_name(raw_->rkt); }
int32_t Message::partition() const { return raw_->partition; }
int64_t Message::offset() const { return raw_->offset; }
int64_t Message::timestamp_ms() const { return rd_kafka_message_timestamp(raw_.get(), nullptr); }
std::string_view Message::key() const { return view(raw_->key, raw_->key_len); }
std::string_view Message::value() const { return view(raw_->payload, raw_->len); }

std::optional<std::string_view> Message::header(const char* name) const {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  if (rd_kafka_message_headers(raw_.get(), &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_header_get_last(headers, name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  return view(value, size);
}

}  // namespace stream
