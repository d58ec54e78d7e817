#pragma once

#include "tests/bench/support/measure.h"
#include "tests/support/database.h"
#include "tests/support/waltide.h"

namespace bench {

/// A source and a replica, each on a server of its own, and a pipeline with every default.
class Pipeline {
 public:
  Pipeline();

  /// Runs until the source has copied every table.
  void await_streaming();
  /// Runs until the replica has all that the source has now.
  void catch_up();
  /// The seconds, CPU seconds and peak megabytes of a new process that catches up.
  std::vector<double> time_run();
  /// Throws unless the replica equals the source.
  void check();
  [[nodiscard]] double cpu() const { return cpu_seconds(std::array{node.pid()}); }

  std::unique_ptr<base::ScratchPostgres> source_server = start_server();
  std::unique_ptr<base::ScratchPostgres> target_server = start_server();
  support::Database source{source_server->url()};
  support::Database target{target_server->url()};
  std::string target_url = target.url();  ///< For the sink.
  support::Waltide node;
};

}  // namespace bench
