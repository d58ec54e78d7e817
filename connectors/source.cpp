#include "connectors/source.h"

#include <algorithm>

#include "base/text/text.h"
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
  std::optional<std::string> topic = format->topic_of(table);
  return topic ? *std::move(topic) : stream::table_topic(name, table);
}

const std::string& SourceSpec::topic_prefix() const {
  return format->traits().topic_prefix.empty() ? name : format->traits().topic_prefix;
}

}  // namespace connectors
