#include "sinks/hook/status.h"

#include <algorithm>

#include "base/tasks/optional_json.h"

namespace sinks::hook {

base::Json GapStatus::to_json() const {
  base::Json rows = base::Json::array();
  for (const std::string& key : keys) rows.push(base::Json::parse(key).value_or(base::Json(key)));
  return base::Json::object({{"id", id},
                             {"tables", base::Json::array_of(tables)},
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
  if (is_stopped_by_gap) entry.set("stopped_by_gap", true);
  if (missing_table)
    entry.set("missing_table", base::Json::object({{"message", missing_table->message}, {"fix", missing_table->fix}}));
  if (requests) {
    entry.set("requests", base::Json::object({{"count", requests->count},
                                              {"failed", requests->failed},
                                              {"median_seconds", requests->median_seconds},
                                              {"p99_seconds", requests->p99_seconds}}));
  }
  if (reply) entry.set("reply", *reply);
  if (batch_wait_seconds > 0) entry.set("batch_wait_seconds", batch_wait_seconds);
}

std::shared_ptr<const base::StatusDetails> HookStatus::plus(const base::StatusDetails& other) const {
  const auto* theirs = dynamic_cast<const HookStatus*>(&other);
  if (theirs == nullptr || !theirs->requests) return nullptr;
  auto sum = std::make_shared<HookStatus>(*this);
  const RequestTimes own = requests.value_or(RequestTimes());
  sum->requests = {own.count + theirs->requests->count, own.failed + theirs->requests->failed,
                   std::max(own.median_seconds, theirs->requests->median_seconds),
                   std::max(own.p99_seconds, theirs->requests->p99_seconds)};
  return sum;
}

std::shared_ptr<const HookStatus> HookStatus::from_json(const base::Json& entry) {
  if (!entry.has("gaps")) return nullptr;
  auto status = std::make_shared<HookStatus>();
  status->next_attempt = base::optional_text(entry["next_attempt"]);
  for (const base::Json& gap : entry["gaps"].items()) {
    status->gaps.push_back({gap["tables"].texts(), base::optional_text(gap["from"]), gap["to"].text(),
                            gap["reason"].text(), gap["text"].text()});
    status->gaps.back().id = gap["id"].text();
    for (const base::Json& key : gap["keys"].items()) status->gaps.back().keys.push_back(key.dump());
  }
  status->notices = entry["notices"].texts();
  status->is_stopped_by_gap = entry["stopped_by_gap"].boolean();
  if (const base::Json& missing = entry["missing_table"]; !missing.is_null())
    status->missing_table = base::fail("{}", missing["message"].text()).fix("{}", missing["fix"].text()).error();
  const auto seconds = [](const base::Json& json) { return base::optional_number<double>(json).value_or(0); };
  if (const base::Json& times = entry["requests"]; !times.is_null()) {
    status->requests = {times["count"].integer(), times["failed"].integer(), seconds(times["median_seconds"]),
                        seconds(times["p99_seconds"])};
  }
  status->reply = base::optional_text(entry["reply"]);
  status->batch_wait_seconds = seconds(entry["batch_wait_seconds"]);
  return status;
}

}  // namespace sinks::hook
