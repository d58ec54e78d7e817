#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/text/json.h"

namespace base {

/// In rising order of need for attention, so the worst of several states is their maximum.
enum class WorkerState { kStreaming, kCopying, kStarting, kRetrying, kFailed };

std::string_view state_name(WorkerState state);

struct TableStatus {
  std::string name;
  WorkerState state = WorkerState::kStarting;
  std::optional<Error> error;
  uint64_t rows_copied = 0;
  std::optional<uint64_t> rows_expected;  ///< The database's estimate, while the table is being copied.
};

struct WorkerStatus {
  WorkerState state = WorkerState::kStarting;
  std::optional<Error> error;
  bool standby = false;  ///< Another process does the work, and this one waits to take over.
  uint64_t events = 0;   ///< Written or delivered since this process started.
  std::vector<TableStatus> tables;
  /// What only this kind of worker has to say: an object whose members join its entry in /v1/status.
  Json details = Json::object();
};

/// A worker's status, shared between threads. It logs each error once, however often it recurs, and each recovery.
class StatusBoard {
 public:
  /// `label` starts each log line, as in "sink payment".
  explicit StatusBoard(std::string label) : label_(std::move(label)) {}

  /// Enters a healthy state, and clears the error.
  void set_state(WorkerState state, bool standby = false);
  /// Enters `retrying` for a transient error and `failed` for any other.
  void set_error(const Error& error);
  void add_events(uint64_t count);
  void set_tables(std::vector<TableStatus> tables);
  void set_detail(std::string name, Json value);

  [[nodiscard]] WorkerStatus snapshot() const;
  [[nodiscard]] const std::string& label() const { return label_; }

 private:
  const std::string label_;
  mutable std::mutex mutex_;
  WorkerStatus status_;
};

}  // namespace base
