#pragma once

#include <map>

#include "base/text/json.h"
#include "stream/client/client.h"

namespace stream {

/// The newest JSON object under one key of the control topic.
struct ControlRecord {
  int64_t offset = 0;  ///< Its offset in the topic, so a reader can remember which records it has acted on.
  base::Json body;
};
using ControlRecords = std::map<std::string, ControlRecord, std::less<>>;

/// Follows the control topic, through which operators, sources and sinks send each other control records. It keeps the
/// newest JSON object under each key. A key is words joined by slashes, starting with the kind of record. For one
/// thread.
class ControlLog {
 public:
  /// Creates the topic if it is missing, and reads all that it holds. `on_ready` tells that refresh() has work.
  static base::Result<ControlLog> open(const Client& client, OnReady on_ready = {});
  /// The same, but it creates nothing. If the topic is missing, the log stays empty.
  static base::Result<ControlLog> open_existing(const Client& client);

  /// Reads the records that have arrived, waiting up to `timeout` for the first. True if there were any.
  base::Result<bool> refresh(base::Millis timeout = {});
  /// Reads up to the topic's current end.
  base::Result<> catch_up();

  /// Null if there is none.
  [[nodiscard]] const ControlRecord* find(std::string_view key) const;
  [[nodiscard]] ControlRecords with_prefix(std::string_view prefix) const;
  /// The offset after the last record that was read.
  [[nodiscard]] int64_t end() const { return end_; }

 private:
  ControlLog(Client client, std::unique_ptr<Reader> reader) : client_(std::move(client)), reader_(std::move(reader)) {}
  base::Result<bool> take(base::Millis timeout);

  Client client_;
  std::unique_ptr<Reader> reader_;  ///< Null if there is no topic.
  int64_t end_ = 0;
  ControlRecords records_;
};

/// Writes control records, each a key and a JSON object, and waits until they are durable. Returns the offset of the
/// last.
base::Result<int64_t> write_control_records(const Client& client, std::span<const base::Json::Member> entries);

}  // namespace stream
