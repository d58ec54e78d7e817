#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/tasks/worker.h"
#include "connectors/column_rules.h"
#include "connectors/outbox_spec.h"
#include "schemas/formats/registry.h"
#include "stream/avro/registry_address.h"

/// A source is a base::Worker that writes a database's changes to one topic per table.
///
/// - Each change is written once, in commit order within its partition, stamped with its position.
/// - A table's topic exists, and its schema is logged, before any record names it.
/// - Commit marks say which offsets hold whole transactions. The database keeps its changes until a mark is durable.
/// - All that a source must remember is in its marks, so any process can take over.
namespace connectors {

/// Bounds the load that copying puts on the database.
struct CopySettings {
  int32_t workers = 2;
  uint64_t rows_per_second = 0;  ///< Zero for no limit, here and below.
  uint64_t bytes_per_second = 0;
};

/// The columns that key a table's records, in the place of its primary key.
struct RecordKey {
  std::string tables;  ///< A pattern for schema.table.
  std::vector<std::string> columns;
};

struct SourceSpec {
  std::string pipeline;
  std::string name;
  /// Patterns for schema.table, in which * stands for any run of characters.
  std::vector<std::string> tables = {"*"};
  std::vector<std::string> exclude_tables;
  int32_t partitions = 3;
  int64_t retention_ms = int64_t{7} * 24 * 3600 * 1000;  ///< -1 for no limit, here and below.
  int64_t retention_bytes = -1;                          ///< For each partition.
  bool copy_at_first_start = true;
  CopySettings copy;
  std::vector<ColumnRule> column_rules;
  /// The patterns among those rules and `exclude_tables` that need not match anything.
  std::vector<std::string> allow_unmatched;
  /// Keep a row store, to supply the old rows and unchanged values that the database's log leaves out.
  bool complete_rows = true;
  /// A backlog of this much of the database's log is read in bulk. Zero for never.
  uint64_t catch_up_bytes = 16 << 20;
  std::shared_ptr<const schemas::EventFormat> format = schemas::default_format();
  bool writes_avro = false;
  stream::RegistryAddress registry;
  std::vector<RecordKey> record_keys;  ///< The first that matches a table counts.
  std::vector<OutboxSpec> outboxes;
  std::vector<std::string> message_prefixes;  ///< Patterns for the logical messages to capture.
  bool writes_boundaries = false;             ///< Of transactions.

  [[nodiscard]] std::string group() const { return "waltide." + pipeline + "." + name; }
  /// By names alone. `tables` also takes in a table that inherits from one that it names.
  [[nodiscard]] bool selects(const schemas::TableName& table, std::span<const schemas::TableName> ancestors = {}) const;
  [[nodiscard]] bool excludes(const schemas::TableName& table) const;
  [[nodiscard]] std::string topic_of(const schemas::TableName& table) const;
  /// What the topics of its tables start with, before a dot.
  [[nodiscard]] const std::string& topic_prefix() const;
  [[nodiscard]] std::string message_topic() const { return topic_prefix() + ".message"; }
  [[nodiscard]] std::string boundary_topic() const { return topic_prefix() + ".transaction"; }
  /// Patterns for all the routed topics that it can write.
  [[nodiscard]] std::vector<std::string> routed_topics() const;

  /// Each is null if there is none for the table, under its present name, a former one or an ancestor's.
  [[nodiscard]] const OutboxSpec* outbox_of(const schemas::TableSchema& table) const;
  [[nodiscard]] const RecordKey* record_key_of(const schemas::TableSchema& table) const;
  /// Sets `is_outbox` and `record_key`. Call it again once the table has more former names for its columns.
  void set_routing(schemas::TableSchema& table) const { set_routing(table, table); }
  /// The same for an earlier shape of the table `present`.
  void set_routing(schemas::TableSchema& table, const schemas::TableSchema& present) const;
  /// Fails if the table does not fit its outbox's settings or its `key`. Its events are captured all the same.
  base::Result<> check_routing(const schemas::TableSchema& table) const;
};

}  // namespace connectors
