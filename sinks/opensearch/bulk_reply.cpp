#include "sinks/opensearch/bulk_reply.h"

#include <simdjson.h>

#include "base/net/http_status.h"

namespace sinks::opensearch {
namespace {

constexpr int64_t kHighestStatus = 599;

base::Failure unreadable_reply() {
  return base::transient("the reply to a bulk request does not tell what became of each document")
      .fix("check that the URL is that of the server's REST API, and that no proxy changes its replies");
}

}  // namespace

base::Result<std::vector<FailedItem>> read_bulk_reply(const std::string& body, size_t actions) {
  simdjson::dom::parser parser;
  simdjson::dom::array items;
  if (parser.parse(body)["items"].get(items) != simdjson::SUCCESS) return unreadable_reply();
  std::vector<FailedItem> failed;
  size_t place = 0;
  for (const simdjson::dom::element item : items) {
    simdjson::dom::object by_action;
    if (item.get(by_action) != simdjson::SUCCESS || by_action.size() != 1) return unreadable_reply();
    const auto [action, outcome] = *by_action.begin();
    int64_t status = 0;
    if (outcome["status"].get(status) != simdjson::SUCCESS || status < 0 || status > kHighestStatus)
      return unreadable_reply();
    simdjson::dom::element error;
    if (outcome["error"].get(error) == simdjson::SUCCESS) {
      const base::Json details = base::Json::parse(simdjson::minify(error)).value_or(base::Json());
      failed.push_back({place, ServerError::of(static_cast<int>(status), details)});
    } else if (status / 100 != 2 && !(action == "delete" && status == base::http::kNotFound)) {
      failed.push_back({place, {static_cast<int>(status)}});
    }
    ++place;
  }
  if (place != actions) return unreadable_reply();
  return failed;
}

}  // namespace sinks::opensearch
