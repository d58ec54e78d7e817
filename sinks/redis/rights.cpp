#include "sinks/redis/rights.h"

#include <set>

#include "base/text/text.h"
#include "sinks/redis/scripts.h"
#include "sinks/redis/settings.h"

namespace sinks::redis {
namespace {

using base::Result;

struct Right {
  std::string command;
  std::string key;      ///< One that the command is run on.
  std::string pattern;  ///< Of all such keys.
};

std::vector<std::string> commands_on_rows(const Settings& settings) {
  if (settings.mode == Mode::kInvalidate) return {"UNLINK"};
  if (settings.mode == Mode::kStream) return {"EXISTS", "TYPE", "UNLINK", "XADD", "XTRIM"};
  if (settings.expiry.count() > 0) return {"EXISTS", "MGET", "UNLINK", "SET"};
  return {"EXISTS", "MGET", "UNLINK", "MSET", "MSETNX"};
}

std::vector<Right> needed_rights(const State& state, std::span<const keyed::Copy> copies) {
  std::vector<Right> rights;
  const std::string own = std::string(kOwnPrefix) + "*";
  for (const char* command : {"HGET", "HMGET", "HGETALL", "HEXISTS", "HSET", "HDEL", "HINCRBY"})
    rights.push_back({command, state.key(), own});
  for (const char* command : {"SADD", "SREM", "SMEMBERS"}) rights.push_back({command, state.requests_key(), own});
  for (const keyed::Copy& copy : copies) {
    for (const char* command : {"EXISTS", "HSET", "HSCAN", "UNLINK"})
      rights.push_back({command, state.names_key(copy.layout.place), own});
    const Settings settings = Settings::of(copy.layout);
    for (const std::string& command : commands_on_rows(settings))
      rights.push_back({command, base::join(settings.pattern.fixed, "1"), copy.layout.place});
  }
  return rights;
}

/// False if the server cannot tell.
Result<bool> check_acl(Connection& connection, std::span<const Right> rights) {
  Command command = {"EVAL", std::string(scripts::denied()), "0"};
  for (const Right& right : rights) command.insert(command.end(), {right.command, right.key});
  Result<Reply> denied = connection.call(command);
  if (!denied && denied.error().message.contains("NOPERM")) denied.error().fix = "add +eval to the user's ACL rules";
  if (!denied) return base::Failure(denied.error());
  if (denied->items.empty()) return !denied->is_nil;
  std::set<std::string> rules;
  for (const Reply& place : denied->items) {
    const Right& right = rights[static_cast<size_t>(place.integer) % rights.size()];
    rules.insert({"+" + base::to_lower(right.command), "~" + right.pattern});
  }
  const Right& first = rights[static_cast<size_t>((*denied)[0].integer) % rights.size()];
  return base::fail("on {}, the user may not run {} on {}", connection.title(), first.command, first.pattern)
      .fix("see that the user's ACL rules have {}", base::join(std::vector(rules.begin(), rules.end()), " "));
}

std::string_view info_field(std::string_view info, std::string_view name) {
  for (const std::string_view line : base::split(info, '\n')) {
    if (line.starts_with(name) && line.substr(name.size()).starts_with(':'))
      return base::trim(line.substr(name.size() + 1));
  }
  return "";
}

std::optional<base::Error> eviction_warning(Connection& connection) {
  const Result<Reply> info = connection.call({"INFO", "memory"});
  if (!info) {
    return base::fail("cannot tell whether {} evicts keys", connection.title())
        .fix("add +info to the user's ACL rules, or see that `maxmemory-policy` is none of the allkeys ones")
        .error();
  }
  const std::string_view policy = info_field(info->text, "maxmemory_policy");
  if (!policy.starts_with("allkeys") || info_field(info->text, "maxmemory") == "0") return std::nullopt;
  return base::fail("{} has `maxmemory-policy {}`, so it can evict rows, and the sink's record of its keys",
                    connection.title(), policy)
      .fix("use noeviction, or a volatile policy and keys that expire")
      .error();
}

}  // namespace

Result<std::vector<base::Error>> check_server(Connection& connection, const State& state,
                                              std::span<const keyed::Copy> copies, bool replaces_existing) {
  if (connection.is_replica()) return base::fail("{} is a replica", connection.title()).fix("give its primary's URL");
  WT_ASSIGN(const bool is_checked, check_acl(connection, needed_rights(state, copies)));
  if (replaces_existing) {
    if (Result<Reply> scanned = connection.call({"SCAN", "0", "COUNT", "1"}); !scanned)
      return base::Failure(scanned.error()).fix("add +scan to the user's ACL rules, which `existing: replace` needs");
  }
  std::vector<base::Error> warnings;
  if (!is_checked) {
    warnings.push_back(base::fail("{} is older than Redis 7, and cannot tell the user's rights", connection.title())
                           .fix("upgrade it")
                           .error());
  }
  if (std::optional<base::Error> warning = eviction_warning(connection)) warnings.push_back(*std::move(warning));
  return warnings;
}

}  // namespace sinks::redis
