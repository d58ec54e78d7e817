#include "app/runtime/supervisor/task_set.h"

#include <algorithm>

#include "app/runtime/supervisor/worker_factory.h"
#include "base/logging/log.h"
#include "base/logging/recent_errors.h"
#include "connectors/source_status.h"

namespace app {
namespace {

using connectors::SourceStatus;

constexpr base::Millis kSampleInterval{1000};
constexpr size_t kSamples = 6;
/// Far longer than a member that has died stays in its group.
constexpr base::Seconds kLongStandby{20};

bool has_captured(const base::WorkerStatus& status) {
  const auto* source = status.details_as<SourceStatus>();
  return source != nullptr && source->has_captured;
}

/// Gives the status of a source that is not capturing the tables and copy figures that it had when it last was.
void keep_last_known(const base::WorkerStatus& last, base::WorkerStatus& status) {
  status.tables = last.tables;
  status.details = last.details;
  status.update_details<SourceStatus>([](SourceStatus& source) {
    source.clear_rates();
    source.wal_held_bytes.reset();
  });
}

}  // namespace

int32_t TaskSet::instances() const {
  return static_cast<int32_t>(std::ssize(tasks_) - std::ranges::count_if(tasks_, &WorkerTask::is_stopping));
}

bool TaskSet::trim(int32_t kept) {
  for (WorkerTask& task : tasks_) {
    if (kept-- <= 0) task.stop();
  }
  return 0 < tasks_.remove_if([&](const WorkerTask& task) {
    if (!task.has_ended()) return false;
    const base::WorkerStatus last = task.status();
    earlier_events_ += last.events;
    if (has_captured(last)) last_capture_ = last;
    earlier_errors_ = base::merge_recent_errors(earlier_errors_, last.recent_errors);
    return true;
  });
}

bool TaskSet::reconcile(const ComponentSpec& spec, int32_t instances, int64_t applied_offset,
                        const stream::Client& client) {
  const std::string& name = spec.component.spec.name;
  const int32_t wanted = spec.is_paused ? 0 : instances;
  const bool is_outdated = digest_ != spec.digest;
  if (is_outdated && this->instances() > 0 && wanted > 0) {
    base::log_info("{} {}: restarting with its new settings", component_.kind(), name);
  }
  if (is_placed_ && instances == 0) base::log_info("{} {}: leaving this node", component_.kind(), name);
  if (instances > 0 && is_paused_ != spec.is_paused) base::log_info("{}: {}", name, is_paused_ ? "resumed" : "paused");
  if (is_paused_ != spec.is_paused && gauge_) gauge_->stop();
  is_paused_ = spec.is_paused;
  is_placed_ = instances > 0;

  bool changed = trim(is_outdated ? 0 : wanted);
  // A new instance reuses its predecessor's member name, so the predecessor must have left the group first.
  if (this->instances() == std::ssize(tasks_) && !(standby_ && (wanted > 0 || is_outdated))) {
    if (is_outdated && gauge_) gauge_->stop();
    digest_ = spec.digest;
    component_ = spec.component;
    applied_offset_ = applied_offset;
    for (; std::ssize(tasks_) < wanted; changed = true) {
      tasks_.emplace_back(name, make_instance(client, spec, static_cast<int32_t>(tasks_.size())));
    }
  }
  if (!is_placed_) last_capture_.reset();
  sample(spec, client);
  return changed;
}

void TaskSet::set_standby(const ComponentSpec& spec, bool is_wanted, const stream::Client& client) {
  const bool is_due = is_wanted && digest_ == spec.digest;
  if (standby_ && !is_due) standby_->stop();
  if (standby_ && standby_->has_ended()) standby_.reset();
  if (!standby_ && is_due && tasks_.empty())
    standby_ = std::make_unique<WorkerTask>(component_.spec.name, make_standby(client, *spec.source));
}

bool TaskSet::is_handing_over() const {
  return (standby_ && standby_->is_stopping()) || instances() != std::ssize(tasks_);
}

bool TaskSet::stop_all() {
  is_placed_ = false;
  trim(0);
  if (gauge_) gauge_->stop();
  if (standby_) standby_->stop();
  return tasks_.empty() && (!gauge_ || gauge_->has_ended()) && (!standby_ || standby_->has_ended());
}

void TaskSet::sample(const ComponentSpec& spec, const stream::Client& client) {
  if (!counts_.empty() && base::now() - counts_.back().first < kSampleInterval) return;
  counts_.emplace_back(base::now(), events());
  if (counts_.size() > kSamples) counts_.pop_front();

  const base::WorkerStatus first = tasks_.empty() ? base::WorkerStatus() : tasks_.front().status();
  standby_since_ = first.standby ? std::optional(standby_since_.value_or(base::now())) : std::nullopt;

  if (gauge_ && gauge_->has_ended()) gauge_.reset();
  const bool needs_gauge = spec.source && is_placed_ && (tasks_.empty() || first.error || first.standby);
  if (needs_gauge && !gauge_)
    gauge_ = std::make_unique<WorkerTask>(component_.spec.name, make_slot_gauge(client, *spec.source, is_paused_));
  if (!needs_gauge && gauge_) gauge_->stop();
}

uint64_t TaskSet::events() const {
  uint64_t total = earlier_events_;
  for (const WorkerTask& task : tasks_) total += task.status().events;
  return total;
}

TaskReport TaskSet::report() const {
  uint64_t total = earlier_events_;
  base::RecentErrors errors = earlier_errors_;
  std::vector<base::WorkerStatus> running;
  for (const WorkerTask& task : tasks_) {
    base::WorkerStatus status = task.status();
    total += status.events;
    errors = base::merge_recent_errors(errors, status.recent_errors);
    if (!task.is_stopping()) running.push_back(std::move(status));
  }
  TaskReport report{.status = running.empty() ? base::WorkerStatus() : worst_of(running),
                    .is_placed = is_placed_,
                    .instances = static_cast<int32_t>(tasks_.size()),
                    .applied_offset = applied_offset_};
  report.has_current_store = standby_ && standby_->status().state == base::WorkerState::kStreaming;
  report.status.events = total;
  report.status.recent_errors = std::move(errors);
  const bool is_halted = is_paused_ || report.status.error;
  if (last_capture_ && is_halted && !has_captured(report.status)) keep_last_known(*last_capture_, report.status);
  if (component_.is_source()) drop_stale_source_stats(report.status);
  const base::WorkerStatus gauge = gauge_ && !gauge_->is_stopping() ? gauge_->status() : base::WorkerStatus();
  if (const auto* measured = gauge.details_as<SourceStatus>()) {
    report.status.update_details<SourceStatus>([&](SourceStatus& source) {
      source.wal_held_bytes = measured->wal_held_bytes;
      source.is_slot_lost = measured->is_slot_lost;
    });
    if (report.status.tables.empty()) report.status.tables = gauge.tables;
  }
  if (!counts_.empty()) {
    const double seconds = std::chrono::duration<double>(base::now() - counts_.front().first).count();
    report.rate = static_cast<double>(total - counts_.front().second) / std::max(seconds, 1.0);
  }
  report.has_waited_long = report.status.standby && standby_since_ && base::now() - *standby_since_ > kLongStandby;
  return report;
}

}  // namespace app
