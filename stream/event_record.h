#pragma once

#include <utility>
#include <vector>

#include "schemas/event.h"
#include "stream/client/client.h"

namespace stream {

/// What the headers of a record in a table's topic say.
base::Result<schemas::Stamp> stamp_of(const Message& message);

/// The id of an outbox's event, a logical message or a transaction boundary. Nothing for any other record.
std::optional<std::string_view> routed_id(const Message& message);

/// The id of the transaction of an event at that position. No event has it. A copied row is a transaction by itself.
std::string transaction_id(std::string_view source, const schemas::Position& position, int64_t commit_ms);

/// An event's `source.ts_ms`, found without parsing the rows before it.
std::optional<int64_t> commit_time(std::string_view event);
/// The same for a change's record, in either encoding.
std::optional<int64_t> commit_time(const Message& event);

/// Collects when a run of events was committed, looking into only one event of each transaction.
class CommitTimes {
 public:
  /// Copied rows do not count.
  void add(const schemas::Position& position, const Message& event);
  /// Times in Unix milliseconds, each with its number of events.
  std::vector<std::pair<int64_t, uint64_t>> take() { return std::exchange(times_, {}); }

 private:
  schemas::Lsn last_;
  std::vector<std::pair<int64_t, uint64_t>> times_;
};

}  // namespace stream
