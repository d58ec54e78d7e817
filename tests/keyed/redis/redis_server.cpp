#include "tests/keyed/redis/redis_server.h"

#include <hiredis/hiredis.h>

#include <csignal>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace keyed_tests {
namespace {

using base::Json;
using support::must;

constexpr timeval kRedisTimeout{.tv_sec = 30};

/// Reads all in one step, as no series of commands would.
constexpr const char* kReadValues = R"lua(
local found = {}
for _, name in ipairs(redis.call('KEYS', ARGV[1])) do found[#found + 1] = {name, redis.call('GET', name)} end
return found)lua";

Json json_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_NIL) return {};
  if (reply.type == REDIS_REPLY_INTEGER) return reply.integer;
  if (reply.type != REDIS_REPLY_ARRAY) return std::string(reply.str, reply.len);
  Json list = Json::array();
  for (const redisReply* item : std::span(reply.element, reply.elements)) list.push(json_of(*item));
  return list;
}

std::string server_program(RedisServer::Product product) {
  if (product == RedisServer::Product::kRedis) return "redis-server";
  const std::string path = support::source_path("build/peers/valkey/bin/valkey-server");
  if (!std::filesystem::exists(path)) throw std::runtime_error("run `scripts/peers valkey` first");
  return path;
}

}  // namespace

RedisServer::RedisServer(Product product, std::vector<std::string> flags)
    : product_(product),
      flags_(std::move(flags)),
      folder_(must(base::TempDir::create("redis"))),
      address_(must(base::reserve_loopback_address())),
      client_(nullptr, redisFree) {
  launch();
}

void RedisServer::launch() {
  const std::filesystem::path log = folder_.path() / "log";
  base::Command command{.arguments = {server_program(product_), "--bind", address_.host, "--port",
                                      std::to_string(address_.port), "--dir", folder_.path(), "--save", ""},
                        .output = log,
                        .errors = log};
  command.arguments.insert(command.arguments.end(), flags_.begin(), flags_.end());
  process_.emplace(must(base::Process::start(command)));
  has_saved_ = false;
  if (!support::eventually([&] { return attempt({"DBSIZE"}).has_value(); }))
    throw std::runtime_error("the server does not start: " + base::read_file(log).value_or(""));
}

base::Result<Json> RedisServer::attempt(const std::vector<std::string>& command) {
  if (!client_ || client_->err != 0) {
    client_.reset(redisConnectWithTimeout(address_.host.c_str(), address_.port, kRedisTimeout));
    if (client_->err != 0) return base::transient("{}", std::string_view(client_->errstr));
    redisSetTimeout(client_.get(), kRedisTimeout);
  }
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<void, void (*)(void*)> owned(
      redisCommandArgv(client_.get(), static_cast<int>(words.size()), words.data(), sizes.data()), freeReplyObject);
  if (!owned) return base::transient("{}", std::string_view(client_->errstr));
  const redisReply& reply = *static_cast<const redisReply*>(owned.get());
  if (reply.type == REDIS_REPLY_ERROR) return base::fail("{}: {}", command.front(), reply.str);
  return json_of(reply);
}

Json RedisServer::operator()(const std::vector<std::string>& command) { return must(attempt(command)); }

std::map<std::string, std::string> RedisServer::values(const std::string& pattern) {
  std::map<std::string, std::string> values;
  const Json found = (*this)({"EVAL", kReadValues, "0", pattern});
  for (const Json& pair : found.items()) values[pair.items()[0].text()] = pair.items()[1].text();
  return values;
}

base::Result<Rows> RedisServer::rows(const std::string& table) {
  if (!std::exchange(has_saved_, true)) WT_TRY(attempt({"SAVE"}));
  WT_ASSIGN(const Json found, attempt({"EVAL", kReadValues, "0", table + ":*"}));
  Rows rows;
  for (const Json& pair : found.items()) {
    WT_ASSIGN(const Json row, Json::parse(pair.items()[1].text()));
    if (pair.items()[0].text() != table + ":" + row["id"].text())
      return base::fail("key {} has the row {}", pair.items()[0].text(), row.dump());
    Values& values = rows[row["id"].text()];
    for (const std::string& column : row.keys()) {
      if (!row[column].is_null()) values[column] = row[column].text();
    }
  }
  return rows;
}

int RedisServer::copies() {
  int count = 0;
  for (const std::string& state : (*this)({"KEYS", "waltide:*:state"}).texts()) {
    for (const std::string& field : (*this)({"HKEYS", state}).texts()) count += field.starts_with("copy:") ? 1 : 0;
  }
  return count;
}

void RedisServer::crash() {
  client_.reset();
  process_->signal(SIGKILL);
  process_.reset();
  launch();
}

void RedisServer::put(const std::string& table, const Values& row) {
  put_foreign(table, row);
  // A key counts as a row of the table only if the sink has it on record.
  for (const std::string& names : (*this)({"KEYS", "waltide:*:names:" + table + ":\\*"}).texts())
    (*this)({"HSETNX", names, table + ":" + row.at("id"), (*this)({"HGET", names, ""}).text() + "="});
}

void RedisServer::put_foreign(const std::string& table, const Values& row) {
  Json json = Json::object();
  for (const auto& [column, text] : row) {
    const std::optional<int64_t> number = base::parse_number<int64_t>(text);
    json.add(column, number ? Json(*number) : Json(text));
  }
  (*this)({"SET", table + ":" + row.at("id"), json.dump()});
}

std::unique_ptr<Store> start_redis() { return std::make_unique<RedisServer>(RedisServer::Product::kRedis); }
std::unique_ptr<Store> start_valkey() { return std::make_unique<RedisServer>(RedisServer::Product::kValkey); }

}  // namespace keyed_tests
