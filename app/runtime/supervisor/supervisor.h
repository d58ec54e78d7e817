#pragma once

#include "app/runtime/scheduler/planner.h"
#include "app/runtime/supervisor/task_set.h"

namespace app {

/// Runs this process's share of the sources and sinks: those of its own pipeline files, and those of the cluster's
/// pipelines that are assigned to it. A thread follows the control topic and the assignment, and starts and stops
/// workers to match. Thread-safe.
class Supervisor {
 public:
  struct Options {
    stream::Client client;
    ConfigureSource configure;
    /// Nothing for a process that only uses a cluster. It then knows of no pipelines but its own.
    std::optional<int32_t> node;
    bool is_worker = true;
    bool is_alone = true;
    std::function<Nodes()> fenced;
  };

  /// What is known at one moment.
  struct Snapshot {
    std::shared_ptr<const ComponentSpecs> specs;
    std::map<std::string, TaskReport> tasks;  ///< Those of this process, by id.
    WorkerRegistry::View registry;
    /// Whether `specs` has all of the cluster's pipelines.
    bool is_complete = false;
    bool is_worker = false;
    int64_t applied_offset = 0;  ///< How much of the control topic this process has acted on.
  };

  explicit Supervisor(Options options);
  /// Stops all workers, and waits for them.
  ~Supervisor();

  /// The pipelines of this process, of which it will run all components or those in `only`. They are `starting` until
  /// start(). An applied pipeline takes the place of one with its name.
  void set_files(const std::vector<Revision>& revisions, const std::vector<std::string>& only);
  base::Result<> start();
  /// set_files() for a supervisor that has started. Only the components that differ are restarted. False if a worker
  /// with the old settings is still stopping after a long wait.
  base::Result<bool> reload(const Revision& revision, const std::vector<std::string>& only);

  [[nodiscard]] Snapshot snapshot();
  /// Each component that has run here, with its number of events.
  [[nodiscard]] std::vector<std::pair<Component, uint64_t>> records() const;
  /// Makes it check the cluster for changes now.
  void wake();

  [[nodiscard]] const stream::Client& client() const { return options_.client; }
  [[nodiscard]] const Options& options() const { return options_; }

 private:
  struct ControlState;

  base::Result<> open_control_topic();
  void run(const std::stop_token& stop);
  /// Brings the components up to date with the files, the records and the other nodes' reports.
  void refresh_specs(const WorkerRegistry::View& view);
  /// Expands the variables again for each pipeline that has a failing component, since a secret in a file may have
  /// changed.
  void reread_variables();
  void take_files();  ///< Under the lock.
  void configure(Source& source) const;
  void reconcile(const WorkerRegistry::View& view);
  int32_t instances_here(const ComponentSpec& spec, const WorkerRegistry::Assignment& assignment) const;
  /// For a component that does not run here.
  bool is_standby_here(const ComponentSpec& spec, const WorkerRegistry::View& view) const;
  NodeReport report() const;
  std::optional<WorkerRegistry::Assignment> compute_assignment(const WorkerRegistry::View& view,
                                                               const FailureDetector::Liveness& liveness) const;

  const Options options_;
  std::unique_ptr<ControlState> control_state_;  ///< For start(), and then for the thread.

  mutable std::mutex mutex_;
  std::condition_variable refreshed_;
  std::vector<Revision> revisions_;  ///< With `only_`, what `files_` was built from.
  std::vector<std::string> only_;
  ComponentSpecs files_;
  bool files_changed_ = false;
  std::shared_ptr<const ComponentSpecs> specs_ = std::make_shared<ComponentSpecs>();
  std::optional<int64_t> revision_;  ///< As in Assignment. Empty until the cluster's pipelines are read.
  base::Instant revised_at_;
  int64_t reconciled_to_ = 0;
  bool stopping_ = false;
  std::map<std::string, TaskSet> task_sets_;
  std::unique_ptr<WorkerRegistry> registry_;
  std::jthread thread_;
};

/// Durably stores the start offsets of these sinks, so that none misses what a source writes from now on.
base::Result<> commit_start_offsets(const stream::Client& client, const Outline& components,
                                    const std::vector<Source>& sources);

/// The key of the record that says whether a source or sink is paused.
std::string pause_key(const Component& component);

}  // namespace app
