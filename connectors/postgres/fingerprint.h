#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace connectors::postgres {

/// What it takes for the log to be right about a table again, from least to most.
enum class Repair {
  kNone,
  kReshape,  ///< Move to the new schema version. No row changed.
  kRefill,   ///< Copy the rows over those that readers have. None went away, but values may be missing.
  kReplace,  ///< Have readers drop all rows, and copy.
};

/// The facts in the catalog that change when rows change without a trace in the stream.
struct Fingerprint {
  std::string identity;              ///< The table's OID, its key, and its entry in the publication.
  std::vector<std::string> columns;  ///< Number, name and type of each.
  std::vector<std::string> filled;   ///< The columns that gave existing rows a value when they were added.
  std::string storage;               ///< The table's file, which a rewrite replaces. So do TRUNCATE and VACUUM FULL.
  std::string definition;            ///< The transactions that last altered each column.
  std::vector<std::string> leaves;   ///< The partitions, with their files and who attached them.
  std::vector<std::string> labels;   ///< Of the enums that the columns use, by OID; and the shapes of composite types.

  [[nodiscard]] base::Json to_json() const;
  static Fingerprint from_json(const base::Json& json);
  bool operator==(const Fingerprint&) const = default;
};

/// When in doubt, this asks for more.
Repair repair_needed(const Fingerprint& from, const Fingerprint& to);

}  // namespace connectors::postgres
