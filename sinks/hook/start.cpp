#include "sinks/hook/start.h"

#include "base/kafka/group.h"
#include "schemas/topics.h"

namespace sinks::hook {
namespace {

using base::kafka::Commits;
using base::kafka::TopicPartition;

/// Outlasts the membership of a worker that has just stopped.
constexpr base::Seconds kEmptyGroupPatience{10};
constexpr base::Millis kRetryPause{250};

/// Nothing if the group has started on this source already.
base::Result<Commits> starting_point(const base::kafka::Admin& admin, base::kafka::Group& group,
                                     const std::string& source, std::vector<TopicPartition> partitions, bool earliest) {
  base::kafka::Offsets wanted;
  for (const TopicPartition& partition : partitions) {
    wanted[partition] = earliest ? base::kafka::kEarliest : base::kafka::kLatest;
  }
  // The marks topic exists before any table does, so an offset in it can say that the start is settled. A table's
  // offset says so too, which matters where Kafka has expired the offset of a topic that no member reads.
  const TopicPartition sentinel{schemas::marks_topic(source), 0};
  partitions.push_back(sentinel);
  WT_ASSIGN(const Commits existing, group.committed(partitions));
  if (!existing.empty()) return Commits();

  WT_ASSIGN(const base::kafka::Offsets offsets, admin.offsets_at(wanted));
  Commits commits{{sentinel, {}}};
  for (const auto& [partition, offset] : offsets) {
    if (!earliest || offset > 0) commits[partition] = {offset};
  }
  return commits;
}

}  // namespace

base::Result<> commit_start(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                            const Catalog& catalog, const SinkSpec& spec, bool start_earliest,
                            const std::stop_token& stop) {
  WT_ASSIGN(const auto group, base::kafka::Group::connect({cluster.brokers}, spec.group()));
  const base::Instant deadline = base::now() + kEmptyGroupPatience;
  for (;;) {
    Commits commits;
    for (const std::string& source : spec.sources()) {
      WT_ASSIGN(Commits more, starting_point(admin, *group, source, catalog.partitions_of(source), start_earliest));
      commits.merge(more);
    }
    base::Result<> committed = group->commit(commits);
    if (committed) return {};
    base::Error error = std::move(committed).error();
    if (error.kind != base::ErrorKind::kTransient || base::now() > deadline || !base::sleep_for(stop, kRetryPause)) {
      if (error.fix.empty())
        error.fix = "stop the sink's other workers, since only an empty group can take a new source";
      return base::within(std::move(error), "cannot set the starting point of sink {}", spec.name);
    }
  }
}

}  // namespace sinks::hook
