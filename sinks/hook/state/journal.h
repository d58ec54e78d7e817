#pragma once

#include "stream/client/client.h"

namespace sinks::hook {

/// Appends to a topic of one partition that a hook keeps for itself. For one thread.
class Journal {
 public:
  Journal(stream::Client client, std::string topic) : client_(std::move(client)), topic_(std::move(topic)) {}

  /// Creates the topic if it is missing. A `retention` below zero is for ever.
  static base::Result<> create(const stream::Client& client, const std::string& topic, base::Millis retention);

  /// Visits all that the topic holds from that offset on.
  static base::Result<> scan(const stream::Client& client, const std::string& topic,
                             const std::function<base::Result<>(const stream::Message&)>& visit, int64_t from = 0);

  /// It writes when flush() is called, or much has gathered.
  base::Result<> append(std::string_view key, std::string_view value);
  /// Waits until all that was appended is durable.
  base::Result<> flush();

  [[nodiscard]] const stream::Client& client() const { return client_; }
  [[nodiscard]] const std::string& topic() const { return topic_; }

 private:
  stream::Client client_;
  std::string topic_;
  std::vector<std::pair<std::string, std::string>> pending_;
  size_t pending_bytes_ = 0;
};

}  // namespace sinks::hook
