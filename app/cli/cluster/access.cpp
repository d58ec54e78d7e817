#include "app/cli/cluster/access.h"

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/node/credentials.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr size_t kPasswordBytes = 16;

Result<Json> get(const std::string& server, const std::string& path) {
  WT_ASSIGN(const std::string body, http_get(server, path));
  return Json::parse(body);
}

Result<> edit_user(const UserArguments& arguments, const std::string& action, bool makes_password) {
  Json request = Json::object({{"name", arguments.name}});
  if (!arguments.role.empty()) request.set("role", arguments.role);
  if (makes_password) request.set("password", base::random_hex(kPasswordBytes));
  if (!arguments.password_file.empty()) {
    WT_ASSIGN(const std::string password, read_secret("--new-password-file", arguments.password_file));
    request.set("password", password);
  }
  WT_ASSIGN(Json user, http_act(arguments.server, "/v1/users/" + action, request));
  if (makes_password) user.set("password", request["password"]);
  if (arguments.json) {
    print_line(user.dump());
    return {};
  }
  // Only the password goes to standard output, so that it can be redirected into a file.
  fmt::print(stderr, "{}\n",
             action == "delete" ? fmt::format("Deleted user {} and its ACLs.", arguments.name)
                                : fmt::format("User {} has the role {}.{}", arguments.name, user["role"].text(),
                                              makes_password ? " Its password is shown only this once." : ""));
  if (makes_password) print_line(user["password"].text());
  return {};
}

void print_acls(const Json& answer, bool json) {
  std::vector<std::vector<std::string>> rows = {{"USER", "PERMISSION", "OPERATION", "RESOURCE", "FROM"}};
  for (const Json& acl : answer["acls"].items()) {
    const std::string& kind = acl["resource"].text();
    rows.push_back({acl["user"].text(), acl["deny"].boolean() ? "deny" : "allow", acl["operation"].text(),
                    kind == "cluster"
                        ? kind
                        : fmt::format("{} {}{}", kind, acl["name"].text(), acl["prefix"].boolean() ? "*" : ""),
                    acl["host"].text()});
  }
  print_line(json ? answer.dump() : printable(format_table(rows)));
}

}  // namespace

Result<> user_list_command(const UserArguments& arguments) {
  WT_ASSIGN(const Json answer, get(arguments.server, "/v1/users"));
  std::vector<std::vector<std::string>> rows = {{"USER", "ROLE", "LOGS IN BY"}};
  for (const Json& user : answer["users"].items()) {
    const std::string mechanisms = base::join(user["mechanisms"].texts(), ", ");
    rows.push_back({user["name"].text(), user["role"].text(), mechanisms.empty() ? "certificate" : mechanisms});
  }
  print_line(arguments.json ? answer.dump() : printable(format_table(rows)));
  return {};
}

Result<> user_create_command(const UserArguments& arguments) {
  return edit_user(arguments, "create", arguments.password_file.empty() && !arguments.no_password);
}

Result<> user_alter_command(const UserArguments& arguments) {
  if (arguments.role.empty() && arguments.password_file.empty() && !arguments.new_password) {
    return base::bad_usage("there is nothing to change").fix("give --role, --new-password or --new-password-file");
  }
  return edit_user(arguments, "alter", arguments.new_password);
}

Result<> user_delete_command(const UserArguments& arguments) { return edit_user(arguments, "delete", false); }

Result<> acl_list_command(const AclArguments& arguments) {
  WT_ASSIGN(const Json answer, get(arguments.server, "/v1/acls"));
  Json shown = Json::array();
  for (const Json& acl : answer["acls"].items()) {
    if (arguments.user.empty() || acl["user"].text() == arguments.user || acl["user"].text() == "*") shown.push(acl);
  }
  print_acls(Json::object({{"acls", shown}}), arguments.json);
  return {};
}

Result<> acl_edit_command(const AclArguments& arguments, const std::string& action) {
  std::vector<std::pair<const char*, std::string_view>> resources;
  resources.reserve(arguments.topics.size() + arguments.groups.size() + arguments.transactional_ids.size() + 1);
  for (const std::string& topic : arguments.topics) resources.emplace_back("topic", topic);
  for (const std::string& group : arguments.groups) resources.emplace_back("group", group);
  for (const std::string& id : arguments.transactional_ids) resources.emplace_back("transactional-id", id);
  if (arguments.cluster) resources.emplace_back("cluster", "");
  if (resources.empty())
    return base::bad_usage("it names no resource").fix("add --topic, --group, --transactional-id or --cluster");
  Json acls = Json::array();
  for (const auto& [kind, name] : resources) {
    const bool is_prefix = name.size() > 1 && name.ends_with('*');
    if (name.find('*') < name.size() - 1)
      return base::bad_usage("in '{}', * is not at the end", name).fix("write a name, or a prefix and *");
    for (const std::string& operation : arguments.operations) {
      acls.push(Json::object({{"user", arguments.user},
                              {"deny", arguments.deny},
                              {"operation", base::to_lower(operation)},
                              {"resource", kind},
                              {"name", name.substr(0, name.size() - (is_prefix ? 1 : 0))},
                              {"prefix", is_prefix},
                              {"host", arguments.host}}));
    }
  }
  WT_ASSIGN(const Json answer, http_act(arguments.server, "/v1/acls/" + action, Json::object({{"acls", acls}})));
  if (!arguments.json) print_line(action == "add" ? "Added:" : "Removed:");
  print_acls(answer, arguments.json);
  return {};
}

}  // namespace app
