#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/text/json.h"

/// Finds, from the catalog alone, the changes to a table that leave no trace in the stream. No I/O.
namespace connectors::postgres {

/// What must be done to make the log match a table again, from least to most.
enum class Repair {
  kNone,
  kReshape,  ///< Move to the new schema version. No row changed.
  kRefill,   ///< Copy the rows over those that readers have. None went away, but values may be missing.
  kReplace,  ///< Have readers drop all rows, and copy.
};

struct ColumnFingerprint {
  int32_t number = 0;
  std::string name;
  std::string type;
  /// The transaction that last wrote its row in pg_attribute. That need not have altered this column: PostgreSQL 15.20
  /// writes the rows of all the columns after one whose type is set.
  std::string definition;
  std::string rule;                 ///< Identifies the rule that masks or excludes it. Empty if there is none.
  std::vector<std::string> labels;  ///< The labels of the enums that it uses, and the shapes of its composite types.
  bool in_key = false;              ///< True for every column of a table without a key.
  bool generated = false;
  bool has_missing_value = false;  ///< It gave the existing rows a value when it was added.
  /// Identifies its default, and the indexes and constraints on it. ALTER COLUMN TYPE makes each of them anew.
  std::vector<std::string> dependents;

  bool operator==(const ColumnFingerprint&) const = default;
};

inline constexpr std::string_view kExcludedRule = "exclude";

struct PartitionFingerprint {
  std::string oid;
  std::string file;
  std::string attached;  ///< The transaction that attached it.
  /// It was created as a partition and never truncated or rewritten, so the stream has all its changes.
  bool untouched = false;

  bool operator==(const PartitionFingerprint&) const = default;
};

struct Fingerprint {
  uint32_t oid = 0;
  /// What puts the table in the publication, and the publication's settings. Empty once it was seen to be out.
  std::string membership;
  bool always_member = false;  ///< The publication covers any table that has this name.
  std::string key;
  std::string storage;   ///< The table's file, which a rewrite replaces. So do TRUNCATE and VACUUM FULL.
  int32_t numbered = 0;  ///< How many columns it has ever had.
  std::vector<ColumnFingerprint> columns;
  std::vector<PartitionFingerprint> partitions;
  /// The publication's settings that can change, and `membership` with them, without the stream missing any change.
  std::string publication_settings;

  [[nodiscard]] const ColumnFingerprint* column(int32_t number) const;
  [[nodiscard]] const ColumnFingerprint* column(std::string_view name) const;

  [[nodiscard]] base::Json to_json() const;
  static Fingerprint from_json(const base::Json& json);
  bool operator==(const Fingerprint&) const = default;
};

/// How the log and the row store have diverged from a table.
struct Drift {
  Repair repair = Repair::kNone;
  std::string reason;
  bool stale_rows = false;  ///< No stored row can be trusted.
  std::vector<std::string> stale_columns;
  bool missed_changes = false;  ///< Rows may have changed while the stream left the table out.
  bool newly_hidden = false;    ///< The row store may hold values that a rule now hides.

  /// Keeps the greater repair, and its reason.
  void need(Repair needed, std::string why);
};

/// Among the names of dropped columns, it stands for one that came and went unseen.
inline constexpr const char* kAnyName = "";

/// Where it cannot tell, it asks for the greater repair. `dropped` names the columns that the table lost before `from`.
Drift compare(const Fingerprint& from, const Fingerprint& to, const std::set<std::string>& dropped = {});

/// Brings a TableSchema's `renamed_columns` from one fingerprint of its table to the next.
std::map<std::string, std::string> follow_renames(const std::map<std::string, std::string>& renamed,
                                                  const Fingerprint& from, const Fingerprint& to);

/// Whether columns were added and dropped again in between.
bool has_unseen_columns(const Fingerprint& from, const Fingerprint& to);

}  // namespace connectors::postgres
