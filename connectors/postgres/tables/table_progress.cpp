#include "connectors/postgres/tables/table_progress.h"

#include <algorithm>

#include "base/crypto/cipher.h"

namespace connectors::postgres {
namespace {

using base::Json;
using schemas::Position;

/// Past this, reading the whole table again is the smaller burden on the marks.
constexpr size_t kMaxWantedKeys = 1000;

Position position_of(const Json& text) { return Position::parse(text.text()).value_or(Position()); }

Json encode_copy(const CopyProgress& copy, std::string_view secret) {
  Json ranges = Json::array();
  for (const auto& [after, through] : copy.ranges) {
    ranges.push(Json::object({{"after", Json::array_of(after)}, {"through", Json::array_of(through)}}));
  }
  Json wanted = Json::array();
  for (const KeyValues& key : copy.wanted) wanted.push(Json::array_of(key));
  const Json keys = Json::object({{"ranges", ranges}, {"wanted", wanted}});
  return Json::object({{"announce", copy.announce},
                       {"silent", copy.silent},
                       {"rows", copy.rows},
                       {"began", copy.began ? Json(copy.began->text()) : Json()},
                       {"keys", secret.empty() ? keys : Json(base::encrypt(secret, keys.dump()))}});
}

CopyProgress decode_copy(const Json& json, std::span<const std::string> secrets) {
  CopyProgress copy{.announce = json["announce"].boolean(), .silent = json["silent"].boolean()};
  Json keys = json["keys"];
  for (const std::string& secret : secrets) {
    if (keys.type() != Json::Type::kString) break;
    if (const auto plain = base::decrypt(secret, keys.text())) keys = Json::parse(*plain).value_or(Json());
  }
  if (!keys.has("ranges")) {
    copy.ranges.emplace_back();
    return copy;
  }
  for (const Json& range : keys["ranges"].items())
    copy.ranges.push_back({range["after"].texts(), range["through"].texts()});
  for (const Json& key : keys["wanted"].items()) copy.wanted.insert(key.texts());
  copy.rows = json["rows"].unsigned_integer();
  copy.began = Position::parse(json["began"].text());
  return copy;
}

Json encode_rewrite(const Rewrite& rewrite) {
  return Json::object({{"known_at", rewrite.known_at.value},
                       {"horizon", rewrite.xmin_horizon},
                       {"writer", rewrite.writer},
                       {"wrote_rows", rewrite.wrote_rows},
                       {"truncated", rewrite.truncated},
                       {"since_ms", rewrite.since_ms}});
}

Rewrite decode_rewrite(const Json& json) {
  return {schemas::Lsn(json["known_at"].unsigned_integer()),
          static_cast<uint32_t>(json["horizon"].integer()),
          static_cast<uint32_t>(json["writer"].integer()),
          json["wrote_rows"].boolean(),
          json["truncated"].boolean(),
          json["since_ms"].integer()};
}

}  // namespace

void TableProgress::require(Repair repair) {
  if (repair == Repair::kNone || (repair == Repair::kReshape && copy)) return;
  copy = CopyProgress{.announce = repair == Repair::kReplace || (copy && copy->announce)};
  if (repair == Repair::kReshape) return;
  copy->ranges.emplace_back();
  skipped_copy = row_store.backfill_due = false;
}

void TableProgress::set_rows_in_store(bool wanted) {
  row_store.backfill_due = wanted && copies_into_log() && (copy->began || copy->ranges.empty());
  if (copies_into_log()) return;
  copy = wanted ? std::optional(CopyProgress{.silent = true, .ranges = {KeyRange()}}) : std::nullopt;
}

void TableProgress::take_fingerprint(const Fingerprint& found) {
  if (fingerprint) {
    for (const ColumnFingerprint& column : fingerprint->columns) dropped.insert(column.name);
    // A new column has been checked against any unseen one, and copied.
    const bool gains = std::ranges::any_of(found.columns, [&](const ColumnFingerprint& column) {
      return column.number > fingerprint->numbered && !column.generated && column.rule != kExcludedRule;
    });
    if (gains) dropped.erase(kAnyName);
    if (has_unseen_columns(*fingerprint, found)) dropped.insert(kAnyName);
  }
  for (const ColumnFingerprint& column : found.columns) dropped.erase(column.name);
  fingerprint = found;
  out_since_ms = 0;
}

bool TableProgress::want(KeyValues key) {
  copy->wanted.insert(std::move(key));
  if (copy->wanted.size() <= kMaxWantedKeys) return true;
  copy->silent ? set_rows_in_store(true) : require(Repair::kRefill);
  return false;
}

void TableProgress::finish_copy() {
  if (copy->began) {
    row_store.floor = std::max(row_store.floor, *copy->began);
    std::erase_if(row_store.column_floors, [&](const auto& column) { return column.second <= row_store.floor; });
  }
  copied_before = true;
  copy.reset();
  if (row_store.backfill_due) set_rows_in_store(true);
}

Json TableProgress::to_json(std::string_view secret) const {
  Json column_floors = Json::object();
  for (const auto& [name, floor] : row_store.column_floors) column_floors.set(name, floor.text());
  Json json = Json::object({{"copied_before", copied_before},
                            {"skipped_copy", skipped_copy},
                            {"requests_seen", requests_seen},
                            {"out_since_ms", out_since_ms},
                            {"trust", Json::object({{"store", row_store.store},
                                                    {"owed", row_store.backfill_due},
                                                    {"purge", row_store.purge},
                                                    {"floor", row_store.floor.text()},
                                                    {"columns", column_floors}})}});
  Json rewrite_list = Json::array();
  for (const Rewrite& rewrite : rewrites) rewrite_list.push(encode_rewrite(rewrite));
  json.set("rewrites", std::move(rewrite_list));
  json.set("truncated_by", truncated_by);
  json.set("dropped", Json::array_of(dropped));
  if (fingerprint) json.set("fingerprint", fingerprint->to_json());
  if (copy) json.set("copy", encode_copy(*copy, secret));
  return json;
}

TableProgress TableProgress::from_json(const Json& json, std::span<const std::string> secrets) {
  const Json& row_store = json["trust"];
  TableProgress progress{
      .row_store = {row_store["store"].text(), row_store["owed"].boolean(), position_of(row_store["floor"])},
      .copied_before = json["copied_before"].boolean(),
      .skipped_copy = json["skipped_copy"].boolean(),
      .requests_seen = json["requests_seen"].integer(),
      .out_since_ms = json["out_since_ms"].integer()};
  for (const std::string& name : row_store["columns"].keys())
    progress.row_store.column_floors[name] = position_of(row_store["columns"][name]);
  progress.row_store.purge = row_store["purge"].boolean();
  std::ranges::transform(json["rewrites"].items(), std::back_inserter(progress.rewrites), decode_rewrite);
  progress.truncated_by = static_cast<uint32_t>(json["truncated_by"].integer());
  for (const std::string& name : json["dropped"].texts()) progress.dropped.insert(name);
  if (json.has("fingerprint")) progress.fingerprint = Fingerprint::from_json(json["fingerprint"]);
  if (json.has("copy")) progress.copy = decode_copy(json["copy"], secrets);
  return progress;
}

}  // namespace connectors::postgres
