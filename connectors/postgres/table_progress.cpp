#include "connectors/postgres/table_progress.h"

namespace connectors::postgres {
namespace {

using base::Json;

/// Past this, reading the whole table again is the smaller burden on the marks.
constexpr size_t kMaxWantedKeys = 1000;

}  // namespace

void TableProgress::require(Repair repair) {
  if (repair == Repair::kNone || (repair == Repair::kReshape && copy)) return;
  const bool announce = repair == Repair::kReplace || (copy && copy->announce);
  copy = CopyProgress{.announce = announce, .scan = repair != Repair::kReshape};
  if (copy->scan) skipped_copy = false;
}

Repair TableProgress::want(KeyValues key) {
  copy->wanted.insert(std::move(key));
  return copy->wanted.size() > kMaxWantedKeys ? Repair::kRefill : Repair::kNone;
}

Json TableProgress::to_json() const {
  Json json = Json::object({{"copied_before", copied_before}, {"skipped_copy", skipped_copy}});
  if (fingerprint) json.set("fingerprint", fingerprint->to_json());
  if (copy) {
    Json wanted = Json::array();
    for (const KeyValues& key : copy->wanted) wanted.push(Json::array_of(key));
    json.set("copy", Json::object({{"announce", copy->announce},
                                   {"scan", copy->scan},
                                   {"cursor", Json::array_of(copy->cursor)},
                                   {"wanted", wanted},
                                   {"rows", copy->rows}}));
  }
  return json;
}

TableProgress TableProgress::from_json(const Json& json) {
  TableProgress progress{.copied_before = json["copied_before"].boolean(),
                         .skipped_copy = json["skipped_copy"].boolean()};
  if (json.has("fingerprint")) progress.fingerprint = Fingerprint::from_json(json["fingerprint"]);
  if (const Json& copy = json["copy"]; !copy.is_null()) {
    progress.copy = {.announce = copy["announce"].boolean(),
                     .scan = copy["scan"].boolean(),
                     .cursor = copy["cursor"].texts(),
                     .rows = copy["rows"].unsigned_integer()};
    for (const Json& key : copy["wanted"].items()) progress.copy->wanted.insert(key.texts());
  }
  return progress;
}

}  // namespace connectors::postgres
