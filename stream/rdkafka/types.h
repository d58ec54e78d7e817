#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "schemas/record.h"

struct rd_kafka_s;
struct rd_kafka_topic_s;
struct rd_kafka_queue_s;
struct rd_kafka_message_s;  // NOLINT(readability-identifier-naming): librdkafka's name.

/// The wrapper around librdkafka. It works against any cluster that speaks Kafka's protocol.
namespace stream {

/// librdkafka's or a topic's settings, by name.
using Settings = std::map<std::string, std::string>;

struct Cluster {
  std::string brokers;
  /// If set, group members are static under this name, so a restarted process gets its partitions back at once. Only
  /// one process at a time may use a name.
  std::string instance;
  /// The user's settings for every client, such as those of TLS and SASL. They hold secrets.
  Settings settings;
};

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
};

using Offsets = std::map<TopicPartition, int64_t>;

/// Stand in for an offset where reading starts, and for a time in Admin::offsets_at().
inline constexpr int64_t kLatest = -1;
inline constexpr int64_t kEarliest = -2;

/// The largest record that our clients send or accept. librdkafka goes up to a thousand million bytes.
inline constexpr int64_t kMaxRecordBytes = 900 << 20;

struct Release {
  void operator()(rd_kafka_s* client) const;
  void operator()(rd_kafka_topic_s* topic) const;
  void operator()(rd_kafka_queue_s* queue) const;
  void operator()(rd_kafka_message_s* message) const;
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// A record that was read, or none. Its views last as long as it does, and it must not outlive its client.
class Message {
 public:
  Message() = default;
  explicit Message(rd_kafka_message_s* raw) : raw_(raw) {}

  explicit operator bool() const { return raw_ != nullptr; }

  [[nodiscard]] std::string_view topic() const;
  [[nodiscard]] int32_t partition() const;
  [[nodiscard]] int64_t offset() const;
  [[nodiscard]] int64_t timestamp_ms() const;
  [[nodiscard]] std::string_view key() const;
  [[nodiscard]] std::string_view value() const;
  [[nodiscard]] std::optional<std::string_view> header(const char* name) const;

 private:
  Owned<rd_kafka_message_s> raw_;
};

}  // namespace stream
