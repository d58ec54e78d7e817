#pragma once

#include <set>

#include "sinks/hook/options.h"
#include "sinks/hook/render/undecided.h"
#include "sinks/hook/state/bookmarks.h"
#include "sinks/hook/status.h"

/// The events that a hook has missed for good, because its source never got them, retention removed them first, or they
/// lacked the values that `becomes` goes by.
namespace sinks::hook {

struct Gap {
  std::vector<std::string> tables;  ///< Or plain topics.
  int64_t from_ms = 0;              ///< Zero if that is not known.
  int64_t to_ms = 0;
  std::string reason;
  std::vector<std::string> keys;  ///< Of the rows, if it is only about some.
  bool has_more_keys = false;
  std::set<int64_t> records;  ///< The offsets of the control records that it is made of.
  /// Of a loss to retention that no worker has met yet: the first offset that is left in each partition.
  stream::Offsets first_kept;

  /// The same on every node. It changes when the gap grows, or another merges into it.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] GapStatus status() const;
};

/// The gaps that no operator has accepted. With a `filter`, it omits gaps that lost only operations which the filter
/// ignores.
std::vector<Gap> open_gaps(const stream::ControlLog& control, const SinkSpec& spec, const HookFilter* filter = nullptr);

/// The same as status shows them. It does no I/O, and needs no worker.
std::vector<GapStatus> open_gap_statuses(const stream::ControlLog& control, const SinkSpec& spec,
                                         const HookFilter* filter);

inline constexpr std::string_view kGapErrorStart = "there is a gap: it has missed ";

/// Names them, with the button and the command that accept them.
base::Error gap_error(std::span<const GapStatus> gaps, const SinkSpec& spec);

/// The error if `from` names a table that its source does not have now.
std::optional<base::Error> missing_table(const stream::ControlLog& control, const SinkSpec& spec);

/// Durably adds the events to the sink's gaps.
base::Result<> record_undecided(Catalog& catalog, const UndecidedByPartition& undecided);

using ProgressByPartition = std::map<stream::TopicPartition, Progress>;

/// For each partition whose next record retention has deleted: records the gap durably, and then skips to the earliest
/// offset. The records below `floors`, which names only partitions among these, count as deleted too.
base::Result<> skip_gaps(Catalog& catalog, ProgressByPartition& progress_by_partition,
                         const stream::Offsets& floors = {});

/// The gaps that retention has made, but that no worker has met yet and no operator has accepted.
base::Result<std::vector<Gap>> unmet_gaps(const stream::Client& client, const stream::ControlLog& control,
                                          const SinkSpec& spec, const SelectedTopics& topics,
                                          const ProgressByPartition& progress_by_partition);

/// Accepts these gaps as they are now. One that grows is open again.
base::Result<> accept_gaps(Catalog& catalog, std::span<const Gap> gaps);

}  // namespace sinks::hook
