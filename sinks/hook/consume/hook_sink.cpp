#include "sinks/hook/consume/hook_sink.h"

#include <thread>

#include "base/logging/log.h"
#include "sinks/hook/consume/session.h"
#include "sinks/hook/render/validation.h"

namespace sinks {
namespace hook {
namespace {

using base::Result;

constexpr base::Millis kGapWaitStep{250};

stream::Settings group_settings(const SinkSpec& spec) {
  stream::Settings settings = stream::kEagerRebalancing;
  if (spec.topics.empty()) return settings;
  // An application may abort its transactions, and add partitions. A transaction's marker is no record, so only the
  // end of a partition shows that it has been passed.
  settings.insert({{"isolation.level", "read_committed"},
                   {"enable.partition.eof", "true"},
                   {"topic.metadata.refresh.interval.ms", "5000"}});
  return settings;
}

/// One member of the sink's group.
class HookWorker {
 public:
  /// `spec` and `options` must outlive the worker.
  HookWorker(stream::Cluster cluster, const SinkSpec& spec, const HookOptions& options)
      : cluster_(std::move(cluster)), spec_(spec), options_(options), board_("sink " + spec.name) {
    board_.set_detail("next_attempt", {});
    board_.set_detail("gaps", base::Json::array());
  }

  void run(const std::stop_token& stop) {
    base::supervise(stop, board_, [&] { return attempt(stop); });
  }

  /// An open gap, or a table that is not there, is an error in every state.
  [[nodiscard]] base::WorkerStatus status() const {
    const std::scoped_lock lock(mutex_);
    base::WorkerStatus status = board_.snapshot();
    if (!status.error && !gap_) status.error = missing_;
    if (!gap_ || (status.error && status.error->message == gap_->message)) return status;
    if (!status.error) {
      status.error = gap_;
    } else {
      status.error->fix += (status.error->fix.empty() ? "" : ". Also, ") + gap_->text();
    }
    return status;
  }

 private:
  Result<> attempt(const std::stop_token& stop) {
    if (!target_) {
      WT_TRY(validate(options_));
      WT_ASSIGN(target_, make_target(options_));
      delivery_queue_.emplace(policy_of(options_, *target_), std::random_device()());
    }
    WT_ASSIGN(const auto admin, stream::Admin::connect(cluster_));
    if (options_.dead_letter_after) WT_TRY(create_dead_letter_topics(admin, spec_));
    WT_ASSIGN(const auto catalog,
              Catalog::open(cluster_, admin, spec_, options_.dead_letter_after ? retry_topic(spec_) : ""));
    // Only once, or two workers with different settings would keep undoing each other's.
    if (!started_) WT_TRY(Bookmarks::mark_start(*catalog, options_.start_earliest, true));
    started_ = true;
    if (review_gaps(*catalog)) return await_acceptance(*catalog, stop);

    std::optional<Cooldown> cooldown;
    if (options_.cooldown.value_or(base::Millis()) > base::Millis()) {
      WT_ASSIGN(cooldown, Cooldown::open(cluster_, admin, catalog->reader(), spec_, *options_.cooldown,
                                         !options_.filter.becomes || options_.filter.resolves));
    }
    WT_ASSIGN(auto http, base::HttpClient::create(options_.concurrency, options_.timeout, options_.tls));
    WT_ASSIGN(auto group, stream::Group::connect(cluster_, spec_.group(), group_settings(spec_)));
    Session session(
        {options_, *target_, *catalog, board_, *delivery_queue_, uncommitted_, [&] { return review_gaps(*catalog); }},
        std::move(group), std::move(http), std::move(cooldown), stop);
    return session.run();
  }

  bool review_gaps(Catalog& catalog) {
    const std::vector<Gap> gaps = open_gaps(catalog.control(), spec_, &options_.filter);
    base::Json list = base::Json::array();
    for (const Gap& gap : gaps) list.push(gap.json());
    const std::scoped_lock lock(mutex_);
    board_.set_detail("gaps", std::move(list));
    const bool was_missing = std::exchange(missing_, missing_table(catalog.control(), spec_)).has_value();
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

  Result<> await_acceptance(Catalog& catalog, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      WT_ASSIGN(const bool arrived, catalog.control().refresh(kGapWaitStep));
      if (arrived && !review_gaps(catalog)) break;
    }
    return {};
  }

  const stream::Cluster cluster_;
  const SinkSpec& spec_;
  const HookOptions& options_;
  base::StatusBoard board_;
  std::unique_ptr<Target> target_;
  std::optional<DeliveryQueue> delivery_queue_;
  UncommittedProgress uncommitted_;
  bool started_ = false;
  mutable std::mutex mutex_;
  std::optional<base::Error> gap_;
  std::optional<base::Error> missing_;
};

class HookSink final : public base::Worker {
 public:
  HookSink(const stream::Cluster& cluster, SinkSpec spec, HookOptions options)
      : spec_(std::move(spec)), options_(std::move(options)) {
    workers_.emplace_back(cluster, spec_, options_);
    for (int index = 1; index < options_.workers; ++index) {
      stream::Cluster own = cluster;
      if (!own.instance.empty()) own.instance += fmt::format(".{}", index);
      workers_.emplace_back(std::move(own), spec_, options_);
    }
  }

  void run(std::stop_token stop) override {
    std::vector<std::jthread> threads;
    for (size_t index = 1; index < workers_.size(); ++index) {
      threads.emplace_back([this, index, &stop] { workers_[index].run(stop); });
    }
    workers_[0].run(stop);
  }

  /// That of the worker that is worst off, with the events of all.
  [[nodiscard]] base::WorkerStatus status() const override {
    base::WorkerStatus worst{.state = base::WorkerState::kStreaming};
    uint64_t events = 0;
    for (const HookWorker& worker : workers_) {
      base::WorkerStatus status = worker.status();
      events += status.events;
      if (std::pair(status.error.has_value(), status.state) >= std::pair(worst.error.has_value(), worst.state)) {
        worst = std::move(status);
      }
    }
    worst.events = events;
    return worst;
  }

 private:
  const SinkSpec spec_;
  const HookOptions options_;
  std::deque<HookWorker> workers_;
};

}  // namespace
}  // namespace hook

std::unique_ptr<base::Worker> make_hook_sink(const stream::Cluster& cluster, SinkSpec spec, HookOptions options) {
  return std::make_unique<hook::HookSink>(cluster, std::move(spec), std::move(options));
}

base::Result<> establish_start(const stream::Cluster& cluster, const SinkSpec& spec, bool start_earliest,
                               const FindPresent& present) {
  WT_ASSIGN(const auto admin, stream::Admin::connect(cluster));
  WT_ASSIGN(const auto catalog, hook::Catalog::open(cluster, admin, spec));
  // The sink's workers may run elsewhere with a wider `from` than this process knows of.
  return hook::Bookmarks::mark_start(*catalog, start_earliest, false, present);
}

}  // namespace sinks
