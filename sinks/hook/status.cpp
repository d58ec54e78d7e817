#include "sinks/hook/status.h"

#include "base/tasks/optional_json.h"

namespace sinks::hook {

base::Json GapStatus::to_json() const {
  return base::Json::object({{"tables", base::Json::array_of(tables)},
                             {"from", base::json_or_null(from)},
                             {"to", to},
                             {"reason", reason},
                             {"text", text}});
}

void HookStatus::add_to_json(base::Json& entry) const {
  entry.set("next_attempt", base::json_or_null(next_attempt));
  base::Json list = base::Json::array();
  for (const GapStatus& gap : gaps) list.push(gap.to_json());
  entry.set("gaps", std::move(list));
}

std::shared_ptr<const HookStatus> HookStatus::from_json(const base::Json& entry) {
  if (!entry.has("gaps")) return nullptr;
  auto status = std::make_shared<HookStatus>();
  status->next_attempt = base::optional_text(entry["next_attempt"]);
  for (const base::Json& gap : entry["gaps"].items()) {
    status->gaps.push_back({gap["tables"].texts(), base::optional_text(gap["from"]), gap["to"].text(),
                            gap["reason"].text(), gap["text"].text()});
  }
  return status;
}

}  // namespace sinks::hook
