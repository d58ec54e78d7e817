#include "app/runtime/scheduler/placement.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace app {
namespace {

using Kind = Job::Kind;

class Planner {
 public:
  explicit Planner(const Nodes& present) : present_(present) {}

  void keep(const Job& job, const std::map<int32_t, int32_t>& held, const Nodes& doubtful) {
    for (const auto& [node, count] : held) {
      if (job.unfit.contains(node) || (!present_.contains(node) && !doubtful.contains(node))) continue;
      add(job, node, std::min(count, most_on_a_node(job)));
    }
    while (total(job) > job.workers) {
      const auto crowding = [&](const auto& entry) { return std::pair(entry.second, load_[entry.first]); };
      add(job, std::ranges::max_element(placed_[job.id], {}, crowding)->first, -1);
    }
  }

  void fill(const Job& job) {
    while (total(job) < job.workers) {
      const std::optional<int32_t> node = emptiest(job);
      if (!node || count(job, *node) >= most_on_a_node(job)) return;
      add(job, *node, 1);
    }
  }

  /// Moves one instance, if that makes things more even.
  bool improve(const Job& job) {
    const std::optional<int32_t> to = emptiest(job);
    if (!to || job.kind == Kind::kLocalFile) return false;
    std::optional<int32_t> from;
    for (const auto& [node, held] : placed_[job.id]) {
      const int32_t lead = held - count(job, *to);
      const bool gains = job.kind == Kind::kSource ? sources_[node] - sources_[*to] > 1
                                                   : lead > 1 || (lead == 1 && load_[node] - load_[*to] > 1);
      if (gains && (!from || load_[node] > load_[*from])) from = node;
    }
    if (!from) return false;
    add(job, *from, -1);
    add(job, *to, 1);
    return true;
  }

  Placement take() && { return std::move(placed_); }

 private:
  static int32_t most_on_a_node(const Job& job) { return job.kind == Kind::kManyPerNode ? job.workers : 1; }

  int32_t count(const Job& job, int32_t node) {
    const auto found = placed_[job.id].find(node);
    return found == placed_[job.id].end() ? 0 : found->second;
  }

  int32_t total(const Job& job) {
    int32_t sum = 0;
    for (const auto& [node, held] : placed_[job.id]) sum += held;
    return sum;
  }

  void add(const Job& job, int32_t node, int32_t instances) {
    placed_[job.id][node] += instances;
    if (placed_[job.id][node] == 0) placed_[job.id].erase(node);
    load_[node] += instances;
    if (job.kind == Kind::kSource) sources_[node] += instances;
  }

  std::optional<int32_t> emptiest(const Job& job) {
    const auto rank = [&](int32_t node) {
      const int32_t rivals = job.kind == Kind::kSource ? sources_[node] : count(job, node);
      return std::tuple<bool, int32_t, int32_t>(!job.preferred.contains(node), rivals, load_[node]);
    };
    std::optional<int32_t> best;
    for (const int32_t node : present_) {
      if (!job.unfit.contains(node) && (!best || rank(node) < rank(*best))) best = node;
    }
    return best;
  }

  const Nodes& present_;
  Placement placed_;
  std::map<int32_t, int32_t> load_;
  std::map<int32_t, int32_t> sources_;
};

}  // namespace

Placement place(const std::vector<Job>& jobs, const Nodes& present, const Nodes& doubtful, const Placement& current) {
  Planner planner(present);
  for (const Job& job : jobs) {
    const auto held = current.find(job.id);
    if (held != current.end()) planner.keep(job, held->second, doubtful);
  }
  for (const bool sources : {true, false}) {
    for (const Job& job : jobs) {
      if ((job.kind == Kind::kSource) == sources) planner.fill(job);
    }
  }
  // The goals, by priority, are to balance the sources, each job's instances, and the total load. Each move improves
  // one goal without harming a higher one, so the loop ends.
  for (bool moved = doubtful.empty(); moved;) {
    moved = false;
    for (const Job& job : jobs) moved |= planner.improve(job);
  }
  return std::move(planner).take();
}

}  // namespace app
