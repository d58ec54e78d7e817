#pragma once

#include "connectors/log/log_writer.h"
#include "connectors/postgres/catalog/catalog.h"
#include "connectors/postgres/tables/first_rows.h"
#include "connectors/postgres/tables/table_progress.h"
#include "connectors/postgres/tables/unpublished_changes.h"
#include "connectors/row_store/row_store.h"
#include "schemas/formats/waltide/event_encoder.h"

namespace connectors::postgres {

/// A table that the source has selected, now or earlier. It keeps its address through renames.
struct Table {
  schemas::TableName name;  ///< As far as the stream has come. The catalog may have a later one.
  TableLog* log = nullptr;  ///< Null until it can be captured.
  RowStore::TableId store_id = 0;
  std::map<std::string, TableLog*> sides;  ///< The side topics of `log`, by audience.
  stream::TopicOffsets continues;          ///< As in stream::TableMark.
  TableProgress progress;
  FirstRows first_rows;
  std::optional<UnpublishedChanges> unpublished;  ///< For a few seconds, if it was new and had rows.
  /// Encodes the shape that the stream has reached. Null until it has reached one.
  std::unique_ptr<schemas::EventEncoder> encoder;
  bool changed = false;            ///< Since the last mark, in its progress or shape.
  bool is_listed_to_copy = false;  ///< It is in TableSet::to_copy().
  /// Rises with each repair, which invalidates any chunk that was read before it.
  uint64_t repairs = 0;
  uint64_t staged_repairs = 0;  ///< `repairs` as of the last mark that was asked for.
  uint64_t repair_span = 0;     ///< The first of the log writer's spans to have that many.
  /// Rises when stored values become stale, or rows arrive without events. An earlier snapshot is then no source of old
  /// rows.
  uint64_t invalidations = 0;

  /// From the last catalog scan. Nothing if the table is gone or no longer selected.
  std::optional<TableFacts> facts;
  const schemas::TableSchema* catalog_schema = nullptr;  ///< The logged version of `facts->logged`.
  /// A problem that has come up since it was first captured, and that does not stop its changes.
  std::optional<TableProblem> later_problem;
  /// Why the table that has its name is left out, if a rule for another name is the cause.
  std::optional<base::Error> withheld;
  /// Its changes that were committed before this are left out, since some are of a partition that a rule hides.
  schemas::Lsn blocked_until;
  /// A repair has begun for any change before this whose label may have been another.
  schemas::Lsn labels_doubted_until;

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
  /// Whether the row store lacks values, or is unsure of some, until the copy under way has brought them.
  [[nodiscard]] bool lacks_old_rows() const {
    const RowStoreState& state = progress.row_store;
    return stored() && can_copy() &&
           (state.partial || !state.column_floors.empty() || !state.presumption.columns.empty() ||
            !progress.partitions.attached_oids.empty());
  }
  /// The backfill that its copy is for. Null if it is for something else.
  [[nodiscard]] const stream::BackfillRequest* backfill() const {
    return progress.is_running(CopyProgress::Kind::kBackfill) ? &progress.backfills.front() : nullptr;
  }
  /// Where its copy writes.
  [[nodiscard]] TableLog& copy_log() const { return backfill() != nullptr ? *sides.at(backfill()->audience) : *log; }
};

}  // namespace connectors::postgres
