#pragma once

#include "connectors/log_writer.h"
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/chunk.h"
#include "connectors/postgres/table_progress.h"

namespace connectors::postgres {

/// A table that the source has selected, now or earlier.
struct Table {
  schemas::TableName name;
  TableLog* log = nullptr;  ///< Null until it can be captured.
  TableProgress progress;
  /// Encodes the shape that the stream has reached. Null until it has reached one.
  std::unique_ptr<schemas::EventEncoder> encoder;
  bool changed = false;  ///< Since the last mark, in its progress or shape.
  /// Rises with each repair, which voids any chunk that was read before it.
  uint64_t repairs = 0;

  /// From the last survey. Nothing if the table is gone or no longer selected.
  std::optional<TableFacts> facts;
  int32_t surveyed_version = 0;

  /// While the table is being copied: the transactions that have changed it since the last snapshot, and the chunk that
  /// waits for the stream.
  std::optional<std::vector<Xid>> streamed;
  Chunk* chunk = nullptr;

  [[nodiscard]] const schemas::TableSchema* schema() const { return encoder ? &encoder->schema() : nullptr; }
  [[nodiscard]] bool capturable() const { return facts && facts->published && !facts->problem; }
  [[nodiscard]] bool needs_copy() const { return progress.copy && capturable(); }
};

/// Keeps the source's tables, their topics and schemas, and the publication in step with the catalog.
class TableSet {
 public:
  /// All arguments must outlive it. `managed` says that the publication is ours to change.
  TableSet(const Options& options, base::pg::Connection& control, LogWriter& writer, std::string database, bool managed)
      : options_(options), control_(control), writer_(writer), database_(std::move(database)), managed_(managed) {}

  /// Takes up the tables in the recovered marks.
  base::Result<> restore();

  /// Looks at the catalog, unless it is as it was, and starts the repairs that its changes call for.
  base::Result<> survey();
  /// Makes the next survey look again in any case.
  void distrust_survey() { digest_.clear(); }

  /// The table that the stream's rows of `relation` belong to, moved to the shape that they have. Null if it is not
  /// selected.
  base::Result<Table*> bind(const Relation& relation);

  /// Takes note that the stream has rows of the table in this partition, which may have come and gone between surveys.
  base::Result<> check_partition(Table& table, Oid partition);

  /// Moves the table to a shape, at this point of the stream.
  base::Result<> reshape(Table& table, schemas::TableSchema schema);

  void repair(Table& table, Repair needed, std::string_view reason);

  /// Hands what has changed to the log writer, for the next mark.
  void note_changes();

  [[nodiscard]] bool any_changed() const { return any_changed_; }
  void mark_changed(Table& table) { any_changed_ = table.changed = true; }
  [[nodiscard]] std::map<schemas::TableName, Table>& all() { return tables_; }
  [[nodiscard]] std::vector<base::TableStatus> status() const;
  [[nodiscard]] const std::string& database() const { return database_; }

 private:
  base::Result<std::vector<TableFacts>> read_catalog();
  base::Result<> follow(Table& table);
  void set_shape(Table& table, const schemas::TableSchema& logged);
  base::Result<> open_logs(const std::vector<schemas::TableName>& names);

  const Options& options_;
  base::pg::Connection& control_;
  LogWriter& writer_;
  const std::string database_;
  const bool managed_;
  std::map<schemas::TableName, Table> tables_;
  std::string digest_;
  bool first_start_ = false;
  bool any_changed_ = false;
};

}  // namespace connectors::postgres
