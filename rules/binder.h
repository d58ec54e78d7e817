#pragma once

#include <set>

#include "rules/change.h"
#include "rules/node.h"

namespace rules {

/// Resolves the names in `node`, which was parsed from `source`, against `table` and `lookups`, and checks and sets its
/// types.
base::Result<Node> bind_value(Node node, std::string_view source, const schemas::TableSchema& table,
                              const LookupShapes& lookups);

/// The same, for an expression that must be true or false.
base::Result<Node> bind_condition(Node node, std::string_view source, const schemas::TableSchema& table,
                                  const LookupShapes& lookups);

/// Whether `node` uses old.x, event.old or changed().
bool mentions_old_row(const Node& node);
bool mentions_transaction(const Node& node);

bool mentions_lookup(const Node& node);

/// Adds the columns that an unbound `node` names.
void collect_columns(const Node& node, std::set<ColumnName>& names);

/// Whether the update is known not to have changed any column that a bound `node` reads.
bool reads_only_unchanged(const Node& node, const Change& change);

/// The first column that a bound `node` reads of a deleted row and that is not part of the table's key, or null.
const Node* first_non_key_column(const Node& node, const schemas::TableSchema& table);

}  // namespace rules
