#pragma once

#include <list>

#include "base/postgres/connection.h"
#include "base/tasks/async.h"

namespace sinks::postgres {

/// Builds indexes in the background, each over a connection of its own. Destruction cancels them. For one thread.
class IndexBuilder {
 public:
  struct Job {
    std::string place;  ///< With `item`, its row of waltide.extras.
    std::string item;
    bool blocks_writes = false;
    std::string create;
    std::string drop;  ///< Removes what an earlier attempt has left, or this one if it fails.
    /// If not empty, it is run when `create` finds duplicates, and `create` is then tried again.
    std::string remove_duplicates;
  };
  struct Outcome {
    bool has_connected = false;
    base::Result<> result;
    std::string sqlstate;  ///< Of a failure. Empty if an index may be left.
  };

  explicit IndexBuilder(std::string url) : url_(std::move(url)) {}
  ~IndexBuilder();

  /// Those that block writes and those that do not have a limit each, since the latter can wait for long.
  [[nodiscard]] bool has_room(bool blocks_writes) const;
  void start(Job job);
  /// Whether it has a job for the table that take_finished() has not given yet.
  [[nodiscard]] bool is_building(const std::string& place) const;
  [[nodiscard]] bool is_building(const std::string& place, const std::string& item) const;
  [[nodiscard]] bool is_idle() const { return running_.empty(); }
  [[nodiscard]] bool has_finished() const;
  std::vector<std::pair<Job, Outcome>> take_finished();
  /// The table's jobs may leave their indexes behind, valid or not.
  void cancel(const std::string& place);
  /// Ends a job on the server, whichever builder has started it. The open transaction of `connection` must have changed
  /// the job's row, which keeps it from starting again.
  static base::Result<> end_job(base::pg::Connection& connection, const std::string& place, const std::string& item);

 private:
  struct Running {
    Job job;
    std::stop_source stop;
    base::Async<Outcome> outcome;
  };

  const std::string url_;
  std::list<Running> running_;
};

}  // namespace sinks::postgres
