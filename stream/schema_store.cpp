#include "stream/schema_store.h"

#include <algorithm>

#include "schemas/evolution.h"
#include "stream/client/errors.h"
#include "stream/topics.h"

namespace stream {
namespace {

constexpr base::Seconds kSchemaReadTimeout{5};

}  // namespace

base::Result<SchemaStore> SchemaStore::open(const Client& client, std::string_view source, OnReady on_ready) {
  SchemaStore store(client, schemas_topic(source));
  WT_ASSIGN(store.reader_, client.follow(store.topic_, TopicCache::Keep::kAllRecords, std::move(on_ready)));
  WT_TRY(store.catch_up());
  return store;
}

base::Result<> SchemaStore::catch_up() {
  WT_ASSIGN(const int64_t end, client_.offset_at({topic_, 0}, kLatest));
  return read_to(end);
}

base::Result<> SchemaStore::read_to(int64_t end) {
  while (next_offset_ < end) {
    WT_ASSIGN(const bool arrived, take(kSchemaReadTimeout));
    if (!arrived) return no_answer("read topic " + topic_);
  }
  return {};
}

base::Result<bool> SchemaStore::take(base::Millis timeout) {
  WT_ASSIGN(const Message message, reader_->next(timeout));
  if (!message) return false;
  WT_ASSIGN(schemas::TableSchema schema, schemas::decode_schema(message.value()));
  auto& versions = by_topic_[schema.topic];
  // The first record of a version wins. A later one can only come from a fenced source.
  if (const auto [entry, is_first] = versions.try_emplace(schema.version, std::move(schema)); is_first) {
    const schemas::TableSchema& version = entry->second;
    serials_[&version] = message.offset();
    by_serial_[message.offset()] = &version;
    for (const schemas::TableName& name : version.former_names) by_former_name_[name].insert(version.topic);
  }
  next_offset_ = message.offset() + 1;
  return true;
}

base::Result<bool> SchemaStore::refresh() {
  for (bool any = false;; any = true) {
    WT_ASSIGN(const bool arrived, take({}));
    if (!arrived) return any;
  }
}

base::Result<const schemas::TableSchema*> SchemaStore::get(std::string_view topic, int32_t version) {
  for (;;) {
    if (const auto table = by_topic_.find(topic); table != by_topic_.end()) {
      if (const auto found = table->second.find(version); found != table->second.end()) return &found->second;
    }
    WT_ASSIGN(const bool arrived, take(kSchemaReadTimeout));
    if (!arrived) return base::transient("topic {} does not hold version {} of {}", topic_, version, topic);
  }
}

const schemas::TableSchema* SchemaStore::latest(std::string_view topic) const {
  const auto table = by_topic_.find(topic);
  return table == by_topic_.end() ? nullptr : &table->second.rbegin()->second;
}

std::vector<const schemas::TableSchema*> SchemaStore::tables() const {
  std::vector<const schemas::TableSchema*> all;
  all.reserve(by_topic_.size());
  for (const auto& [topic, versions] : by_topic_) all.push_back(&versions.rbegin()->second);
  return all;
}

std::vector<const schemas::TableSchema*> SchemaStore::versions(std::string_view topic) const {
  std::vector<const schemas::TableSchema*> all;
  if (const auto table = by_topic_.find(topic); table != by_topic_.end()) {
    for (const auto& [version, schema] : table->second) all.push_back(&schema);
  }
  std::ranges::reverse(all);
  return all;
}

std::vector<const schemas::TableSchema*> SchemaStore::after_renames(const schemas::TableSchema& version) const {
  std::vector<const schemas::TableSchema*> all;
  const auto topics = by_former_name_.find(version.name);
  if (topics == by_former_name_.end()) return all;
  for (const std::string& topic : topics->second) {
    const std::vector<const schemas::TableSchema*> later = versions(topic);
    const auto is_same_table = [&](const schemas::TableSchema* each) {
      return each->oid == 0 || each->oid == (version.oid == 0 ? later.front()->oid : version.oid);
    };
    if (std::ranges::all_of(later, is_same_table)) all.insert(all.end(), later.begin(), later.end());
  }
  return all;
}

schemas::TableSchema SchemaStore::with_later_names(const schemas::TableSchema& version) const {
  schemas::TableSchema named = version;
  std::vector<const schemas::TableSchema*> later = after_renames(version);
  for (const schemas::TableSchema* each : later) {
    for (std::vector<schemas::TableName>* names : {&named.former_names, &named.aliases}) {
      if (each->name != named.name && std::ranges::count(*names, each->name) == 0) names->push_back(each->name);
    }
  }
  for (const schemas::TableSchema* each : versions(version.topic)) {
    if (each->version > version.version) later.push_back(each);
  }
  for (const schemas::TableSchema* each : later) {
    if (version.oid == 0 || each->oid == version.oid) schemas::add_names_from(*each, named);
  }
  return named;
}

const schemas::TableSchema* SchemaStore::find_serial(int64_t serial) const {
  const auto found = by_serial_.find(serial);
  return found == by_serial_.end() ? nullptr : found->second;
}

base::Result<const schemas::TableSchema*> SchemaStore::publish(Producer& producer, schemas::TableSchema schema) {
  for (;;) {
    // Only the newest is reused, so that it stays the one that describes the table as it now is.
    const schemas::TableSchema* newest = latest(schema.topic);
    schema.version = newest == nullptr ? 0 : newest->version;
    if (newest != nullptr && *newest == schema) return newest;
    ++schema.version;
    WT_TRY(append(producer, {&schema, 1}));
  }
}

base::Result<> SchemaStore::publish_first(Producer& producer, std::vector<schemas::TableSchema> schemas) {
  for (schemas::TableSchema& schema : schemas) schema.version = 1;
  return schemas.empty() ? base::Result<>() : append(producer, schemas);
}

base::Result<> SchemaStore::append(Producer& producer, std::span<const schemas::TableSchema> schemas) {
  std::deque<std::string> texts;
  std::vector<schemas::Record> records;
  for (const schemas::TableSchema& schema : schemas) {
    const std::string& value = texts.emplace_back(schemas::encode_schema(schema));
    // The key is unique to the content, so that compaction never lets a fenced source's record replace ours.
    const std::string& key =
        texts.emplace_back(fmt::format("{} {} {:x}", schema.topic, schema.version, std::hash<std::string>()(value)));
    records.push_back({.key = key, .value = value});
  }
  WT_ASSIGN(const int64_t offset, producer.send_and_wait(producer.topic(topic_), records));
  return read_to(offset + 1);
}

}  // namespace stream
