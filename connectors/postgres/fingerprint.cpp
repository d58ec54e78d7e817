#include "connectors/postgres/fingerprint.h"

#include <algorithm>
#include <set>

namespace connectors::postgres {
namespace {

using base::Json;

bool has_all(const std::vector<std::string>& whole, const std::vector<std::string>& part) {
  const std::set<std::string_view> present(whole.begin(), whole.end());
  return std::ranges::all_of(part, [&](const std::string& item) { return present.contains(item); });
}

}  // namespace

Json Fingerprint::to_json() const {
  return Json::object({{"identity", identity},
                       {"columns", Json::array_of(columns)},
                       {"filled", Json::array_of(filled)},
                       {"storage", storage},
                       {"definition", definition},
                       {"leaves", Json::array_of(leaves)},
                       {"labels", Json::array_of(labels)}});
}

Fingerprint Fingerprint::from_json(const Json& json) {
  return {json["identity"].text(),   json["columns"].texts(), json["filled"].texts(), json["storage"].text(),
          json["definition"].text(), json["leaves"].texts(),  json["labels"].texts()};
}

Repair repair_needed(const Fingerprint& from, const Fingerprint& to) {
  const bool rewritten = from.storage != to.storage && from.definition != to.definition;
  if (from.identity != to.identity || rewritten || !has_all(to.leaves, from.leaves) ||
      !has_all(to.labels, from.labels)) {
    return Repair::kReplace;
  }
  if (!has_all(to.columns, from.columns) || !has_all(from.filled, to.filled) || !has_all(from.leaves, to.leaves)) {
    return Repair::kRefill;
  }
  return Repair::kNone;
}

}  // namespace connectors::postgres
