#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

/// Decides which nodes run which sources and sinks.
namespace app {

using Nodes = std::set<int32_t>;

struct Job {
  enum class Kind {
    kSource,       ///< A move pauses it, so only other sources make it move.
    kManyPerNode,  ///< Each worker is an instance, and a node can have several.
    kOnePerNode,   ///< A node has one instance at most, and the instances share the workers.
    kLocalFile,    ///< Its target is a file on the node, so it stays while that node lives.
  };

  std::string id;
  Kind kind = Kind::kSource;
  int32_t workers = 1;
  Nodes unfit;      ///< Those that cannot run it.
  Nodes preferred;  ///< Those that have its row store, and would start soonest.
};

/// How many instances of a job each node runs, by the job's id.
using Placement = std::map<std::string, std::map<int32_t, int32_t>>;

/// Spreads the jobs evenly over the nodes that are `present`, and moves as little as it can of what is `current`. Nodes
/// that are `doubtful` keep what they have and get no more.
Placement place(const std::vector<Job>& jobs, const Nodes& present, const Nodes& doubtful, const Placement& current);

}  // namespace app
