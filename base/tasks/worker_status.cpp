#include "base/tasks/worker_status.h"

#include <algorithm>
#include <array>

#include "base/logging/log.h"

namespace base {
namespace {

constexpr std::array<std::string_view, 6> kStateNames = {"streaming", "copying",  "preparing",
                                                         "starting",  "retrying", "failed"};

}  // namespace

std::string_view state_name(WorkerState state) { return kStateNames.at(static_cast<size_t>(state)); }

std::optional<WorkerState> parse_state(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) return std::nullopt;
  return static_cast<WorkerState>(found - kStateNames.begin());
}

void StatusBoard::set_state(WorkerState state, bool standby) {
  const std::scoped_lock lock(mutex_);
  if (state != status_.state || standby != status_.standby) {
    log_info("{}: {}", label_, standby ? "standing by" : state_name(state));
  }
  status_.state = state;
  status_.standby = standby;
  status_.error.reset();
}

void StatusBoard::set_error(const Error& error) {
  const std::scoped_lock lock(mutex_);
  const bool passing = error.kind == ErrorKind::kTransient;
  if (!status_.error || status_.error->message != error.message) {
    passing ? log_warn("{}: {}", label_, error.text()) : log_error("{}: {}", label_, error.text());
    status_.recent_errors = merge_recent_errors(status_.recent_errors, {{unix_ms(), error.message, error.fix}});
  }
  status_.state = passing ? WorkerState::kRetrying : WorkerState::kFailed;
  status_.error = error;
}

void StatusBoard::add_events(uint64_t count) {
  const std::scoped_lock lock(mutex_);
  status_.events += count;
}

void StatusBoard::set_tables(std::vector<TableStatus> tables) {
  const std::scoped_lock lock(mutex_);
  status_.tables = std::move(tables);
}

void StatusBoard::set_delays(std::vector<Error> delays) {
  const std::scoped_lock lock(mutex_);
  status_.delays = std::move(delays);
}

WorkerStatus StatusBoard::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

}  // namespace base
