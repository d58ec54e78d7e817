#include "sinks/hook/status.h"

#include "base/tasks/optional_json.h"

namespace sinks::hook {

base::Json GapStatus::to_json() const {
  base::Json rows = base::Json::array();
  for (const std::string& key : keys) rows.push(base::Json::parse(key).value_or(base::Json(key)));
  return base::Json::object({{"tables", base::Json::array_of(tables)},
                             {"from", base::json_or_null(from)},
                             {"to", to},
                             {"reason", reason},
                             {"text", text},
                             {"keys", rows}});
}

void HookStatus::add_to_json(base::Json& entry) const {
  entry.set("next_attempt", base::json_or_null(next_attempt));
  base::Json list = base::Json::array();
  for (const GapStatus& gap : gaps) list.push(gap.to_json());
  entry.set("gaps", std::move(list));
  entry.set("notices", base::Json::array_of(notices));
}

std::shared_ptr<const HookStatus> HookStatus::from_json(const base::Json& entry) {
  if (!entry.has("gaps")) return nullptr;
  auto status = std::make_shared<HookStatus>();
  status->next_attempt = base::optional_text(entry["next_attempt"]);
  for (const base::Json& gap : entry["gaps"].items()) {
    status->gaps.push_back({gap["tables"].texts(), base::optional_text(gap["from"]), gap["to"].text(),
                            gap["reason"].text(), gap["text"].text()});
    for (const base::Json& key : gap["keys"].items()) status->gaps.back().keys.push_back(key.dump());
  }
  status->notices = entry["notices"].texts();
  return status;
}

}  // namespace sinks::hook
