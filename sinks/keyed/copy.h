#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text/json.h"
#include "schemas/table.h"

/// The core of the sinks whose targets keep an entry for each key, and have no transactions.
namespace sinks::keyed {

/// Where and how a kind keeps one table.
struct Layout {
  /// What users find it under: a view's name, an alias, or a pattern of keys. No two tables can have the same.
  std::string place;
  /// All of the sink's settings that decide how its rows are stored. A Target goes by these and not by the pipeline
  /// file, since a copy outlives a change of the file until its successor is complete.
  base::Json settings;
  /// The columns whose values say which entry a row is: its key, and perhaps others. An update that changes one removes
  /// the old entry.
  std::vector<size_t> identity;

  bool operator==(const Layout&) const = default;
};

/// One build of a table in the target. A table has two while a new one is filled beside the one that users read.
struct Copy {
  std::string id;  ///< Twelve random hexadecimal digits.
  /// It has a key, and no `objects`. Each row that is written to the copy has these columns.
  schemas::TableSchema shape;
  Layout layout;

  /// Whether the key alone says which entry a row is.
  [[nodiscard]] bool is_identified_by_key() const {
    return std::ranges::all_of(layout.identity,
                               [&](size_t column) { return std::ranges::count(shape.key, column) > 0; });
  }
  bool operator==(const Copy&) const = default;
};

}  // namespace sinks::keyed
