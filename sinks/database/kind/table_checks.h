#pragma once

#include <span>

#include "sinks/check.h"
#include "sinks/database/options.h"

/// Checks `where` and `rename` against a source's tables.
namespace sinks::database {

/// All the names that the sink's tables have or have had, as far as the source and its log tell.
std::vector<schemas::TableName> selected_names(const CheckContext& context);

/// Adds a finding if the table's filter does not fit it.
void check_filter(const Writer& writer, const schemas::TableSchema& shape, bool is_only_table,
                  std::vector<Finding>& findings);

/// Whether a setting's entry is meant for the writer's source, and covers none of the names.
bool matches_nothing(const Writer& writer, const Selection& tables, std::span<const schemas::TableName> names);
Finding unmatched_entry(std::string_view key, const Selection& tables);

/// Adds a finding for each entry of `where` and `rename` that matches none of the names.
void check_entries_match(const Writer& writer, std::span<const schemas::TableName> names,
                         std::vector<Finding>& findings);

}  // namespace sinks::database
