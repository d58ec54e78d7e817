#pragma once

#include <span>
#include <string>

#include "rules/template.h"

/// Turns the query that a user has written for one event into statements. No I/O.
namespace sinks::hook {

/// Fails unless it is one statement, whose placeholders all stand where a value can.
base::Result<rules::Template> parse_lookup_sql(std::string_view text);

/// The query with $1, $2 and so on, each cast to its type unless that is empty.
std::string single_sql(const rules::Template& query, std::span<const std::string> types);

/// Runs the query for many events. It takes a text[] for each placeholder, or a single one if there is none, with an
/// item for each event. A row has its event's place, counted from 1, and then the query's own columns.
std::string batch_sql(const rules::Template& query, std::span<const std::string> types, int64_t rows_each);

}  // namespace sinks::hook
