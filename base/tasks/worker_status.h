#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/logging/recent_errors.h"
#include "base/result.h"
#include "base/text/json.h"

namespace base {

/// In rising order of need for attention, so the worst of several states is their maximum.
/// A source is preparing while a table has yet to be read, and none of its rows are being copied.
enum class WorkerState { kStreaming, kCopying, kPreparing, kStarting, kRetrying, kFailed };

std::string_view state_name(WorkerState state);
std::optional<WorkerState> parse_state(std::string_view name);

struct TableStatus {
  std::string name;
  WorkerState state = WorkerState::kStarting;
  std::optional<Error> error;
  uint64_t rows_copied = 0;
  std::optional<uint64_t> rows_expected;  ///< The database's estimate, while the table is being copied.
  std::optional<std::string> topic;       ///< Of a source's table, once it has one.
};

/// The part of a status that only one kind of worker has. Each kind derives a struct of its own.
class StatusDetails {
 public:
  virtual ~StatusDetails() = default;

  /// Adds its members to the worker's entry in /v1/status, and in its node's report.
  virtual void add_to_json(Json& entry) const = 0;

  /// The sum of these details and those of another instance. Null if this kind has nothing to sum.
  [[nodiscard]] virtual std::shared_ptr<const StatusDetails> plus(const StatusDetails& /*other*/) const {
    return nullptr;
  }
};

struct WorkerStatus {
  WorkerState state = WorkerState::kStarting;
  std::optional<Error> error;
  bool standby = false;  ///< Another process does the work, and this one waits to take over.
  uint64_t events = 0;   ///< Written or delivered since this process started.
  std::vector<TableStatus> tables;
  RecentErrors recent_errors;
  std::shared_ptr<const StatusDetails> details;  ///< May be null. Copies of the status share it.
  /// Where its time goes now. A transient one passes by itself, and the others are for someone to look at.
  std::vector<Error> delays;

  /// Null unless it has details of that type.
  template <typename Details>
  [[nodiscard]] const Details* details_as() const {
    return dynamic_cast<const Details*>(details.get());
  }

  /// Calls `change` on a copy of its details, or on default ones, and keeps the result.
  template <typename Details>
  void update_details(const auto& change) {
    const auto* present = details_as<Details>();
    auto changed = present == nullptr ? std::make_shared<Details>() : std::make_shared<Details>(*present);
    change(*changed);
    details = std::move(changed);
  }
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
  void set_delays(std::vector<Error> delays);

  /// Calls `change` on the worker's details, which start out as a default `Details`.
  template <typename Details>
  void update_details(const auto& change) {
    const std::scoped_lock lock(mutex_);
    status_.update_details<Details>(change);
  }

  [[nodiscard]] WorkerStatus snapshot() const;
  [[nodiscard]] const std::string& label() const { return label_; }

 private:
  const std::string label_;
  mutable std::mutex mutex_;
  WorkerStatus status_;
};

}  // namespace base
