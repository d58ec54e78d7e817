#include "sinks/keyed/state/sink_state.h"

#include <algorithm>
#include <array>

#include "schemas/versioned.h"

namespace sinks::keyed {
namespace {

using base::Json;
using base::Result;

constexpr int64_t kStateFormat = 1;
constexpr std::string_view kTablePrefix = "table/";
constexpr std::string_view kRebuildPrefix = "rebuild/";
constexpr std::array<std::string_view, 4> kPhases = {"awaiting", "filling", "complete", "outdated"};

base::Failure damaged(std::string_view name) {
  return base::fail("the sink's record '{}' in the target is damaged", name)
      .fix("remove the sink's state from the target, and it builds its tables again");
}

Json encode_error(const base::Error& error) { return Json::object({{"message", error.message}, {"fix", error.fix}}); }

base::Error decode_error(const Json& json) { return {.message = json["message"].text(), .fix = json["fix"].text()}; }

Json encode_copy(const std::optional<KeptCopy>& kept) {
  if (!kept) return {};
  const Layout& layout = kept->copy.layout;
  return Json::object({{"id", kept->copy.id},
                       {"phase", kPhases.at(static_cast<size_t>(kept->phase))},
                       {"used", kept->is_used},
                       {"filter", kept->filter},
                       {"place", layout.place},
                       {"settings", layout.settings},
                       {"identity", Json::array_of(layout.identity)},
                       {"shape", Json::unparsed(schemas::encode_schema(kept->copy.shape))}});
}

Result<std::optional<KeptCopy>> decode_copy(const Json& json, std::string_view name) {
  if (json.is_null()) return std::nullopt;
  const auto* phase = std::ranges::find(kPhases, json["phase"].text());
  if (phase == kPhases.end()) return damaged(name);
  WT_ASSIGN(schemas::TableSchema shape, schemas::decode_schema(json["shape"].dump()));
  Layout layout{json["place"].text(), json["settings"]};
  for (const Json& column : json["identity"].items()) {
    if (column.unsigned_integer() >= shape.columns.size()) return damaged(name);
    layout.identity.push_back(column.unsigned_integer());
  }
  return KeptCopy{{json["id"].text(), std::move(shape), std::move(layout)},
                  json["filter"].text(),
                  static_cast<KeptCopy::Phase>(phase - kPhases.begin()),
                  json["used"].boolean()};
}

Result<TableState> decode_table(const Json& json, std::string_view name) {
  TableState table{.name = json["name"].text(),
                   .retired = json["retired"].texts(),
                   .offsets = stream::decode_offsets(json["offsets"]),
                   .mark_offset = json["mark"].integer(),
                   .records = json["records"].unsigned_integer(),
                   .continues = stream::decode_offsets(json["continues"]),
                   .rereads = json["rereads"].integer(),
                   .is_being_copied = json["copying"].boolean(),
                   .is_left_out = json["left_out"].boolean(),
                   .is_truncated = json["truncated"].boolean(),
                   .reason = json["reason"].text(),
                   .is_requested = json["requested"].boolean(),
                   .has_postponed_rows = json["postponed"].boolean(),
                   .has_more_rejected = json["more_rejected"].boolean()};
  WT_ASSIGN(table.live, decode_copy(json["live"], name));
  WT_ASSIGN(table.next, decode_copy(json["next"], name));
  for (const std::string& column : json["masks"].keys()) table.masks[column] = json["masks"][column].text();
  if (!json["error"].is_null()) table.error = decode_error(json["error"]);
  for (const std::string& key : json["rejected"].keys()) table.rejected[key] = decode_error(json["rejected"][key]);
  return table;
}

}  // namespace

std::string SinkPosition::encode() const {
  return Json::object({{"format", kStateFormat},
                       {"origin", origin.to_json()},
                       {"mark", mark_offset},
                       {"generation", generation},
                       {"lsn", lsn.value}})
      .dump();
}

std::string TableState::record_name(const std::string& topic) { return std::string(kTablePrefix) + topic; }

std::string TableState::encode() const {
  Json rules = Json::object();
  for (const auto& [column, rule] : masks) rules.add(column, rule);
  Json rows = Json::object();
  for (const auto& [key, why] : rejected) rows.add(key, encode_error(why));
  return Json::object({{"format", kStateFormat},
                       {"name", name},
                       {"retired", Json::array_of(retired)},
                       {"offsets", stream::encode_offsets(offsets)},
                       {"mark", mark_offset},
                       {"records", records},
                       {"continues", stream::encode_offsets(continues)},
                       {"masks", rules},
                       {"rereads", rereads},
                       {"copying", is_being_copied},
                       {"left_out", is_left_out},
                       {"truncated", is_truncated},
                       {"reason", reason},
                       {"requested", is_requested},
                       {"postponed", has_postponed_rows},
                       {"error", error ? encode_error(*error) : Json()},
                       {"rejected", rows},
                       {"more_rejected", has_more_rejected},
                       {"live", encode_copy(live)},
                       {"next", encode_copy(next)}})
      .dump();
}

Result<SinkState> SinkState::decode(const StateRecords& records) {
  SinkState state;
  for (const auto& [name, text] : records) {
    WT_ASSIGN(const Json json,
              schemas::parse_versioned(text, fmt::format("the sink's record '{}' in the target", name), kStateFormat));
    if (name == SinkPosition::kRecordName) {
      state.position = {stream::Origin::from_json(json["origin"]), json["mark"].integer(),
                        static_cast<uint32_t>(json["generation"].integer()),
                        schemas::Lsn(json["lsn"].unsigned_integer())};
    } else if (name.starts_with(kTablePrefix)) {
      WT_ASSIGN(state.tables[name.substr(kTablePrefix.size())], decode_table(json, name));
    }
  }
  return state;
}

std::string rebuild_request(const std::string& topic) { return std::string(kRebuildPrefix) + topic; }

std::optional<std::string> topic_to_rebuild(std::string_view request) {
  if (!request.starts_with(kRebuildPrefix)) return std::nullopt;
  return std::string(request.substr(kRebuildPrefix.size()));
}

base::Failure same_place(const std::string& other, const Copy& copy) {
  return base::fail("tables {} and {} would both be {} in the target", other, copy.shape.name.text(), copy.layout.place)
      .fix("give one of them another place, with `rename` or the settings of the sink");
}

}  // namespace sinks::keyed
