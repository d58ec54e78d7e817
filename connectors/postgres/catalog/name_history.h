#pragma once

#include <map>
#include <set>

#include "connectors/postgres/wal/pgoutput.h"
#include "connectors/source.h"

namespace connectors::postgres {

/// What all the tables and partitions of a database are called at one moment.
struct CatalogNames {
  struct Table {
    Oid oid = 0;
    schemas::TableName name;
    bool is_partition = false;
    std::vector<Oid> parents;
    std::map<int32_t, std::string> columns;  ///< By number. Read only for a source that has rules.
    bool is_parent = false;                  ///< It is partitioned, or has had child tables.
  };

  std::string database;  ///< Identifies the database that these OIDs belong to.
  schemas::Lsn lsn;
  std::vector<Table> tables;
  std::set<std::string> extension_schemas;
};

/// The names that each table and column has had, so that the rules which hide data follow objects and not names. A rule
/// covers a table if it matches any past or present name of that table, or of a table that it has ever been a partition
/// or child of. A column is covered under any of its own names in the same way. A new table that looks like a copy of a
/// covered table counts as its child. No I/O.
///
/// A table is given by its OID and by the name that it has, or had at some point of the stream.
class NameHistory {
 public:
  /// Records the names that the catalog has now.
  void observe(const CatalogNames& catalog, const SourceSpec& spec);
  /// Records a past name of a table, and unless `number` is zero, a past name of that hidden column.
  void recall(Oid table, const schemas::TableName& name, int32_t number = 0, const std::string& column = {});
  /// Puts the column of that number under the rules of the hidden column `like`, as if it had had all of its names.
  void hide_like(Oid table, int32_t number, const std::string& column, const std::string& like);
  /// Records that a table was captured under that name, which it may have lost since.
  void recall_own_name(Oid table, const schemas::TableName& name) { entries_[table].former.insert(name); }
  /// Forgets the tables that were gone before the stream's position, which is durable.
  void forget_dropped(schemas::Lsn reached);

  /// Whether the source's settings select it by its present or a former name. excluded_as() may still keep it out.
  [[nodiscard]] bool selects(Oid table, const schemas::TableName& name, const SourceSpec& spec) const;
  /// Another name of it that `exclude_tables` matches. Nothing if there is none, or if `tables` spells out `name`.
  [[nodiscard]] std::optional<schemas::TableName> excluded_as(Oid table, const schemas::TableName& name,
                                                              const SourceSpec& spec) const;
  [[nodiscard]] ColumnRules rules_for(Oid table, const schemas::TableName& name, std::span<const std::string> columns,
                                      const SourceSpec& spec) const;

  /// For each column of the table that a rule covers, also if it was dropped since: the names that it has had.
  [[nodiscard]] std::vector<std::set<std::string>> hidden_columns(Oid table) const;
  [[nodiscard]] std::set<int32_t> hidden_numbers(Oid table) const;
  /// Whether a value of the row type of that name would hold something that a rule hides.
  [[nodiscard]] bool hides_row_type(const schemas::TableName& name) const { return hidden_types_.contains(name); }
  [[nodiscard]] bool knows(Oid table) const { return entries_.contains(table); }
  /// Sets the schema's `ancestors`, `aliases` and `former_names`.
  void describe(Oid table, schemas::TableSchema& schema) const;
  /// The present and former names of all tables but partitions, as schema.table.
  [[nodiscard]] const std::vector<std::string>& present_names() const { return table_names_; }

  /// An error for each rule that has never matched anything, and that `allow_unmatched` does not list. A misspelt rule
  /// would let through what it was meant to hide.
  [[nodiscard]] std::vector<base::Error> unmatched_rules(const SourceSpec& spec) const;
  /// A warning for each rule that matched once and does not now.
  [[nodiscard]] std::vector<base::Error> lapsed_rules(const SourceSpec& spec) const;

  /// With `hidden_by`, only the tables that its rules cover, and those that have former names.
  [[nodiscard]] base::Json to_json(const SourceSpec* hidden_by = nullptr) const;
  static NameHistory from_json(const base::Json& json);

 private:
  struct Entry {
    /// Its own name counts only while it is no partition.
    std::set<schemas::TableName> names;
    std::map<int32_t, std::set<std::string>> hidden_columns;
    schemas::TableName present_name;            ///< Empty for a partition.
    schemas::Lsn dropped_at;                    ///< Zero while it exists.
    std::vector<schemas::TableName> ancestors;  ///< As last observed. They are not stored.
    std::set<schemas::TableName> former;        ///< Its own earlier names, until another table takes them.
  };

  [[nodiscard]] const Entry& entry_of(Oid table) const;
  /// Finds the entries again by their names, in a database that has other OIDs.
  void move_to(const CatalogNames& catalog);
  /// Gives each new table that looks like a copy of a covered table that table's names.
  void observe_copies(const CatalogNames& catalog, const SourceSpec& spec);
  void inherit_columns(const CatalogNames::Table& table, Oid from);
  void observe_columns(const CatalogNames::Table& table, const SourceSpec& spec);
  void observe_matches(const CatalogNames& catalog, const SourceSpec& spec);

  std::string database_;
  std::map<Oid, Entry> entries_;
  Oid newest_omitted_ = 0;         ///< The highest OID among the tables that to_json() left out.
  std::set<std::string> matched_;  ///< The rules that have ever matched.

  /// As last observed.
  std::set<std::string> matching_;
  std::set<std::string> extension_schemas_;
  std::set<schemas::TableName> hidden_types_;
  std::vector<std::string> table_names_;
  std::vector<std::string> column_names_;
};

}  // namespace connectors::postgres
