// The pipeline's run_scenario(): one seed's settings, workload and faults.
#include "tests/sim/scenario.h"

#include "base/files/temp_dir.h"
#include "sinks/database/apply/database_sink.h"
#include "sinks/hook/consume/hook_sink.h"
#include "sinks/sqlite/sqlite_target.h"
#include "sinks/webhook/webhook.h"
#include "stream/control_records.h"
#include "tests/sim/pipeline/auditor.h"
#include "tests/sim/pipeline/model_source.h"

namespace sim::pipeline {
namespace {

/// How many processes there are for the source, for the replica and for the hook.
constexpr int kProcesses = 2;
constexpr base::Seconds kFaultyTime{25};
constexpr base::Seconds kSettlingTimeout{180};
constexpr Micros kCheckInterval{50'000};

class PipelineScenario {
 public:
  explicit PipelineScenario(World& world)
      : world_(world),
        folder_(base::TempDir::create("waltide-sim").value()),
        database_(world),
        log_(world),
        endpoint_(world),
        replica_(open_replica({}).value()),
        auditor_(world, database_, log_, endpoint_, *replica_),
        source_{.pipeline = "store",
                .name = "shop",
                .partitions = static_cast<int32_t>(world.between(1, 3)),
                // The limit on the rate also makes the chunks small.
                .copy = {static_cast<int32_t>(world.between(1, 3)), static_cast<uint64_t>(world.between(15, 100))}} {}

  void run() {
    constexpr std::array kFaultChances = {0.0003, 0.001, 0.003};
    world_.set_fault_chance(kFaultChances.at(world_.between(0, kFaultChances.size() - 1)));
    for (int index = 0; index < kProcesses; ++index) start_processes(index);
    world_.spawn(nullptr, [this] {
      for (; !is_over_; world_.sleep(kCheckInterval)) auditor_.check_replica();
    });

    work_under_faults();
    world_.set_fault_chance(0);
    settle();
    if (is_well()) database_.begin_update_of_all_accounts();
    settle();
    if (log_has_tables()) auditor_.check_log();
    auditor_.check_hook();

    is_over_ = true;
    for (const std::shared_ptr<Process>& process : processes_) process->stop.request_stop();
  }

 private:
  using MakeWorker = std::function<std::unique_ptr<base::Worker>(const stream::Client&)>;

  [[nodiscard]] bool is_well() const { return world_.outcome().violation.empty(); }
  [[nodiscard]] bool log_has_tables() const { return log_.topics().contains("shop.public.tags"); }

  [[nodiscard]] base::Result<std::unique_ptr<sinks::database::Target>> open_replica(const std::stop_token& stop) const {
    return sinks::sqlite::open_target(folder_.path() / "replica.db", stop, true);
  }

  void start_processes(int index) {
    keep_running(fmt::format("source {}", index), [this, index, &files = store_files_.emplace_back(world_)](
                                                      const stream::Client& client) {
      return make_model_source(
          world_, database_, files, client,
          {.spec = source_, .slot = "slot", .store_folder = folder_.path() / fmt::format("node{}/rows", index)});
    });
    keep_running(fmt::format("replica {}", index), [this](const stream::Client& client) {
      return sinks::database::make_sink(client, {"store", "replica", {{"shop"}}}, {},
                                        std::bind_front(&PipelineScenario::open_replica, this));
    });
    keep_running(fmt::format("hook {}", index), [this](const stream::Client& client) {
      const sinks::HookOptions options{.target = sinks::webhook::WebhookTarget{"http://endpoint.test/"},
                                       .start_earliest = true,
                                       .concurrency = 8,
                                       .max_backoff = base::Seconds(1)};
      return sinks::make_hook_sink(client, {"store", "hook", {{"shop"}}}, options, 0,
                                   [this](const sinks::HookOptions& /*options*/) { return endpoint_.connect(); });
    });
  }

  /// Starts a process with this worker, and another a while after each that crashes or stops.
  void keep_running(const std::string& name, const MakeWorker& make_worker) {
    if (is_over_) return;
    const auto process = processes_.emplace_back(std::make_shared<Process>(Process{name}));
    world_.spawn(process, [this, name, make_worker, process] {
      {
        const std::unique_ptr<base::Worker> worker = make_worker(log_.connect());
        const base::Task task(name, [&](const base::Task::Context& context) { return worker->step(context); });
        world_.block(base::Instant::max(), [&] { return process->stop.stop_requested(); });
      }
      std::erase(processes_, process);
      world_.after(world_.between(Micros(0), base::Seconds(world_.chance(0.5) ? 9 : 1)),
                   [this, name, make_worker] { keep_running(name, make_worker); });
    });
  }

  void work_under_faults() {
    const stream::Client operators = log_.connect();
    for (const base::Instant end = world_.now() + kFaultyTime; world_.now() < end && is_well();) {
      world_.sleep(world_.between(Micros(0), world_.chance(0.03) ? Micros(2'000'000) : Micros(100'000)));
      database_.begin_random_transaction();
      if (world_.chance(0.004) && !processes_.empty()) {
        Process& process = *processes_[world_.between(0, std::ssize(processes_) - 1)];
        world_.trace(process.name + " is stopped");
        world_.count("clean stops");
        process.stop.request_stop();
      }
      if (world_.chance(0.005)) {
        const schemas::TableName table{"public", kTableNames.at(world_.between(0, 1))};
        world_.trace("an operator asks for a resync of " + table.text());
        world_.count("resyncs");
        std::ignore = stream::request_resync(operators, "shop", {&table, 1}, "an operator asked");
      }
    }
  }

  /// Waits until the faults are over, and the log, the replica and the hook have every change.
  void settle() {
    const auto is_at_work = [](const auto& process) { return !process->away_since && !process->stop.stop_requested(); };
    std::string laggard;
    int calm_rounds = 0;
    // It must stay so for longer than a dead member stays in its group.
    for (const base::Instant deadline = world_.now() + kSettlingTimeout; is_well() && calm_rounds < 2;) {
      if (world_.now() > deadline) return world_.violate("after the faults ended, this never caught up: " + laggard);
      world_.sleep(stream::GroupOptions::kSessionTimeout / 2 + base::Seconds(1));
      const bool is_calm = !database_.has_open_transactions() && std::ranges::all_of(processes_, is_at_work);
      laggard = is_calm ? auditor_.find_laggard() : "a process";
      calm_rounds = laggard.empty() ? calm_rounds + 1 : 0;
    }
  }

  World& world_;
  const base::TempDir folder_;
  ModelDatabase database_;
  MemoryLog log_;
  ModelEndpoint endpoint_;
  const std::unique_ptr<sinks::database::Target> replica_;  ///< The auditor's connection.
  Auditor auditor_;
  const connectors::SourceSpec source_;
  std::deque<MemoryStoreFiles> store_files_;
  std::vector<std::shared_ptr<Process>> processes_;
  bool is_over_ = false;
};

}  // namespace
}  // namespace sim::pipeline

sim::Outcome sim::run_scenario(uint64_t seed, bool traces, Tally& tally) {
  pipeline::World world(seed, traces, tally);
  pipeline::PipelineScenario scenario(world);
  world.spawn(nullptr, [&] { scenario.run(); });
  world.run();
  return world.outcome();
}
