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

bool has_matching_name(const std::string& pattern, const schemas::TableSchema& table) {
  const auto matches = [&](const schemas::TableName& name) { return base::matches_glob(pattern, name.text()); };
  return matches(table.name) || std::ranges::any_of(table.former_names, matches) ||
         std::ranges::any_of(table.ancestors, matches);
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

std::vector<std::string> SourceSpec::routed_topics() const {
  std::vector<std::string> patterns(outboxes.size());
  std::ranges::transform(outboxes, patterns.begin(), [](const OutboxSpec& outbox) { return outbox.topic.pattern(); });
  if (!message_prefixes.empty()) patterns.push_back(message_topic());
  if (writes_boundaries) patterns.push_back(boundary_topic());
  return patterns;
}

const OutboxSpec* SourceSpec::outbox_of(const schemas::TableSchema& table) const {
  const auto found =
      std::ranges::find_if(outboxes, [&](const OutboxSpec& outbox) { return has_matching_name(outbox.table, table); });
  return found == outboxes.end() ? nullptr : &*found;
}

const RecordKey* SourceSpec::record_key_of(const schemas::TableSchema& table) const {
  const auto found =
      std::ranges::find_if(record_keys, [&](const RecordKey& key) { return has_matching_name(key.tables, table); });
  return found == record_keys.end() ? nullptr : &*found;
}

void SourceSpec::set_routing(schemas::TableSchema& table, const schemas::TableSchema& present) const {
  table.is_outbox = outbox_of(present) != nullptr;
  table.record_key.clear();
  const RecordKey* key = table.is_outbox ? nullptr : record_key_of(present);
  if (key == nullptr) return;
  for (const std::string& column : key->columns) {
    if (const std::optional<size_t> place = table.follow_column(column)) table.record_key.push_back(*place);
  }
  if (table.record_key.size() != key->columns.size() || table.record_key == table.key) table.record_key.clear();
}

base::Result<> SourceSpec::check_routing(const schemas::TableSchema& table) const {
  if (const OutboxSpec* outbox = outbox_of(table)) return outbox->check(table);
  const RecordKey* key = record_key_of(table);
  if (key == nullptr) return {};
  for (const std::string& column : key->columns) {
    const std::optional<size_t> place = table.follow_column(column);
    if (!place) {
      return base::fail("`key` names column {}, which the events of table {} do not have, so its primary key keys them",
                        column, table.name.text())
          .fix("correct the table's `key`, or take the column out of exclude_columns");
    }
    if (table.has_old_rows || std::ranges::count(table.key, *place) > 0) continue;
    return base::fail("`key` names column {}, which a delete from table {} does not have", column, table.name.text())
        .fix("remove `before: keys`, or give the table REPLICA IDENTITY FULL");
  }
  return {};
}

}  // namespace connectors
