#pragma once

/// What the catalog says of a table that the stream does not. drift.h compares two of them. No I/O.

#include <map>
#include <string>
#include <vector>

#include "base/text/json.h"
#include "schemas/partition_bounds.h"

namespace connectors::postgres {

struct ColumnFingerprint {
  int32_t number = 0;
  std::string name;
  std::string type;
  /// The transaction that last wrote its row in pg_attribute. That need not have altered this column: PostgreSQL 15.20
  /// writes the rows of all the columns after one whose type is set.
  std::string definition;
  std::string rule;  ///< Identifies the rule that masks or excludes it. Empty if there is none.
  /// The labels of the enums that it uses, each as its OID and the transaction that wrote it, and the shapes of its
  /// composite types.
  std::vector<std::string> labels;
  bool in_key = false;             ///< True for every column of a table without a key.
  bool generated = false;          ///< And not published. One that is counts as an ordinary column.
  bool has_missing_value = false;  ///< It gave the existing rows a value when it was added.
  /// Identifies its default, and the indexes and constraints on it. ALTER COLUMN TYPE makes each of them anew.
  std::vector<std::string> dependents;
  uint32_t type_oid = 0;
  std::map<std::string, std::string> enum_labels;  ///< By their OIDs, if its type is an enum.

  bool operator==(const ColumnFingerprint&) const = default;
};

inline constexpr std::string_view kExcludedRule = "exclude";

struct PartitionFingerprint {
  std::string oid;
  std::string file;
  std::string attached;  ///< The transaction that attached it.
  /// It was created as a partition and never truncated or rewritten, so the stream has all its changes.
  bool untouched = false;
  std::string parent;
  schemas::PartitionBounds bounds;  ///< Its own and its ancestors', as far as they can be told.
  bool has_exact_bounds = false;    ///< Every row within `bounds` belongs in it.

  /// False if it is itself partitioned.
  [[nodiscard]] bool holds_rows() const { return file != "0"; }
  bool operator==(const PartitionFingerprint&) const = default;
};

struct Fingerprint {
  uint32_t oid = 0;
  /// What puts the table in the publication, and the publication's settings. Empty once it was seen to be out.
  std::string membership;
  bool always_member = false;  ///< The publication covers any table that has this name.
  std::vector<int32_t> key;    ///< The numbers of its columns.
  std::string key_constraint;  ///< While a key was dropped, rows could share it.
  std::string key_collations;  ///< Under another collation, a copy's ranges hold other rows.
  std::string storage;         ///< The table's file, which a rewrite replaces. So do TRUNCATE and VACUUM FULL.
  int32_t numbered = 0;        ///< How many columns it has ever had.
  std::vector<ColumnFingerprint> columns;
  std::vector<PartitionFingerprint> partitions;
  /// The publication's settings that can change, and `membership` with them, without the stream missing any change.
  std::string publication_settings;

  [[nodiscard]] bool publishes_generated() const { return publication_settings.ends_with(" s"); }
  [[nodiscard]] const ColumnFingerprint* column(int32_t number) const;
  [[nodiscard]] const ColumnFingerprint* column(std::string_view name) const;
  [[nodiscard]] const PartitionFingerprint* partition(std::string_view partition_oid) const;

  [[nodiscard]] base::Json to_json() const;
  static Fingerprint from_json(const base::Json& json);
  bool operator==(const Fingerprint&) const = default;
};

}  // namespace connectors::postgres
