#include "app/api/quota_routes.h"

#include "app/api/request_fields.h"
#include "app/http/request_keys.h"
#include "base/text/command_text.h"
#include "controller/metadata/access.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using controller::Quota;

constexpr std::string_view kUnlimitedRate = "unlimited";
/// Kafka's protocol carries a rate as a floating-point number, which is exact up to here.
constexpr int64_t kHighestRate = int64_t{1} << 53;

Json quota_json(const std::string& user, const Quota& quota) {
  Json entry = Json::object({{"user", user}});
  for (const controller::Direction direction : controller::kDirections) {
    const std::optional<int64_t> rate = quota[direction];
    entry.set(std::string(direction_name(direction)), !rate                        ? Json()
                                                      : *rate == Quota::kUnlimited ? Json(kUnlimitedRate)
                                                                                   : Json(*rate));
  }
  return entry;
}

Result<Json> list_quotas(broker::Node& node, const Json& /*request*/) {
  const controller::Quotas quotas = node.quotas();
  Json listed = Json::array();
  for (const auto& [user, quota] : quotas.by_user) listed.push(quota_json(user, quota));
  return Json::object({{"quotas", listed}});
}

Result<std::optional<int64_t>> rate_field(const Json& request, std::string_view key) {
  if (request[key].is_null()) return std::nullopt;
  if (request[key].text() == kUnlimitedRate) return Quota::kUnlimited;
  const std::optional<int64_t> rate = count_field(request, key).value_or(0);
  if (rate >= 1 && rate <= kHighestRate) return rate;
  return base::bad_usage("'{}' must be bytes a second from 1 to {}, \"unlimited\" or null", key, kHighestRate);
}

Result<Json> set_quota(broker::Node& node, const Json& request) {
  WT_TRY(expect_keys(request, {"user", "produce", "fetch"}));
  WT_ASSIGN(const std::string user, text_field(request, "user"));
  controller::QuotaEdit edit;
  for (const controller::Direction direction : controller::kDirections) {
    if (!request.has(direction_name(direction))) continue;
    WT_ASSIGN(edit[direction], rate_field(request, direction_name(direction)));
  }
  if (user.empty() || edit.empty()) return base::bad_usage("the request needs a 'user', and 'produce' or 'fetch'");

  // Otherwise a typo would pass for a change.
  if (!node.quotas().by_user.contains(user)) {
    if (std::ranges::none_of(edit, [](const auto& entry) { return entry.second.has_value(); }))
      return base::fail("there is no quota for {}", user).fix("`{}` shows them", base::waltide_command("quota list"));
    bool is_known =
        user == controller::kEveryUser || user == controller::kAnonymousUser || user == controller::kBuiltInUser;
    node.inspect_access([&](const controller::Access& access) { is_known |= access.find_user(user) != nullptr; });
    if (!is_known)
      return base::fail("there is no user {}", user).fix("`{}` shows them", base::waltide_command("user list"));
  }
  WT_TRY(node.edit_quota(user, edit));
  return quota_json(user, node.quotas().of(user));
}

}  // namespace

void add_quota_routes(HttpServer::Routes& routes, broker::Node* node) {
  const auto add = [&](std::map<std::string, HttpServer::Handler>& method, const char* path,
                       Result<Json> (*act)(broker::Node&, const Json&)) {
    routes.needs[path] = HttpServer::Permission::kAdminister;
    method[path] = action([node, act](const Json& request) -> Result<Json> {
      if (node != nullptr) return act(*node, request);
      return base::fail("this process only runs a pipeline").fix("give --server the HTTP address of a node");
    });
  };
  add(routes.get, "/v1/quotas", list_quotas);
  add(routes.post, "/v1/quotas/set", set_quota);
}

}  // namespace app
