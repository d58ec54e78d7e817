#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace schemas {

struct TableName {
  std::string schema;
  std::string table;

  /// schema.table, unquoted, as users write it in a pipeline file.
  [[nodiscard]] std::string text() const { return schema + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

/// How a value is written in events and compared in rules. A domain has the kind of its base type.
enum class ValueKind { kText, kBool, kInteger, kFloat, kNumeric, kBytes, kDate, kTimestamp, kTimestampTz, kJson };

struct Column {
  std::string name;
  std::string type;                   ///< As PostgreSQL spells it in SQL, such as numeric(12,2).
  ValueKind kind = ValueKind::kText;  ///< Of the elements, if this is an array.
  char array_delimiter = 0;           ///< What separates elements in PostgreSQL's text. Zero if not an array.
  /// Set for `money` that the source does not count in dollars and cents. Its values are then plain amounts, with this
  /// many digits after the point.
  std::optional<int32_t> money_digits;

  bool operator==(const Column&) const = default;
};

/// What stays the same about a column through renames.
struct ColumnIdentity {
  int32_t number = 0;  ///< PostgreSQL's attnum, which no other column of the table ever gets.
  uint32_t type_oid = 0;
  /// Its value in the rows that were last written before it was added. Nothing for NULL.
  std::optional<std::string> missing_value;

  bool operator==(const ColumnIdentity&) const = default;
};

/// A generated column. It is in events only if PostgreSQL publishes it, as version 18 can.
struct GeneratedColumn {
  std::string name;
  std::string type;
  std::string expression;
  size_t place = 0;  ///< How many published columns come before it.
  bool is_virtual = false;
  bool is_published = false;  ///< It is among the table's `columns` too.

  bool operator==(const GeneratedColumn&) const = default;
};

/// A type that is not built into PostgreSQL.
struct UserType {
  enum class Kind { kEnum, kDomain, kComposite, kRange, kExtension };

  Kind kind = Kind::kEnum;
  std::string schema;
  std::string name;
  /// An enum's labels; a domain's base type; a composite's field names and types in turn; a range's subtype; or the
  /// name of the extension that brings the type.
  std::vector<std::string> parts;
  /// Its own collations, as CREATE takes them for a domain or a range, and ALTER TYPE for a composite. Else empty.
  std::string order;
  TableName multirange;                               ///< Of a range.
  std::vector<uint32_t> label_oids;                   ///< Of an enum: one for each label. A rename keeps it.
  std::map<std::string, std::string> renamed_labels;  ///< The present label, by each earlier one.

  bool operator==(const UserType&) const = default;
};

/// A default, constraint, index or other part of a table's definition besides its columns. No event depends on it, but
/// a replica is not usable without it.
struct SchemaObject {
  /// In an order in which they can be made. Up to kIdentity, `name` is that of a column.
  enum class Kind {
    kCollation,
    kNotNull,   ///< The definition is NOT VALID or empty.
    kSequence,  ///< `other`, which the column's default calls, with the options of CREATE SEQUENCE. They end
                ///< in OWNED BY NONE unless the column owns it.
    kDefault,
    kIdentity,  ///< With the options of its sequence, `other`. They end in ALWAYS if it is always generated.
    kIndex,     ///< The definition starts at USING, here and for the next.
    kUniqueIndex,
    kUnique,  ///< A unique constraint or the primary key.
    kExclusion,
    kCheck,
    kForeignKey,  ///< The definition is what follows the name of the table `other`.
    kParent,      ///< The table inherits from `other`.
    /// The last two are no part of the table, which needs them first. Each is `other`, with the schema that it is in.
    kExtension,
    kOwnCollation,  ///< With the options of CREATE COLLATION.
  };

  Kind kind = Kind::kNotNull;
  std::string name;
  std::string definition;            ///< As PostgreSQL prints it.
  std::vector<std::string> columns;  ///< All that it mentions of its own table.
  TableName other;

  [[nodiscard]] bool is_prerequisite() const { return kind >= Kind::kExtension; }
  /// Such as "index orders_status".
  [[nodiscard]] std::string describe() const;
  bool operator==(const SchemaObject&) const = default;
};

/// A pattern for schema.table. One without a schema is for schema public.
std::string table_pattern(std::string_view text);

/// What a source puts in the place of a column's values.
enum class Mask { kNull, kText, kHash };

/// The format of a table's events. Both members are empty for Waltide's own.
struct TableFormat {
  std::string name;
  std::string state;  ///< What the format must remember of the table, such as how it writes its keys.

  bool operator==(const TableFormat&) const = default;
};

/// An Avro schema, and its id in the source's registry.
struct RegisteredSchema {
  int32_t id = 0;
  std::string text;

  bool operator==(const RegisteredSchema&) const = default;
};

/// The schemas of a topic's records. The log has them too, so that Waltide's own readers need no registry.
struct AvroEncoding {
  RegisteredSchema value;
  /// A key is written with the first that holds it. Its id is among the bytes that choose the partition, so a later
  /// version with the same key only ever adds to these. Empty if the records have no keys.
  std::vector<RegisteredSchema> keys;

  bool operator==(const AvroEncoding&) const = default;
};

/// One version of a table's shape. Every event names the version that it was written under.
struct TableSchema {
  TableName name;
  int32_t version = 0;  ///< Counts from 1 for each table.
  std::string topic;
  int32_t partitions = 0;
  /// The offset at which the source began to write in each partition. Earlier records come from another producer. Empty
  /// if there are none.
  std::vector<int64_t> starts;
  TableFormat format;
  std::vector<Column> columns;
  /// Indexes of the key's columns, in the key's order. Empty for a keyless table, whose rows are told apart by all
  /// their columns and may repeat.
  std::vector<size_t> key;
  bool has_old_rows = false;  ///< Updates and deletes carry the whole old row.
  bool has_children = false;  ///< Other tables inherit from it, and their rows are not among its own.
  std::vector<GeneratedColumn> generated;
  std::vector<UserType> types;                       ///< Those that the columns use, each after the ones it needs.
  std::optional<std::vector<SchemaObject>> objects;  ///< In the order of their kinds. Nothing if they are not known.
  bool row_security = false;
  std::vector<TableName> ancestors;  ///< The tables that it inherits from, directly or not.
  /// Its earlier names, and the names of all tables that it has ever been a partition or an inheritance child of.
  std::vector<TableName> aliases;
  std::map<std::string, std::string> renamed_columns;  ///< The present name, by each earlier one.
  std::map<std::string, Mask> masks;                   ///< By column.
  uint32_t oid = 0;                                    ///< Zero if it is not known.
  /// One for each column. Empty if the catalog could not tell, and then columns go by their names.
  std::vector<ColumnIdentity> identities;
  /// The names that it had itself, and that no other table has taken since.
  std::vector<TableName> former_names;
  /// Indexes of the columns that key its records, and so choose their partition and order, in the place of `key`. Many
  /// rows can share their values. Empty for most tables.
  std::vector<size_t> record_key;
  /// Its inserts are routed to other topics, and it is never copied. Its own topic has those that could not be routed.
  bool is_outbox = false;
  std::optional<AvroEncoding> avro;  ///< Nothing if its events are in JSON.

  [[nodiscard]] bool has_identities() const { return oid != 0 && identities.size() == columns.size(); }
  /// The place of the column with that attnum.
  [[nodiscard]] std::optional<size_t> find_number(int32_t number) const;
  /// Its name, and then its aliases.
  [[nodiscard]] std::vector<TableName> all_names() const;
  [[nodiscard]] bool keyless() const { return key.empty(); }
  /// The columns that make up an event's key: `key`, or all of them for a keyless table.
  [[nodiscard]] std::vector<size_t> identity() const { return keyless() ? all_columns() : key; }
  /// `record_key`, or else `key`.
  [[nodiscard]] const std::vector<size_t>& record_key_columns() const { return record_key.empty() ? key : record_key; }
  [[nodiscard]] std::vector<size_t> all_columns() const;
  [[nodiscard]] int64_t start_of(int32_t partition) const {
    return partition < std::ssize(starts) ? starts[partition] : 0;
  }
  [[nodiscard]] std::optional<size_t> find_column(std::string_view column_name) const;
  /// The same, by its present name or an earlier one.
  [[nodiscard]] std::optional<size_t> follow_column(const std::string& column_name) const;

  bool operator==(const TableSchema&) const = default;
};

/// The table as a database that computes generated columns takes it: without the published ones among its `columns`.
/// One that is in a key stays, as an ordinary column.
TableSchema without_computed_columns(TableSchema table);

/// The value of a record in the schemas topic.
std::string encode_schema(const TableSchema& schema);
base::Result<TableSchema> decode_schema(std::string_view text);

}  // namespace schemas
