#pragma once

#include "rules/rule.h"
#include "sinks/sink.h"
#include "stream/marks.h"

namespace sinks::database {

/// What to do about a table that has rows which this sink did not write.
enum class Existing { kRefuse, kReplace, kMerge };

enum class SchemaChanges { kFollow, kAdditive, kStop };

/// Gives the selected tables another name in the target.
struct Rename {
  Selection tables;    ///< With an empty source for any.
  std::string schema;  ///< Empty to leave it.
  std::string table;   ///< A * stands for the table's own name.
};

struct RowFilter {
  Selection tables;  ///< With an empty source for any.
  rules::Rule rule;
  bool may_match_nothing = false;  ///< `allow_unmatched` lists it.
};

/// Whether the selection of a rename or a filter includes the table.
bool covers(const Selection& selection, std::string_view source, const schemas::TableName& table);

/// What `schema: full` needs to know of the sink's one source.
struct FullSchema {
  std::string source_url;
  std::string publication;
};

struct Options {
  std::string url;  ///< The value of the kind's key, which may also be the path of a file.
  Existing existing = Existing::kRefuse;
  SchemaChanges schema_changes = SchemaChanges::kFollow;
  /// How many shards the partitions are divided among. With one, each step holds whole source transactions.
  int32_t shards = 1;
  std::vector<Rename> renames;
  std::vector<RowFilter> filters;
  std::string deleted_column;  ///< If set, a deleted row stays, with the time in this column.
  std::string source_column;   ///< If set, each row has its source's name here, as part of its key.
  std::optional<schemas::TableName> history;
  std::optional<FullSchema> full_schema;  ///< If set, the target gets all that pg_dump gives.
  /// For a sink that has no pipeline file: JSON that is kept in the target, where other commands can read it.
  std::string command_settings;

  [[nodiscard]] schemas::TableName renamed(std::string_view source, const schemas::TableName& table) const;
  /// The same, and an entry goes on covering a table that the source renames.
  [[nodiscard]] schemas::TableName place_of(std::string_view source, const schemas::TableSchema& table) const;
  /// The first that covers the table, or null.
  [[nodiscard]] const rules::Rule* filter_for_name(std::string_view source, const schemas::TableName& table) const;
  /// A table's rows must pass the filter of each of its names, so that no rename lets more of them through.
  [[nodiscard]] base::Result<std::optional<rules::Rule>> filter_for(std::string_view source,
                                                                    const schemas::TableSchema& table) const;
  [[nodiscard]] bool is_filtered(std::string_view source, const schemas::TableSchema& table) const;
};

/// Whether a label of the column's enum has another name in `to`. `origin` is the column's place in `from`.
bool renames_labels(const schemas::TableSchema& from, size_t origin, const schemas::TableSchema& to, size_t column);

/// Whether the same rows pass the filter in both shapes.
bool filters_alike(const rules::Rule& filter, const schemas::TableSchema& from, const schemas::TableSchema& to);

/// The error for an entry of `where` that matches no table. A misspelt one would let all rows through.
base::Failure unmatched_filter(const RowFilter& filter);

/// Who writes to a target: one sink, for one of its sources.
struct Writer {
  SinkSpec spec;
  Options options;
  std::string source;
  stream::Origin origin;

  [[nodiscard]] std::string sink() const { return spec.full_name(); }
  [[nodiscard]] std::string label() const { return fmt::format("sink {} from {}", sink(), source); }
};

}  // namespace sinks::database
