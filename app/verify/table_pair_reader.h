#pragma once

#include "app/verify/database_replica.h"
#include "app/verify/mismatch_evidence.h"
#include "app/verify/row_checksums.h"
#include "app/verify/source_reader.h"
#include "sinks/database/apply/row_mapper.h"

namespace app::verify {

/// Reads one table from the source and the target, in the same text form: the source's rows are converted as the sink
/// would write them, after masks and filter. A row's key is from join_key(), or a hash of the whole row in a keyless
/// table.
class TablePairReader {
 public:
  /// Told how many of the source's rows have been read.
  using OnProgress = std::function<void(int64_t)>;

  /// `pair` must be ready, and must outlive it, as must `replica`.
  static base::Result<std::unique_ptr<TablePairReader>> open(DatabaseReplica& replica, const TablePair& pair);

  /// Adds every row to `source` or `target`, except in key ranges for which both servers compute the same checksum.
  /// Returns the number of rows in the source.
  base::Result<int64_t> checksum_rows(RowChecksums& source, RowChecksums& target, const OnProgress& on_progress);

  /// These return an ObservedRow for each of the keys. read_target() needs an open transaction.
  base::Result<ObservedRows> read_source(std::span<const std::string> keys, bool with_rows);
  base::Result<ObservedRows> read_target(std::span<const std::string> keys, bool with_rows);
  /// Whether read_source() and read_target() look rows up by key. Otherwise they scan the whole table.
  [[nodiscard]] bool looks_up() const { return looks_up_; }

  base::Result<bool> await_commits() { return source_.await_commits(); }

  [[nodiscard]] const sinks::database::Table& table() const { return table_; }
  /// The names of an ObservedRow's cells: the source's columns, and then those that both sides generate.
  [[nodiscard]] std::vector<std::string> names_of(std::span<const size_t> cells) const;
  [[nodiscard]] bool has_generated() const { return compared_.source_columns > table_.source_columns; }
  [[nodiscard]] const sinks::database::RowMapper& mapper() const { return *mapper_; }

 private:
  /// `row` is as the target has it, `event_row` as an event does, and `version` is empty unless it was asked for.
  using Visitor = std::function<base::Result<>(schemas::Row row, schemas::Row event_row, std::string_view version)>;

  TablePairReader(DatabaseReplica& replica, const TablePair& pair, SourceReader source);

  /// The quoted names of the generated columns that are compared.
  [[nodiscard]] std::vector<std::string> generated_columns() const;
  base::Result<> scan_source(const std::string& condition, bool with_versions, const Visitor& visit);
  base::Result<> scan_target(const std::string& condition, const sinks::database::Target::Visitor& visit);
  schemas::Row normalize(schemas::Row row, base::Arena& arena) const;
  base::Result<bool> can_checksum();
  /// The number of rows in the range if both sides have the same, and otherwise nothing.
  base::Result<std::optional<int64_t>> checksum(const std::string& condition);
  void observe(ObservedRows& observations, schemas::Row row, schemas::Row kept_row, std::string_view version) const;

  DatabaseReplica& replica_;
  const TablePair& pair_;
  const sinks::database::Table table_;
  /// `table_`, with the generated columns as if the sink wrote them. Used only for reading.
  const sinks::database::Table compared_;
  const std::vector<size_t> matched_;
  SourceReader source_;
  schemas::TableSchema table_shape_;
  std::optional<sinks::database::RowMapper> mapper_;
  bool looks_up_ = false;
};

}  // namespace app::verify
