#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

namespace sinks::hook {

/// What a query names, by OID.
struct QueryReads {
  /// Stands for a reference to a whole row.
  static constexpr int32_t kWholeRow = 0;

  std::map<uint32_t, std::set<int32_t>> columns;  ///< Their numbers, by table or view. It may need none of them.
  std::set<uint32_t> functions;                   ///< Those of operators, casts and aggregates too.

  /// Adds what is in a query tree, as debug_print_rewritten prints one and pg_rewrite stores one. The columns are those
  /// for which PostgreSQL would ask the SELECT privilege. False if it cannot be read. No I/O.
  [[nodiscard]] bool add_tree(std::string_view tree);
};

/// The numbers of the columns in the tree of a generated column's expression.
std::set<int32_t> columns_in_expression(std::string_view tree);

}  // namespace sinks::hook
