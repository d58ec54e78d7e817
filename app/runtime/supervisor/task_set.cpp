#include "app/runtime/supervisor/task_set.h"

#include <algorithm>

#include "app/runtime/supervisor/task_status.h"
#include "app/runtime/supervisor/worker_factory.h"
#include "base/logging/log.h"
#include "base/logging/recent_errors.h"

namespace app {
namespace {

using base::Json;

constexpr base::Millis kSampleInterval{1000};
constexpr size_t kSamples = 6;
/// Far longer than a member that has died stays in its group.
constexpr base::Seconds kLongStandby{20};

}  // namespace

int32_t TaskSet::instances() const {
  return static_cast<int32_t>(std::ssize(threads_) - std::ranges::count_if(threads_, &TaskThread::is_stopping));
}

bool TaskSet::trim(int32_t kept) {
  for (TaskThread& thread : threads_) {
    if (kept-- <= 0) thread.stop();
  }
  return 0 < threads_.remove_if([&](const TaskThread& thread) {
    if (!thread.has_ended()) return false;
    const base::WorkerStatus last = thread.status();
    earlier_events_ += last.events;
    earlier_errors_ = base::merge_recent_errors(earlier_errors_, last.details[base::kRecentErrors]);
    return true;
  });
}

bool TaskSet::steer(const ComponentSpec& member, int32_t instances, int64_t notes_end, const stream::Client& client) {
  const std::string& name = member.part.spec.name;
  const int32_t wanted = member.is_paused ? 0 : instances;
  const bool is_outdated = digest_ != member.digest;
  if (is_outdated && this->instances() > 0 && wanted > 0) {
    base::log_info("{} {}: restarting with its new settings", part_.kind(), name);
  }
  if (is_placed_ && instances == 0) base::log_info("{} {}: leaving this node", part_.kind(), name);
  if (instances > 0 && is_paused_ != member.is_paused)
    base::log_info("{}: {}", name, is_paused_ ? "resumed" : "paused");
  is_paused_ = member.is_paused;
  is_placed_ = instances > 0;

  bool changed = trim(is_outdated ? 0 : wanted);
  // A new instance takes the name of the last, so that one must have left its group.
  if (this->instances() == std::ssize(threads_)) {
    if (is_outdated && gauge_) gauge_->stop();
    digest_ = member.digest;
    part_ = member.part;
    obeyed_ = notes_end;
    for (; std::ssize(threads_) < wanted; changed = true) {
      threads_.emplace_back(name, make_instance(client, member, static_cast<int32_t>(threads_.size())));
    }
  }
  sample(member);
  return changed;
}

bool TaskSet::wind_down() {
  is_placed_ = false;
  trim(0);
  if (gauge_) gauge_->stop();
  return threads_.empty() && (!gauge_ || gauge_->has_ended());
}

void TaskSet::sample(const ComponentSpec& member) {
  if (!counts_.empty() && base::now() - counts_.back().first < kSampleInterval) return;
  counts_.emplace_back(base::now(), events());
  if (counts_.size() > kSamples) counts_.pop_front();

  const base::WorkerStatus first = threads_.empty() ? base::WorkerStatus() : threads_.front().status();
  standby_since_ = first.standby ? std::optional(standby_since_.value_or(base::now())) : std::nullopt;

  if (gauge_ && gauge_->has_ended()) gauge_.reset();
  const bool needs_gauge = member.source && is_placed_ && (threads_.empty() || first.error || first.standby);
  if (needs_gauge && !gauge_) gauge_ = std::make_unique<TaskThread>(part_.spec.name, make_slot_gauge(*member.source));
  if (!needs_gauge && gauge_) gauge_->stop();
}

uint64_t TaskSet::events() const {
  uint64_t total = earlier_events_;
  for (const TaskThread& thread : threads_) total += thread.status().events;
  return total;
}

Json TaskSet::entry() const {
  uint64_t total = earlier_events_;
  Json errors = earlier_errors_;
  std::vector<Json> entries;
  for (const TaskThread& thread : threads_) {
    const base::WorkerStatus status = thread.status();
    total += status.events;
    errors = base::merge_recent_errors(errors, status.details[base::kRecentErrors]);
    if (!thread.is_stopping()) entries.push_back(entry_of(status, part_.is_source()));
  }
  if (entries.empty()) entries.push_back(entry_of({}, part_.is_source()));
  Json entry = worst_of(entries);
  if (gauge_ && !gauge_->is_stopping()) {
    const Json gauged = gauge_->status().details;
    if (gauged.has("wal_held_bytes")) entry.set("wal_held_bytes", gauged["wal_held_bytes"]);
  }
  const double seconds =
      counts_.empty() ? 0 : std::chrono::duration<double>(base::now() - counts_.front().first).count();
  entry.set("events", total);
  entry.set("rate", seconds > 0 ? static_cast<double>(total - counts_.front().second) / std::max(seconds, 1.0) : 0);
  entry.set(base::kRecentErrors, std::move(errors));
  entry.set("placed", is_placed_);
  entry.set("instances", threads_.size());
  entry.set("obeyed", obeyed_);
  entry.set("has_waited_long",
            entry["standby"].boolean() && standby_since_ && base::now() - *standby_since_ > kLongStandby);
  return entry;
}

}  // namespace app
