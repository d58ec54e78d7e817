#include "connectors/source.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/formats/debezium/format.h"
#include "stream/topics.h"

namespace connectors {

namespace {

bool any_matches(const std::vector<std::string>& patterns, const schemas::TableName& table) {
  return std::ranges::any_of(patterns,
                             [name = table.text()](const auto& each) { return base::matches_glob(each, name); });
}

}  // namespace

bool SourceSpec::selects(const schemas::TableName& table, std::span<const schemas::TableName> ancestors) const {
  const auto is_listed = [&](const schemas::TableName& each) { return any_matches(tables, each); };
  // A database sink keeps its bookkeeping in this schema.
  return table.schema != "waltide" && !excludes(table) &&
         (is_listed(table) || std::ranges::any_of(ancestors, is_listed));
}

bool SourceSpec::excludes(const schemas::TableName& table) const { return any_matches(exclude_tables, table); }

std::string SourceSpec::topic_of(const schemas::TableName& table) const {
  return debezium ? debezium->topic_of(table) : stream::table_topic(name, table);
}

}  // namespace connectors
