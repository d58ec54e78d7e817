#pragma once

#include "stream/rdkafka/admin.h"
#include "stream/rdkafka/producer.h"
#include "stream/rdkafka/reader.h"

namespace sinks::hook {

/// Appends to a topic of one partition that a hook keeps for itself. It connects when first used. For one thread.
class Journal {
 public:
  Journal(stream::Cluster cluster, std::string topic) : cluster_(std::move(cluster)), topic_(std::move(topic)) {}

  /// Creates the topic if it is missing. A `retention` below zero is for ever.
  static base::Result<> create(const stream::Admin& admin, const std::string& topic, base::Millis retention);

  /// Visits all that the topic holds.
  static base::Result<> scan(const stream::Admin& admin, const stream::Reader& reader, const std::string& topic,
                             const std::function<base::Result<>(const stream::Message&)>& visit);

  base::Result<> append(std::string_view key, std::string_view value);
  /// Waits until all that was appended is durable.
  base::Result<> flush();

  [[nodiscard]] const std::string& topic() const { return topic_; }

 private:
  stream::Cluster cluster_;
  std::string topic_;
  std::unique_ptr<size_t> unacknowledged_ = std::make_unique<size_t>();
  std::unique_ptr<stream::Producer> producer_;
};

}  // namespace sinks::hook
