#pragma once

#include "connectors/log/log_writer.h"
#include "connectors/postgres/catalog/catalog.h"
#include "connectors/postgres/tables/table_progress.h"
#include "connectors/row_store/row_store.h"
#include "schemas/formats/waltide/event_encoder.h"

namespace connectors::postgres {

/// A table that the source has selected, now or earlier.
struct Table {
  schemas::TableName name;
  TableLog* log = nullptr;  ///< Null until it can be captured.
  RowStore::TableId store_id = 0;
  TableProgress progress;
  /// Encodes the shape that the stream has reached. Null until it has reached one.
  std::unique_ptr<schemas::EventEncoder> encoder;
  bool changed = false;  ///< Since the last mark, in its progress or shape.
  /// Rises with each repair, which invalidates any chunk that was read before it.
  uint64_t repairs = 0;

  /// From the last catalog scan. Nothing if the table is gone or no longer selected.
  std::optional<TableFacts> facts;
  const schemas::TableSchema* catalog_schema = nullptr;  ///< The logged version of `facts->logged`.
  /// A problem that has come up since it was first captured, and that does not stop its changes.
  std::optional<TableProblem> later_problem;
  /// Why the table that has its name is left out, if a rule for another name is the cause.
  std::optional<base::Error> withheld;
  /// Its changes that were committed before this are left out, since some are of a partition that a rule hides.
  schemas::Lsn blocked_until;

  [[nodiscard]] const schemas::TableSchema* schema() const { return encoder ? &encoder->schema() : nullptr; }
  [[nodiscard]] bool capturable() const { return facts && facts->published && !facts->problem; }
  [[nodiscard]] bool needs_copy() const { return progress.copy && capturable(); }
  /// Whether the copy that it needs can be made now.
  [[nodiscard]] bool can_copy() const {
    if (!needs_copy() || !later_problem) return needs_copy();
    const CopyProgress& copy = *progress.copy;
    return later_problem->kind != TableProblem::Kind::kNoAccess && copy.ranges.empty() && copy.wanted.empty();
  }
  [[nodiscard]] bool is_blocked() const {
    return facts && facts->problem && facts->problem->kind == TableProblem::Kind::kBlocked;
  }
  [[nodiscard]] bool stored() const { return !progress.row_store.store.empty(); }
};

}  // namespace connectors::postgres
