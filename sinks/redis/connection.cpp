#include "sinks/redis/connection.h"

#include <hiredis/hiredis.h>

#include <array>

#include "base/text/command_text.h"
#include "base/text/text.h"
#include "sinks/keyed/target.h"

namespace sinks::redis {
namespace {

using base::Result;

constexpr size_t kReadBytes = 16 << 10;
constexpr size_t kMaxErrorBytes = 300;
constexpr std::string_view kTakenStart = "TAKEN key ";
constexpr const char* kReachFix = "check that it is running, and the scheme, host and port in its URL";

struct KnownError {
  std::string_view start;
  bool is_transient;
  const char* fix;
};

constexpr const char* kPrimaryFix = "give the URL of the primary, or a name that follows it through a failover";
constexpr std::array<KnownError, 12> kKnownErrors = {{
    {"LOADING ", true, ""},
    {"BUSY ", true, "wait for the script that it is running, or end that with SCRIPT KILL"},
    {"OOM ", true, "raise its `maxmemory`, or free some of its memory"},
    {"READONLY ", true, kPrimaryFix},
    {"MASTERDOWN ", true, kPrimaryFix},
    {"NOREPLICAS ", true, "bring its replicas back, or lower its `min-replicas-to-write`"},
    {"MISCONF ", true, "see in its log why it cannot write to its disk"},
    {"TRYAGAIN ", true, ""},
    {"UNBLOCKED ", true, ""},
    {"ERR max number of clients", true, "raise its `maxclients`"},
    {"NOAUTH ", false, "put a login in the URL, as in redis://USER:PASSWORD@HOST"},
    {"ERR DB index", false, "end the URL in the number of a database that the server has"},
}};

Reply reply_of(const redisReply& read) {
  Reply reply{.is_nil = read.type == REDIS_REPLY_NIL, .is_error = read.type == REDIS_REPLY_ERROR};
  reply.integer = read.integer;
  if (read.str != nullptr) reply.text.assign(read.str, read.len);
  reply.items.reserve(read.elements);
  for (const redisReply* item : std::span(read.element, read.elements)) reply.items.push_back(reply_of(*item));
  return reply;
}

Arguments arguments_of(const Command& command) {
  Arguments arguments;
  for (const std::string& argument : command) arguments.add(argument);
  return arguments;
}

base::Failure unreachable(base::Error error, const std::string& title) {
  if (error.fix.empty()) error.fix = kReachFix;
  return base::within(std::move(error), "cannot reach {}", title);
}

}  // namespace

const Reply& Reply::operator[](size_t place) const {
  static const Reply kNil{.is_nil = true};
  return place < items.size() ? items[place] : kNil;
}

void Arguments::add(std::string_view argument) {
  bytes_ += '$';
  base::append_number(bytes_, argument.size());
  bytes_.append("\r\n").append(argument).append("\r\n");
  ++count_;
}

void Arguments::add(const Arguments& more) {
  bytes_ += more.bytes_;
  count_ += more.count_;
}

void Arguments::clear() {
  bytes_.clear();
  count_ = 0;
}

base::Failure foreign_stream(const std::string& title, std::string_view name) {
  return base::fail("{} already has the key {}, and the sink has no record of writing it", title, name)
      .fix("set `key` to another name, or set `existing: replace`");
}

base::Failure refusal(const std::string& title, std::string_view error) {
  // The first three are those of the sink's own scripts.
  if (error.starts_with("UNCLAIMED")) return keyed::lost_claim();
  if (error.starts_with("GONE")) return base::transient("{} has lost a key that the sink keeps there", title);
  if (error.starts_with(kTakenStart)) return foreign_stream(title, error.substr(kTakenStart.size()));
  const std::string shown = base::abbreviate(error.substr(0, error.find(" script: ")), kMaxErrorBytes);
  if (error.starts_with("NOPERM ") || error.starts_with("ERR The user executing the script")) {
    return base::fail("{} says: {}", title, shown)
        .fix("give the user the rights that `{}` names", base::waltide_command("check FILE"));
  }
  for (const KnownError& known : kKnownErrors) {
    if (!error.starts_with(known.start)) continue;
    return base::Failure({known.is_transient ? base::ErrorKind::kTransient : base::ErrorKind::kPermanent,
                          fmt::format("{} says: {}", title, shown), known.fix});
  }
  return base::fail("{} says: {}", title, shown);
}

Connection::Connection(Transport transport, std::string title)
    : transport_(std::move(transport)), title_(std::move(title)), reader_(redisReaderCreate(), redisReaderFree) {}

Result<Connection> Connection::open(const Url& url, const base::TlsFiles& tls, std::stop_token stop,
                                    base::Millis timeout) {
  std::string title = "Redis at " + url.address.text();
  if (!url.has_tls && !(tls.ca.empty() && tls.cert.empty()))
    return base::fail("the sink has `tls`, but its URL is one without TLS").fix("start the URL with rediss://");
  Result<Transport> transport = Transport::open(url, tls, std::move(stop), timeout);
  if (!transport) return unreachable(transport.error(), title);
  Connection connection(*std::move(transport), std::move(title));
  if (!url.user.empty() || !url.password.empty()) WT_TRY(connection.log_in(url));
  WT_TRY(connection.greet());
  if (url.database != 0) WT_TRY(connection.call({"SELECT", std::to_string(url.database)}));
  return connection;
}

Result<> Connection::log_in(const Url& url) {
  WT_TRY(send(arguments_of({"AUTH", url.user.empty() ? "default" : url.user, url.password})));
  WT_ASSIGN(const Reply reply, read_reply());
  if (!reply.is_error) return {};
  // An error about an unknown command repeats its arguments, so only those that are known to pass are shown.
  base::Error error = refusal(title_, reply.text).error();
  if (error.kind == base::ErrorKind::kTransient) return base::Failure(std::move(error));
  return base::fail("{} does not accept the login", title_)
      .fix("check the user and the password in the URL, and percent-encode their odd characters");
}

Result<> Connection::greet() {
  WT_ASSIGN(const Reply hello, call({"HELLO", "2"}));
  for (size_t at = 0; at < hello.items.size(); at += 2) {
    const std::string& value = hello[at + 1].text;
    if (hello[at].text == "role") is_replica_ = value != "master" && value != "primary";
    if (hello[at].text != "mode" || value == "standalone") continue;
    return base::fail("{} runs in {} mode, which the sink does not support", title_, value)
        .fix("give the URL of a primary that has all keys");
  }
  return {};
}

base::Failure Connection::lose(base::Error error) {
  loss_ = unreachable(std::move(error), title_).error();
  return base::Failure(*loss_);
}

Result<> Connection::send(const Arguments& command) {
  if (loss_) return base::Failure(*loss_);
  outgoing_ = "*";
  base::append_number(outgoing_, command.count());
  outgoing_.append("\r\n").append(command.bytes());
  if (const Result<> sent = transport_.send(outgoing_); !sent) return lose(sent.error());
  ++awaited_;
  return {};
}

Result<Reply> Connection::read_reply() {
  while (!loss_) {
    void* read = nullptr;
    if (redisReaderGetReply(reader_.get(), &read) != REDIS_OK)
      return lose(base::transient("its answer is not in Redis's protocol").error());
    if (read != nullptr) {
      const std::unique_ptr<void, void (*)(void*)> owned(read, freeReplyObject);
      --awaited_;
      return reply_of(*static_cast<const redisReply*>(read));
    }
    char bytes[kReadBytes];
    const Result<size_t> count = transport_.receive(bytes);
    if (!count) return lose(count.error());
    redisReaderFeed(reader_.get(), bytes, *count);
  }
  return base::Failure(*loss_);
}

Result<std::vector<Reply>> Connection::receive() {
  std::vector<Reply> replies;
  std::optional<base::Error> first_error;
  while (awaited_ > 0) {
    Result<Reply> reply = read_reply();
    if (!reply) return base::Failure(first_error.value_or(reply.error()));
    if (reply->is_error && !first_error) first_error = refusal(title_, reply->text).error();
    replies.push_back(*std::move(reply));
  }
  if (first_error) return base::Failure(*first_error);
  return replies;
}

Result<Reply> Connection::call(const Command& command) {
  WT_ASSIGN(std::vector<Reply> replies, call_all({&command, 1}));
  return std::move(replies.back());
}

Result<std::vector<Reply>> Connection::call_all(std::span<const Command> commands) {
  for (const Command& command : commands) WT_TRY(send(arguments_of(command)));
  return receive();
}

}  // namespace sinks::redis
