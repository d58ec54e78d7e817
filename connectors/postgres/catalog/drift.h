#pragma once

/// Finds, from two fingerprints of a table, the changes that leave no trace in the stream. No I/O.

#include <set>

#include "connectors/postgres/catalog/fingerprint.h"

namespace connectors::postgres {

/// What must be done to make the log match a table again, from least to most.
enum class Repair {
  kNone,
  kReshape,  ///< Move to the new schema version. Readers can work out from that what became of the rows.
  kCompare,  ///< Compare the rows with the row store, which has them as readers do, and copy those that differ.
  kRefill,   ///< Copy the rows over those that readers have. None went away, but values may be missing.
  kReplace,  ///< Have readers drop all rows, and copy.
};

/// The rows that came or went with partitions.
struct PartitionChanges {
  std::vector<schemas::PartitionBounds> removed;
  std::set<std::string> removed_oids;
  std::set<std::string> attached_oids;
  /// Those of `removed` that another partition may hold rows of by now.
  std::vector<schemas::PartitionBounds> covered;

  [[nodiscard]] bool needs_rows() const { return !attached_oids.empty() || !covered.empty(); }
  [[nodiscard]] bool empty() const { return removed.empty() && !needs_rows(); }
  bool operator==(const PartitionChanges&) const = default;
};

/// How the log and the row store have diverged from a table. Columns are given by their numbers.
struct Drift {
  Repair repair = Repair::kNone;
  std::string reason;
  bool stale_rows = false;  ///< No stored row can be trusted.
  std::set<int32_t> stale_columns;
  bool missed_changes = false;  ///< Rows may have changed while the stream left the table out.
  bool newly_hidden = false;    ///< The row store may hold values that a rule now hides.
  /// A rewrite that widened an integer has most likely left these as they were, but USING could have changed them.
  std::set<int32_t> presumed_columns;
  PartitionChanges partitions;

  /// Keeps the greater repair, and its reason.
  void need(Repair needed, std::string why);
};

/// Where it cannot tell, it asks for the greater repair. With `kept_rows`, it is known that only VACUUM FULL or CLUSTER
/// has given the table a new file.
Drift compare(const Fingerprint& from, const Fingerprint& to, bool kept_rows = false);

/// Adds `news` to the changes that are `pending`, and works out what is covered in the table as it is `now`. False if
/// the whole table has to be copied instead.
bool merge_partition_changes(PartitionChanges& pending, const PartitionChanges& news, const Fingerprint& now);

/// Brings a TableSchema's `renamed_columns` from one fingerprint of its table to the next.
std::map<std::string, std::string> follow_renames(const std::map<std::string, std::string>& renamed,
                                                  const Fingerprint& from, const Fingerprint& to);

}  // namespace connectors::postgres
