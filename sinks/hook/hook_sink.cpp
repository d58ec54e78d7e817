#include "sinks/hook/hook_sink.h"

#include "sinks/hook/session.h"
#include "sinks/hook/start.h"

namespace sinks {
namespace hook {
namespace {

class HookSink final : public base::Worker {
 public:
  HookSink(base::kafka::Cluster cluster, SinkSpec spec, HookOptions options)
      : cluster_(std::move(cluster)),
        spec_(std::move(spec)),
        options_(std::move(options)),
        board_("sink " + spec_.name) {}

  void run(std::stop_token stop) override {
    base::supervise(stop, board_, [&] { return attempt(stop); });
  }

  [[nodiscard]] base::WorkerStatus status() const override { return board_.snapshot(); }

 private:
  base::Result<> attempt(const std::stop_token& stop) {
    WT_TRY(validate(options_));
    WT_ASSIGN(const auto target, make_target(options_));
    WT_ASSIGN(const auto admin, base::kafka::Admin::connect(cluster_));
    WT_ASSIGN(const auto catalog, Catalog::open(cluster_, admin, spec_));
    WT_TRY(commit_start(cluster_, admin, *catalog, spec_, options_.start_earliest, stop));
    std::optional<DeadLetters> dead_letters;
    if (options_.dead_letter_after) {
      WT_ASSIGN(dead_letters, DeadLetters::open(cluster_, admin, spec_, target->secrets()));
    }
    WT_ASSIGN(auto http, base::HttpClient::create(options_.concurrency, options_.timeout));
    WT_ASSIGN(auto group, base::kafka::Group::connect(cluster_, spec_.group(), base::kafka::kEagerRebalancing));
    Session session({options_, *target, *catalog, board_, uncommitted_}, std::move(group), std::move(http),
                    std::move(dead_letters), stop);
    return session.run();
  }

  const base::kafka::Cluster cluster_;
  const SinkSpec spec_;
  const HookOptions options_;
  base::StatusBoard board_;
  UncommittedProgress uncommitted_;
};

}  // namespace
}  // namespace hook

std::unique_ptr<base::Worker> make_hook_sink(base::kafka::Cluster cluster, SinkSpec spec, HookOptions options) {
  return std::make_unique<hook::HookSink>(std::move(cluster), std::move(spec), std::move(options));
}

base::Result<> establish_start(const base::kafka::Cluster& cluster, const SinkSpec& spec, bool start_earliest) {
  WT_ASSIGN(const auto admin, base::kafka::Admin::connect(cluster));
  WT_ASSIGN(const auto catalog, hook::Catalog::open(cluster, admin, spec));
  return hook::commit_start(cluster, admin, *catalog, spec, start_earliest, {});
}

}  // namespace sinks
