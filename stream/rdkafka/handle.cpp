#include "stream/rdkafka/handle.h"

#include <mutex>

#include "base/logging/log.h"
#include "base/text/text.h"
#include "stream/client/errors.h"
#include "stream/rdkafka/user_settings.h"

namespace stream::rdkafka {
namespace {

Settings shared_settings(rd_kafka_type_t type, const Endpoint& endpoint) {
  Settings settings = {
      {"bootstrap.servers", endpoint.brokers}, {"client.id", "waltide"},
      {"socket.nagle.disable", "true"},        {"socket.keepalive.enable", "true"},
      {"enable.sparse.connections", "false"},  {"reconnect.backoff.ms", "50"},
      {"reconnect.backoff.max.ms", "1000"},    {"topic.metadata.refresh.fast.interval.ms", "50"},
      {"allow.auto.create.topics", "false"},   {"message.max.bytes", std::to_string(kMaxRecordBytes)},
  };
  settings["socket.timeout.ms"] = std::to_string(broker_timeout().count());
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
class LoginFailure {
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

LoginFailure& last_login_failure() {
  static LoginFailure login_failure;
  return login_failure;
}

/// Failures reach the user through the calls that they affect, so the library's own account is for debugging.
void log_from_library(const rd_kafka_t* client, int /*level*/, const char* facility, const char* text) {
  base::log_debug("{} {}: {}", rd_kafka_name(client), facility, text);
  const std::string_view said = text;
  if (std::string_view(facility) != "FAIL" || (!said.contains("SSL") && !said.contains("SASL"))) return;
  // It starts with the name of a thread.
  last_login_failure().note(said.starts_with("[thrd:") ? base::trim(said.substr(said.find("]: ") + 2)) : said);
}

/// Before 2.6.1 the library sends its nonce twice. Waltide's brokers take that, and Kafka's newer ones answer as they
/// do to a wrong password.
bool may_be_scram_bug(std::string_view login_failure) {
  constexpr int kFixedIn = 0x02060100;
  return rd_kafka_version() < kFixedIn && login_failure.contains("invalid credentials with SASL mechanism SCRAM");
}

ConsumerRecord::Bytes bytes_of(const void* data, size_t size) {
  return data == nullptr ? ConsumerRecord::Bytes() : std::string_view(static_cast<const char*>(data), size);
}

void list_headers(const rd_kafka_message_t& message, std::vector<broker::RecordHeader>& listed) {
  listed.clear();
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  while (rd_kafka_header_get_all(headers, listed.size(), &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    listed.push_back({name, bytes_of(value, size)});
  }
}

}  // namespace

base::Result<Owned<rd_kafka_t>> make_handle(rd_kafka_type_t type, const Endpoint& endpoint, const Settings& settings,
                                            const std::function<void(rd_kafka_conf_t*)>& prepare) {
  std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  Settings all = settings;
  all.merge(shared_settings(type, endpoint));
  if (const char* contexts = std::getenv("WALTIDE_KAFKA_DEBUG")) all["debug"] = contexts;
  char reason[512];
  for (const auto& [name, value] : all) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason, sizeof reason) != RD_KAFKA_CONF_OK) {
      return base::fail("bad Kafka client setting {}: {}", name, reason);
    }
  }
  // These come last, since some settings have two names.
  WT_ASSIGN(const Settings own, user_settings(endpoint.settings));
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

void signal_when_ready(rd_kafka_queue_t* queue, ReadySignal* signal) {
  void (*raise)(rd_kafka_t*, void*) = [](rd_kafka_t* /*handle*/, void* target) {
    static_cast<ReadySignal*>(target)->raise();
  };
  rd_kafka_queue_cb_event_enable(queue, signal == nullptr ? nullptr : raise, signal);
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
      if (const std::string login_failure = last_login_failure().recent(); !login_failure.empty()) {
        if (may_be_scram_bug(login_failure)) {
          return base::transient("cannot {}: {}", action, login_failure)
              .fix(
                  "check the user and the password. If they are right, the cause is a bug in librdkafka {}, whose "
                  "SCRAM logins newer Kafka brokers refuse: install librdkafka 2.6.1 or later, or use "
                  "sasl.mechanisms: PLAIN over TLS",
                  rd_kafka_version_str());
        }
        return base::transient("cannot {}: {}", action, login_failure)
            .fix(
                "check --user, --password-file and --tls-ca, or security.protocol and the ssl and sasl settings under "
                "`kafka:` or in {}",
                kSettingsFileVariable);
      }
      return no_answer(action);
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      return base::transient("cannot {}: the record's time is too far from the broker's clock", action)
          .fix("correct the clocks of this host and the brokers, and restart Waltide if its clock went back");
    default:
      return base::Failure({is_permanent(static_cast<broker::ErrorCode>(code)) ? base::ErrorKind::kPermanent
                                                                               : base::ErrorKind::kTransient,
                            fmt::format("cannot {}: {}", action, rd_kafka_err2str(code))});
  }
}

bool is_out_of_range(const rd_kafka_message_t& message) {
  return message.rkt != nullptr &&
         (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || message.err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE);
}

base::Failure read_failure(const rd_kafka_message_t& message) {
  if (message.rkt == nullptr) return failure(message.err, "read from the brokers");
  const TopicPartition partition = partition_of(message);
  if (is_out_of_range(message)) return offset_out_of_range(partition);
  return failure(message.err, fmt::format("read partition {} of topic {}", partition.partition, partition.topic));
}

TopicPartition partition_of(const rd_kafka_message_t& message) {
  return {rd_kafka_topic_name(message.rkt), message.partition};
}

std::shared_ptr<const RecordBatch> copy_records(std::span<const Owned<rd_kafka_message_t>> messages) {
  const auto batch = std::make_shared<RecordBatch>();
  // First the views are of librdkafka's memory, and `labels` collects the topics' names and the headers.
  std::string& labels = batch->buffers.emplace_back();
  std::vector<std::pair<size_t, size_t>> label_sizes;
  std::vector<broker::RecordHeader> headers;
  size_t total_bytes = 0;
  batch->records.reserve(messages.size());
  for (const Owned<rd_kafka_message_t>& message : messages) {
    batch->records.push_back({message->partition, message->offset, rd_kafka_message_timestamp(message.get(), nullptr),
                              bytes_of(message->key, message->key_len), bytes_of(message->payload, message->len)});
    total_bytes += message->key_len + message->len;
    const std::string_view topic = rd_kafka_topic_name(message->rkt);
    const size_t headers_at = labels.append(topic).size();
    list_headers(*message, headers);
    broker::append_headers(labels, headers);
    label_sizes.emplace_back(topic.size(), labels.size() - headers_at);
  }
  std::string& contents = batch->buffers.emplace_back();
  contents.reserve(total_bytes);
  const auto keep = [&](ConsumerRecord::Bytes& bytes) {
    if (bytes) bytes = std::string_view(contents.append(*bytes)).substr(contents.size() - bytes->size());
  };
  base::ByteReader in(labels);
  for (size_t at = 0; at < messages.size(); ++at) {
    ConsumerRecord& record = batch->records[at];
    keep(record.key);
    keep(record.value);
    record.topic = in.take(label_sizes[at].first);
    record.encoded_headers = in.take(label_sizes[at].second);
  }
  return batch;
}

PartitionList make_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [place, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition)->offset = offset;
  }
  return list;
}

Commits commits_in(const rd_kafka_topic_partition_list_t& list) {
  Commits found;
  for (const auto& entry : entries(list)) {
    if (entry.offset < 0) continue;
    found[{entry.topic, entry.partition}] = {entry.offset,
                                             std::string(bytes_of(entry.metadata, entry.metadata_size).value_or(""))};
  }
  return found;
}

}  // namespace stream::rdkafka
