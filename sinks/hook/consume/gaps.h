#pragma once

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

  [[nodiscard]] std::string text() const;
  [[nodiscard]] GapStatus status() const;
};

/// The gaps that no operator has accepted. With a `filter`, it omits gaps that lost only operations which the filter
/// ignores.
std::vector<Gap> open_gaps(const stream::ControlLog& control, const SinkSpec& spec, const HookFilter* filter = nullptr);

/// Names them, with the command that accepts them.
base::Error gap_error(std::span<const Gap> gaps, const SinkSpec& spec);

/// The error if `from` names a table that its source does not have now.
std::optional<base::Error> missing_table(const stream::ControlLog& control, const SinkSpec& spec);

/// Durably adds the events to the sink's gaps.
base::Result<> record_undecided(Catalog& catalog, const UndecidedByPartition& undecided);

using ProgressByPartition = std::map<stream::TopicPartition, Progress>;

/// For each partition whose next record retention has deleted: records the gap durably, and then skips to the earliest
/// offset.
base::Result<> skip_gaps(Catalog& catalog, ProgressByPartition& progress_by_partition);

/// Accepts the open gaps, and those that retention has made but no worker has met yet. Gives them all.
base::Result<std::vector<Gap>> accept_gaps(Catalog& catalog, const ProgressByPartition& progress_by_partition);

}  // namespace sinks::hook
