#include "sinks/hook/consume/hook_sink.h"

#include <algorithm>

#include "base/logging/log.h"
#include "sinks/hook/consume/session.h"
#include "sinks/hook/consume/transaction_session.h"
#include "sinks/hook/render/validation.h"
#include "stream/backfills.h"

namespace sinks {
namespace hook {
namespace {

using base::Result;

Result<> ask_sources_for_old_rows(Catalog& catalog, bool needs_them) {
  const SinkSpec& spec = catalog.spec();
  for (const std::string& source : spec.sources()) {
    std::vector<std::string> patterns;
    for (const Selection& selection : spec.from) {
      if (needs_them && selection.source == source) patterns.push_back(selection.tables);
    }
    WT_TRY(stream::ask_for_old_rows(catalog.client(), catalog.control(), source, spec.full_name(), patterns));
  }
  return {};
}

/// One member of the sink's group. An attempt opens the catalog, and then runs a session or waits for a gap to be
/// accepted. After a failure it starts over.
class HookWorker final : public base::Worker {
 public:
  HookWorker(stream::Client client, SinkSpec spec, HookOptions options, int32_t index, OpenHttp open_http)
      : client_(std::move(client)),
        spec_(std::move(spec)),
        options_(std::move(options)),
        index_(index),
        open_http_(std::move(open_http)),
        board_("sink " + spec_.name) {
    board_.update_details<HookStatus>([&](HookStatus& status) {
      status.batch_wait_seconds = options_.batch ? std::chrono::duration<double>(options_.batch->wait).count() : 0;
    });
  }

  std::optional<base::Wait> step(const base::Task::Context& task) override {
    if (task.stop.stop_requested()) {
      end_attempt();
      return std::nullopt;
    }
    if (!catalog_ && base::now() < next_attempt_) return base::Wait{next_attempt_};
    const Result<std::optional<base::Wait>> wait = catalog_ ? go_on() : begin_attempt(task);
    if (wait && *wait) return *wait;
    end_attempt();
    if (!wait && !task.stop.stop_requested()) board_.set_error(wait.error());
    next_attempt_ = base::now() + (wait ? base::Millis() : backoff_.after(wait.error(), attempt_began_));
    return base::Wait{next_attempt_};
  }

  /// An open gap, or a table that is not there, is its error in every state, unless it has another.
  [[nodiscard]] base::WorkerStatus status() const override {
    const std::scoped_lock lock(mutex_);
    base::WorkerStatus status = board_.snapshot();
    if (gap_ && status.error && status.error->message == gap_->message)
      status.update_details<HookStatus>([](HookStatus& details) { details.is_stopped_by_gap = true; });
    // The fix of an earlier one names ids that no longer hold.
    std::erase_if(status.recent_errors,
                  [](const base::RecentError& error) { return error.message.starts_with(kGapErrorStart); });
    if (!status.error) status.error = gap_ ? gap_ : missing_;
    return status;
  }

 private:
  Result<std::optional<base::Wait>> go_on() {
    if (transaction_session_) return transaction_session_->turn();
    return session_ ? session_->turn() : await_acceptance();
  }

  Result<std::optional<base::Wait>> begin_attempt(const base::Task::Context& task) {
    attempt_began_ = base::now();
    if (!target_) {
      WT_TRY(validate(options_));
      if (options_.per_transaction) WT_TRY(check_one_source(spec_));
      WT_ASSIGN(target_, make_target(options_));
      delivery_queue_.emplace(policy_of(options_, *target_), base::now().time_since_epoch().count());
    }
    if (options_.dead_letter_after) WT_TRY(create_dead_letter_topics(client_, spec_));
    // Retries that were queued before `dead_letter` was removed are still due.
    WT_ASSIGN(const bool has_retries, options_.dead_letter_after ? true : client_.has_topic(retry_topic(spec_)));
    WT_ASSIGN(catalog_, Catalog::open(client_, spec_, has_retries ? retry_topic(spec_) : "", task.wake));
    // Only once, or two workers with different settings would keep undoing each other's.
    if (!started_) {
      WT_TRY(Bookmarks::mark_start(*catalog_, summary_of(options_), true));
      WT_TRY(ask_sources_for_old_rows(*catalog_, needs_whole_rows(options_)));
    }
    started_ = true;
    if (review_gaps(*catalog_)) return await_acceptance();
    std::optional<Cooldown> cooldown;
    if (options_.cooldown.value_or(base::Millis()) > base::Millis()) {
      WT_ASSIGN(cooldown, Cooldown::open(client_, spec_, options_));
    }
    WT_ASSIGN(auto http, open_http_(options_));
    Session::Context context{options_,
                             *target_,
                             *catalog_,
                             board_,
                             *delivery_queue_,
                             meter_,
                             uncommitted_,
                             index_ == 0 ? "" : fmt::format(".{}", index_),
                             [this] { return review_gaps(*catalog_); }};
    if (options_.per_transaction) {
      transaction_session_.emplace(std::move(context), std::move(http), task);
    } else {
      session_.emplace(std::move(context), std::move(http), std::move(cooldown), task);
    }
    return go_on();
  }

  void end_attempt() {
    if (session_) session_->close();
    if (transaction_session_) transaction_session_->close();
    session_.reset();
    transaction_session_.reset();
    catalog_.reset();
  }

  bool review_gaps(Catalog& catalog) {
    const std::vector<GapStatus> gaps = open_gap_statuses(catalog.control(), spec_, &options_.filter);
    const std::scoped_lock lock(mutex_);
    const bool was_missing = std::exchange(missing_, missing_table(catalog.control(), spec_)).has_value();
    board_.update_details<HookStatus>([&](HookStatus& status) {
      status.gaps = gaps;
      status.missing_table = missing_;
    });
    if (missing_ && !was_missing) base::log_error("{}: {}", board_.label(), missing_->text());
    const auto before = std::exchange(gap_, gaps.empty() ? std::nullopt : std::optional(gap_error(gaps, spec_)));
    if (!options_.stop_on_gap) {
      if (gap_ && (!before || before->message != gap_->message))
        base::log_error("{}: {}", board_.label(), gap_->text());
      return false;
    }
    if (gap_) board_.set_error(*gap_);
    if (before && !gap_) board_.set_state(base::WorkerState::kStarting);
    return gap_.has_value();
  }

  /// Gives nothing once the gaps have been accepted.
  Result<std::optional<base::Wait>> await_acceptance() {
    WT_ASSIGN(const bool arrived, catalog_->control().refresh());
    if (arrived && !review_gaps(*catalog_)) return std::nullopt;
    return base::Wait();
  }

  const stream::Client client_;
  const SinkSpec spec_;
  const HookOptions options_;
  const int32_t index_;
  const OpenHttp open_http_;
  base::StatusBoard board_;
  std::unique_ptr<Target> target_;
  std::optional<DeliveryQueue> delivery_queue_;
  RequestMeter meter_;
  UncommittedProgress uncommitted_;
  bool started_ = false;
  base::RetryBackoff backoff_;
  base::Instant attempt_began_;
  base::Instant next_attempt_;
  std::unique_ptr<Catalog> catalog_;  ///< Null between attempts.
  std::optional<Session> session_;
  std::optional<TransactionSession> transaction_session_;  ///< In its place, with `per: transaction`.
  mutable std::mutex mutex_;
  std::optional<base::Error> gap_;
  std::optional<base::Error> missing_;
};

}  // namespace
}  // namespace hook

base::Result<std::unique_ptr<base::HttpRequests>> open_http_client(const HookOptions& options) {
  WT_ASSIGN(auto client, base::HttpClient::create(options.concurrency, options.timeout, options.tls));
  return client;
}

std::unique_ptr<base::Worker> make_hook_sink(const stream::Client& client, SinkSpec spec, HookOptions options,
                                             int32_t index, OpenHttp open_http) {
  return std::make_unique<hook::HookWorker>(client, std::move(spec), std::move(options), index, std::move(open_http));
}

base::Result<> establish_start(const stream::Client& client, const SinkSpec& spec, const SinkSummary& summary,
                               const FindCurrentPosition& present) {
  WT_ASSIGN(const auto catalog, hook::Catalog::open(client, spec));
  if (summary.needs_old_rows) WT_TRY(hook::ask_sources_for_old_rows(*catalog, true));
  // The sink's workers may run elsewhere with a wider `from` than this process knows of.
  return hook::Bookmarks::mark_start(*catalog, summary, false, present);
}

}  // namespace sinks
