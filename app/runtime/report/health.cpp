#include "app/runtime/report/health.h"

#include <algorithm>

namespace app {
namespace {

using base::Json;

HealthLevel level_in(const Json& json) {
  const auto* found = std::ranges::find(kHealthLevelNames, json["level"].text());
  return found == kHealthLevelNames.end() ? HealthLevel::kUnknown
                                          : static_cast<HealthLevel>(found - kHealthLevelNames.begin());
}

}  // namespace

Json Health::to_json() const {
  Json list = Json::array();
  for (const Problem& problem : problems) {
    list.push(Json::object({{"level", level_name(problem.level)},
                            {"kind", problem.kind},
                            {"message", problem.message},
                            {"fix", problem.fix}}));
  }
  return Json::object({{"level", level_name(level)}, {"label", label}, {"problems", std::move(list)}});
}

Health Health::from_json(const Json& json) {
  Health health{level_in(json), json.has("label") ? json["label"].text() : "unknown"};
  for (const Json& problem : json["problems"].items()) {
    health.problems.push_back(
        {level_in(problem), problem["kind"].text(), problem["message"].text(), problem["fix"].text()});
  }
  return health;
}

}  // namespace app
