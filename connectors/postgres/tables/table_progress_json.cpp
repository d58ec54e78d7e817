/// The stored form of TableProgress.

#include <algorithm>

#include "base/crypto/cipher.h"
#include "connectors/postgres/tables/table_progress.h"

namespace connectors::postgres {
namespace {

using base::Json;
using schemas::Position;

constexpr std::array<std::string_view, 6> kCopyKinds = {"log", "reshape", "fill", "compare", "partitions", "backfill"};

Json encode_copy(const CopyProgress& copy, std::string_view secret) {
  Json ranges = Json::array();
  for (const auto& [after, through] : copy.ranges) {
    ranges.push(Json::object({{"after", Json::array_of(after)}, {"through", Json::array_of(through)}}));
  }
  Json wanted = Json::array();
  for (const KeyValues& key : copy.wanted) wanted.push(Json::array_of(key));
  const Json keys = Json::object({{"ranges", ranges}, {"wanted", wanted}});
  return Json::object({{"announce", copy.announce},
                       {"kind", kCopyKinds.at(static_cast<size_t>(copy.kind))},
                       {"unsure_from", copy.unsure_from ? Json(copy.unsure_from->text()) : Json()},
                       {"rows", copy.rows},
                       {"began", copy.began ? Json(copy.began->text()) : Json()},
                       {"keys", secret.empty() ? keys : Json(base::encrypt(secret, keys.dump()))}});
}

CopyProgress decode_copy(const Json& json, std::span<const std::string> secrets) {
  // Release 0.1.0 had only these two kinds.
  const auto* kind = std::ranges::find(kCopyKinds, json["kind"].text());
  CopyProgress copy{.kind = kind != kCopyKinds.end()   ? static_cast<CopyProgress::Kind>(kind - kCopyKinds.begin())
                            : json["silent"].boolean() ? CopyProgress::Kind::kFill
                                                       : CopyProgress::Kind::kLog,
                    .announce = json["announce"].boolean(),
                    .unsure_from = Position::parse(json["unsure_from"].text())};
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

Json encode_all_bounds(const std::vector<schemas::PartitionBounds>& all) {
  Json json = Json::array();
  for (const schemas::PartitionBounds& bounds : all) json.push(schemas::encode_bounds(bounds));
  return json;
}

Json encode_partitions(const PartitionChanges& changes) {
  return Json::object({{"removed", encode_all_bounds(changes.removed)},
                       {"removed_oids", Json::array_of(changes.removed_oids)},
                       {"attached_oids", Json::array_of(changes.attached_oids)},
                       {"covered", encode_all_bounds(changes.covered)}});
}

PartitionChanges decode_partitions(const Json& json) {
  PartitionChanges changes;
  std::ranges::transform(json["removed"].items(), std::back_inserter(changes.removed), schemas::decode_bounds);
  std::ranges::transform(json["covered"].items(), std::back_inserter(changes.covered), schemas::decode_bounds);
  for (const Json& oid : json["removed_oids"].items()) changes.removed_oids.insert(oid.text());
  for (const Json& oid : json["attached_oids"].items()) changes.attached_oids.insert(oid.text());
  return changes;
}

void encode_backfills(const TableProgress& progress, Json& json) {
  if (progress.backfills_seen == 0) return;
  Json queued = Json::array();
  for (const stream::BackfillRequest& request : progress.backfills) queued.push(request.to_json());
  Json ended = Json::object();
  for (const auto& [audience, outcome] : progress.backfilled)
    ended.set(audience, Json::object({{"request", outcome.request}, {"error", outcome.error}, {"rows", outcome.rows}}));
  json.set("backfills", Json::object({{"seen", progress.backfills_seen}, {"queued", queued}, {"ended", ended}}));
}

void decode_backfills(const Json& json, TableProgress& progress) {
  progress.backfills_seen = json["seen"].integer();
  std::ranges::transform(json["queued"].items(), std::back_inserter(progress.backfills),
                         stream::BackfillRequest::from_json);
  for (const std::string& audience : json["ended"].keys())
    progress.backfilled[audience] = {json["ended"][audience]["request"].integer(),
                                     json["ended"][audience]["error"].text(),
                                     json["ended"][audience]["rows"].unsigned_integer()};
}

/// Release 0.1.0 stored the columns' floors by name, and did not say whether the store was partial.
void migrate_row_store(const Json& json, TableProgress& progress) {
  if (!json.has("columns") || !progress.fingerprint) return;
  progress.row_store.partial = progress.copy.has_value();
  for (const std::string& name : json["columns"].keys()) {
    if (const ColumnFingerprint* column = progress.fingerprint->column(name))
      progress.row_store.column_floors[column->number] =
          Position::parse(json["columns"][name].text()).value_or(Position());
  }
}

}  // namespace

Json TableProgress::to_json(std::string_view secret) const {
  Json json = Json::object({{"copied_before", copied_before},
                            {"skipped_copy", skipped_copy},
                            {"requests_seen", requests_seen},
                            {"out_since_ms", out_since_ms},
                            {"trust", row_store.to_json()},
                            {"truncated_by", truncated_by},
                            {"settled_number", settled_number}});
  Json rewrite_list = Json::array();
  for (const Rewrite& rewrite : rewrites) rewrite_list.push(encode_rewrite(rewrite));
  json.set("rewrites", std::move(rewrite_list));
  if (fingerprint) json.set("fingerprint", fingerprint->to_json());
  if (copy) json.set("copy", encode_copy(*copy, secret));
  if (!repair_reason.empty()) json.set("repair_reason", repair_reason);
  if (suspended) json.set("suspended", encode_copy(*suspended, secret));
  if (partitions != PartitionChanges()) json.set("partitions", encode_partitions(partitions));
  if (!keys_respelled_at.empty()) json.set("keys_respelled_at", Json::array_of(keys_respelled_at));
  if (first_rows_are_inserts) json.set("first_rows_are_inserts", true);
  if (rereads > 0) json.set("rereads", rereads);
  if (is_early) json.set("early", true);
  if (is_outbox) json.set("outbox", true);
  encode_backfills(*this, json);
  return json;
}

TableProgress TableProgress::from_json(const Json& json, std::span<const std::string> secrets) {
  TableProgress progress{.repair_reason = json["repair_reason"].text(),
                         .partitions = decode_partitions(json["partitions"]),
                         .row_store = RowStoreState::from_json(json["trust"]),
                         .truncated_by = static_cast<uint32_t>(json["truncated_by"].integer()),
                         .rereads = json["rereads"].integer(),
                         .settled_number = static_cast<int32_t>(json["settled_number"].integer()),
                         .copied_before = json["copied_before"].boolean(),
                         .skipped_copy = json["skipped_copy"].boolean(),
                         .first_rows_are_inserts = json["first_rows_are_inserts"].boolean(),
                         .is_early = json["early"].boolean(),
                         .is_outbox = json["outbox"].boolean(),
                         .requests_seen = json["requests_seen"].integer(),
                         .out_since_ms = json["out_since_ms"].integer()};
  std::ranges::transform(json["rewrites"].items(), std::back_inserter(progress.rewrites), decode_rewrite);
  for (const Json& offset : json["keys_respelled_at"].items()) progress.keys_respelled_at.push_back(offset.integer());
  if (json.has("fingerprint")) progress.fingerprint = Fingerprint::from_json(json["fingerprint"]);
  if (json.has("copy")) progress.copy = decode_copy(json["copy"], secrets);
  if (json.has("suspended")) progress.suspended = decode_copy(json["suspended"], secrets);
  decode_backfills(json["backfills"], progress);
  migrate_row_store(json["trust"], progress);
  return progress;
}

}  // namespace connectors::postgres
