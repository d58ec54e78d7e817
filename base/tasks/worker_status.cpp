#include "base/tasks/worker_status.h"

#include <array>

#include "base/logging/log.h"
#include "base/logging/recent_errors.h"

namespace base {

std::string_view state_name(WorkerState state) {
  constexpr std::array kNames = {"streaming", "copying", "starting", "retrying", "failed"};
  return kNames.at(static_cast<size_t>(state));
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
    const Json newest = Json::array({Json::object(
        {{"time_ms", unix_ms()}, {"message", error.message}, {"fix", error.fix.empty() ? Json() : Json(error.fix)}})});
    status_.details.set(kRecentErrors, merge_recent_errors(status_.details[kRecentErrors], newest));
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

void StatusBoard::set_detail(std::string name, Json value) {
  const std::scoped_lock lock(mutex_);
  status_.details.set(std::move(name), std::move(value));
}

WorkerStatus StatusBoard::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

}  // namespace base
