#include "app/cli/cluster/quota.h"

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "base/config/units.h"

namespace app {
namespace {

using base::Json;
using base::Result;

Result<Json> parse_rate(std::string_view flag, std::string_view text) {
  if (text == "unlimited") return Json(text);
  const int64_t bytes = base::parse_size(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text).value_or(0);
  if (bytes > 0) return Json(bytes);
  return base::bad_usage("{}: '{}' is no rate", flag, text)
      .fix("give a size for each second, such as 10MB, or unlimited");
}

std::string quota_table(const std::vector<Json>& quotas) {
  const auto cell = [](const Json& rate) -> std::string {
    if (rate.is_null()) return "-";
    return rate.text() == "unlimited" ? rate.text() : base::size_text(rate.integer()) + "/s";
  };
  std::vector<std::vector<std::string>> rows = {{"USER", "PRODUCE", "FETCH"}};
  for (const Json& quota : quotas) rows.push_back({quota["user"].text(), cell(quota["produce"]), cell(quota["fetch"])});
  return printable(format_table(rows));
}

Result<> post_quota(const QuotaArguments& arguments, const Json& request) {
  WT_ASSIGN(const Json quota, http_act(arguments.server, "/v1/quotas/set", request));
  print_line(arguments.json ? quota.dump() : quota_table({quota}));
  return {};
}

}  // namespace

Result<> quota_list_command(const QuotaArguments& arguments) {
  WT_ASSIGN(const std::string body, http_get(arguments.server, "/v1/quotas"));
  WT_ASSIGN(const Json answer, Json::parse(body));
  print_line(arguments.json ? answer.dump() : quota_table(answer["quotas"].items()));
  return {};
}

Result<> quota_set_command(const QuotaArguments& arguments) {
  if (arguments.produce.empty() && arguments.fetch.empty())
    return base::bad_usage("there is nothing to set").fix("give --produce or --fetch");
  Json request = Json::object({{"user", arguments.user}});
  for (const auto& [key, text] : {std::pair{"produce", arguments.produce}, {"fetch", arguments.fetch}}) {
    if (text.empty()) continue;
    WT_ASSIGN(const Json rate, parse_rate(fmt::format("--{}", key), text));
    request.set(key, rate);
  }
  return post_quota(arguments, request);
}

Result<> quota_remove_command(const QuotaArguments& arguments) {
  Json request = Json::object({{"user", arguments.user}});
  if (arguments.only_produce || !arguments.only_fetch) request.set("produce", Json());
  if (arguments.only_fetch || !arguments.only_produce) request.set("fetch", Json());
  return post_quota(arguments, request);
}

}  // namespace app
