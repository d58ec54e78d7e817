#include "stream/marks.h"

#include <algorithm>
#include <array>

#include "schemas/versioned.h"

namespace stream {
namespace {

using base::Json;

constexpr int64_t kMarkFormat = 1;
constexpr std::array<std::string_view, 3> kKinds = {"claim", "fence", "commit"};

Json encode_table(const std::string& topic, const TableMark& table) {
  Json json = Json::object({{"topic", topic}, {"ends", Json::array_of(table.ends)}, {"version", table.schema_version}});
  if (table.copying) json.set("copying", true);
  if (table.dormant) json.set("dormant", true);
  if (!table.continues.empty()) json.set("continues", encode_offsets(table.continues));
  if (!table.side_of.empty()) json.set("side_of", table.side_of);
  if (!table.audience.empty()) json.set("audience", table.audience);
  if (!table.progress.empty()) json.set("progress", Json::unparsed(table.progress));
  return json;
}

TableMark decode_table(const Json& json) {
  TableMark table{.schema_version = static_cast<int32_t>(json["version"].integer()),
                  .copying = json["copying"].boolean(),
                  .progress = json["progress"].text(),
                  .dormant = json["dormant"].boolean(),
                  .continues = decode_offsets(json["continues"]),
                  .side_of = json["side_of"].text(),
                  .audience = json["audience"].text()};
  for (const Json& end : json["ends"].items()) table.ends.push_back(end.integer());
  return table;
}

}  // namespace

Json TableMark::parsed_progress() const { return Json::parse(progress).value_or(Json()); }

Json encode_offsets(const TopicOffsets& offsets) {
  Json json = Json::object();
  for (const auto& [topic, ends] : offsets) json.add(topic, Json::array_of(ends));
  return json;
}

TopicOffsets decode_offsets(const Json& json) {
  TopicOffsets offsets;
  for (size_t at = 0; at < json.keys().size(); ++at) {
    for (const Json& offset : json.items()[at].items()) offsets[json.keys()[at]].push_back(offset.integer());
  }
  return offsets;
}

const std::string& Mark::present_topic(const std::string& topic, int32_t partition, int64_t offset) const {
  // Several tables may have had the name in turn. The record is of the first that ended beyond it.
  const std::string* present = &topic;
  int64_t nearest = INT64_MAX;
  for (const auto& [own, table] : tables) {
    const auto ends = table.continues.find(topic);
    if (ends == table.continues.end() || partition >= std::ssize(ends->second)) continue;
    const int64_t end = ends->second[partition];
    if (offset >= end || end >= nearest) continue;
    nearest = end;
    present = &own;
  }
  return *present;
}

Json Origin::to_json() const {
  return Json::object({{"log_id", log_id},
                       {"system_id", system_id},
                       {"database", database},
                       {"slot", slot},
                       {"generation", generation},
                       {"timeline", timeline},
                       {"started", started},
                       {"address", address},
                       {"addresses", Json::array_of(addresses)}});
}

Origin Origin::from_json(const Json& json) {
  return {json["log_id"].text(),
          json["system_id"].text(),
          json["database"].text(),
          json["slot"].text(),
          static_cast<uint32_t>(json["generation"].integer()),
          static_cast<uint32_t>(json["timeline"].integer()),
          json["started"].text(),
          json["address"].text(),
          json["addresses"].texts()};
}

std::string encode_mark(const Mark& mark) {
  Json json = Json::object({{"format", kMarkFormat}, {"kind", kKinds.at(static_cast<size_t>(mark.kind))}});
  if (mark.kind == Mark::Kind::kClaim) return json.dump();
  json.set("epoch", mark.epoch.value);
  if (mark.kind == Mark::Kind::kCommit) {
    json.set("lsn", lsn_text(mark.lsn));
    json.set("copied", mark.copied);
    if (!mark.source_state.is_null()) json.set("notes", mark.source_state);
  }
  if (mark.origin) json.set("origin", mark.origin->to_json());
  Json tables = Json::array();
  for (const auto& [topic, table] : mark.tables) tables.push(encode_table(topic, table));
  json.set("tables", std::move(tables));
  return json.dump();
}

base::Result<Mark> decode_mark(std::string_view text) {
  WT_ASSIGN(const Json json, schemas::parse_versioned(text, "a record in a marks topic", kMarkFormat, "progress"));
  const auto* kind = std::ranges::find(kKinds, json["kind"].text());
  const std::optional<schemas::Lsn> lsn = schemas::parse_lsn(json["lsn"].text());
  if (kind == kKinds.end() || (*kind == "commit" && !lsn)) return base::fail("a record in a marks topic is damaged");
  Mark mark{.kind = static_cast<Mark::Kind>(kind - kKinds.begin()),
            .epoch = schemas::Epoch(json["epoch"].integer()),
            .lsn = lsn.value_or(schemas::Lsn()),
            .copied = json["copied"].unsigned_integer(),
            .source_state = json["notes"]};
  if (!json["origin"].is_null()) mark.origin = Origin::from_json(json["origin"]);
  for (const Json& table : json["tables"].items()) mark.tables[table["topic"].text()] = decode_table(table);
  return mark;
}

bool MarkState::apply(int64_t offset, const Mark& mark) {
  const schemas::Epoch epoch = mark.kind == Mark::Kind::kClaim ? schemas::Epoch(offset) : mark.epoch;
  if (epoch < newest_epoch_) return false;
  newest_epoch_ = epoch;
  // A checkpoint stands in for its epoch's fence where reading began after that.
  if (mark.kind == Mark::Kind::kFence || mark.origin) add_fence(mark);
  if (mark.kind != Mark::Kind::kCommit || (!mark.origin && !total_.origin)) return false;

  commit_offset_ = offset;
  if (mark.origin) {
    checkpoint_offset_ = offset;
    total_ = mark;
    return true;
  }
  total_.epoch = mark.epoch;
  total_.lsn = mark.lsn;
  total_.copied = mark.copied;
  total_.source_state = mark.source_state;
  for (const auto& [topic, changed] : mark.tables) {
    TableMark& table = total_.tables[topic];
    std::string progress = std::move(table.progress);
    table = changed;
    if (table.progress.empty()) table.progress = std::move(progress);
  }
  return true;
}

void MarkState::add_fence(const Mark& mark) {
  if (!fences_.empty() && fences_.back().epoch == mark.epoch) return;
  Mark& fence = fences_.emplace_back(Mark{.kind = Mark::Kind::kFence, .epoch = mark.epoch});
  for (const auto& [topic, table] : mark.tables) fence.tables[topic].ends = table.ends;
}

bool MarkState::is_void(const std::string& topic, int32_t partition, int64_t offset, schemas::Epoch epoch) const {
  if (fences_.empty() || epoch >= fences_.back().epoch) return false;
  const Mark& fence = *std::ranges::upper_bound(fences_, epoch, {}, &Mark::epoch);
  const auto table = fence.tables.find(topic);
  return table == fence.tables.end() || partition >= std::ssize(table->second.ends) ||
         offset >= table->second.ends[partition];
}

}  // namespace stream
