#pragma once

#include "connectors/row_store/row_store.h"
#include "schemas/partition_bounds.h"
#include "stream/schema_store.h"

namespace connectors::postgres {

/// Where a table's rows are in a row store, and which of their values are valid. It travels in the marks, so it holds
/// for the store of every node. Columns are given by their numbers.
struct RowStoreState {
  /// The rows that went with a partition.
  struct Removal {
    schemas::PartitionBounds bounds;
    schemas::Position at;

    bool operator==(const Removal&) const = default;
  };

  /// Columns whose stored values are taken to have survived a rewrite, until the comparison of all rows has ended.
  struct Presumption {
    std::set<int32_t> columns;
    int64_t since_ms = 0;
    bool is_tested = false;   ///< A sample has borne it out, with the stream past the rewrite.
    bool is_used = false;     ///< Events may have such values.
    schemas::Position floor;  ///< Rows that were stored from here on are from after the rewrite.

    bool operator==(const Presumption&) const = default;
  };

  std::string store;        ///< The id of the row store that has its rows. Empty if none does.
  bool fill_due = false;    ///< The store lacks rows, and gets them after the copy that is under way.
  schemas::Position floor;  ///< Stored values from before this position are stale.
  std::map<int32_t, schemas::Position> column_floors;
  bool purge = false;    ///< Stale values must also be erased from the files.
  bool partial = false;  ///< The source's store lacks rows until a copy ends.
  int64_t fills = 0;     ///< How often a store has needed rows that the log does not have.
  int64_t purges = 0;    ///< How often `purge` was set.
  std::vector<Removal> removals;
  Presumption presumption;
  /// These keep the rows where they are through renames. Each is empty until one calls for it.
  std::optional<RowStore::TableId> id;
  std::string first_topic;             ///< The topic whose version numbers the older rows have.
  std::vector<std::string> key_names;  ///< The names that the key's columns have in the store's keys.

  [[nodiscard]] RowStore::TableId id_for(std::string_view topic) const { return id ? *id : RowStore::id_of(topic); }
  void require_purge();
  void add_removal(const schemas::PartitionBounds& bounds, schemas::Position at);
  /// `shape` is the table's, and may be null.
  [[nodiscard]] RowStore::Staleness staleness(const schemas::TableSchema* shape) const;

  /// The number that a row of `shape` is stored with, and the reverse. `topic` is the table's.
  [[nodiscard]] int32_t stored_version(const stream::SchemaStore& schemas, const schemas::TableSchema& shape) const;
  base::Result<const schemas::TableSchema*> shape_of(stream::SchemaStore& schemas, const std::string& topic,
                                                     int32_t stored) const;
  /// Appends the store's key for a row of `shape`. `reached` is the shape that the stream had at that point.
  void append_key(std::string& out, const schemas::TableSchema& reached, const schemas::TableSchema& shape,
                  schemas::Row row) const;

  [[nodiscard]] base::Json to_json() const;
  static RowStoreState from_json(const base::Json& json);
  bool operator==(const RowStoreState&) const = default;
};

}  // namespace connectors::postgres
