#include <csignal>
#include <thread>

#include "base/text/text.h"
#include "tests/keyed/redis/target_rig.h"
#include "tests/support/certificates.h"

namespace keyed_tests {
namespace {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class RedisAccess : public RedisTargetRig {
 protected:
  /// Has the sink log in as a user with only these rules.
  void log_in_with(const std::string& rules) {
    std::vector<std::string> command = {"ACL", "SETUSER", "ann", "reset", "on", ">hunter2@/"};
    for (const std::string_view rule : base::split(rules, ' ')) command.emplace_back(rule);
    redis(command);
    url = "redis://ann:hunter2%40%2F@" + redis.address().text();
  }

  base::Result<std::vector<base::Error>> check_rights() {
    WT_ASSIGN(const std::unique_ptr<Target> checker, connect());
    return checker->check_rights(std::vector{plan()});
  }

  /// The error of a write, which must be one that can pass.
  std::string passing_error() {
    const auto written = try_write(*target, copy, {{2, 1, "a"}});
    EXPECT_TRUE(!written && written.error().kind == base::ErrorKind::kTransient) << error_of(written);
    return error_of(written);
  }
};

TEST_P(RedisAccess, TheRightsInTheManualAreEnoughInEachMode) {
  log_in_with(
      "~waltide:* ~t:* ~t +eval +select +info +exists +type +scan +unlink +mget +mset +msetnx +set +xadd +xtrim +@hash "
      "+sadd "
      "+srem +smembers");
  url += "/3";
  access.replaces_existing = true;
  for (const char* keys : {", mode: invalidate", ", mode: stream, max_length: 5", ", expire: 1h", ""}) {
    open(keys);
    EXPECT_THAT(must(check_rights()), IsEmpty());
    write({{2, 1, "a"}, {4, 2, "b"}, removal(6, 2)});
    swap_in(copy);
  }
  must(target->add_request("one"));
  EXPECT_THAT(must(target->requests()), ElementsAre("one"));
  must(target->remove_request("one"));
  EXPECT_EQ(redis({"DBSIZE"}).integer(), 0);
  redis({"SELECT", "3"});
  EXPECT_EQ(names("t*"), (Keys{{"t:1", "a"}}));
}

TEST_P(RedisAccess, CheckNamesTheRightsThatAreMissing) {
  const auto error_with = [&](const std::string& rules) {
    log_in_with(rules);
    configure("");
    return error_of(check_rights());
  };
  EXPECT_THAT(error_with("~* +@all -eval"), HasSubstr("add +eval"));
  EXPECT_THAT(error_with("~* +@all -mset"),
              HasSubstr("may not run MSET on t:*. Fix: see that the user's ACL rules have +mset"));
  EXPECT_THAT(error_with("~t:* +@all"), HasSubstr("~waltide:*"));
  EXPECT_THAT(error_with("~waltide:* %R~t:* +@all"), HasSubstr("~t:*"));
  EXPECT_EQ(error_with("~* +@all -info"), "no error");
  EXPECT_THAT(must(check_rights()).at(0).text(), HasSubstr("cannot tell whether"));
  EXPECT_EQ(redis({"DBSIZE"}).integer(), 0);
}

TEST_P(RedisAccess, ARightThatIsTakenAwayLeavesNoCallHalfDone) {
  log_in_with("~* +@all");
  open();
  write({{2, 1, "a"}});
  const std::vector<Change> changes = {removal(4, 1), {6, 2, "b"}};
  for (const char* rule : {"-mset", "-unlink", "-hdel", "-hset", "-hincrby"}) {
    redis({"ACL", "SETUSER", "ann", "+@all", rule});
    EXPECT_THAT(error_of(try_write(*target, copy, changes)), HasSubstr("give the user the rights")) << rule;
    EXPECT_EQ(names(), (Keys{{"t:1", "a"}})) << rule;
  }
  redis({"ACL", "SETUSER", "ann", "+@all"});
  EXPECT_THAT(write(changes), IsEmpty());
  EXPECT_EQ(names(), (Keys{{"t:2", "b"}}));
}

TEST_P(RedisAccess, AWrongLoginIsNamedAndNotShown) {
  const auto error_with = [&](const std::string& login, const base::Address& address, const std::string& path = "") {
    url = "redis://" + login + address.text() + path;
    configure("");
    return error_of(connect());
  };
  const auto is_refused = testing::AllOf(HasSubstr("does not accept the login"), Not(HasSubstr("hunter")));
  redis({"CONFIG", "SET", "requirepass", "hunter2"});
  EXPECT_EQ(error_with(":hunter2@", redis.address()), "no error");
  EXPECT_THAT(error_with(":hunter2@", redis.address(), "/16"), HasSubstr("a database that the server has"));
  EXPECT_THAT(error_with("", redis.address()), HasSubstr("put a login in the URL"));
  EXPECT_THAT(error_with(":hunter3@", redis.address()), is_refused);
  const RedisServer echoing(GetParam(), {"--rename-command", "AUTH", ""});
  EXPECT_THAT(error_with(":hunter2@", echoing.address()), is_refused);
}

TEST_P(RedisAccess, TlsChecksBothEnds) {
  const support::Certificates certificates;
  const base::Address address = must(base::reserve_loopback_address());
  redis({"CONFIG", "SET", "tls-cert-file", certificates.cert(), "tls-key-file", certificates.key(), "tls-ca-cert-file",
         certificates.ca(), "tls-port", std::to_string(address.port)});
  const auto error_with = [&](const std::string& tried, const base::TlsFiles& files) {
    url = tried;
    access.tls = files;
    configure("");
    return error_of(connect());
  };
  const base::TlsFiles all = {certificates.ca(), certificates.cert(), certificates.key()};
  const auto earlier_handler = std::signal(SIGPIPE, SIG_IGN);
  EXPECT_THAT(error_with("rediss://" + address.text(), {}), HasSubstr("its certificate is not accepted"));
  EXPECT_THAT(error_with(fmt::format("rediss://localhost:{}", address.port), all), HasSubstr("hostname mismatch"));
  EXPECT_THAT(error_with("rediss://" + address.text(), {certificates.ca()}), HasSubstr("`cert` and `key`"));
  EXPECT_THAT(error_with("redis://" + address.text(), {}), HasSubstr("the scheme, host and port"));
  EXPECT_THAT(error_with(redis.url(), all), HasSubstr("start the URL with rediss://"));
  std::ignore = std::signal(SIGPIPE, earlier_handler);
  ASSERT_EQ(error_with("rediss://" + address.text(), all), "no error");
  open();
  const std::string large(8 << 20, 'x');
  write({{2, 1, large}});
  EXPECT_TRUE(names().at("t:1") == large);
}

TEST_P(RedisAccess, AClusterIsRefused) {
  const std::string bus_port = std::to_string(must(base::reserve_loopback_address()).port);
  const RedisServer node(GetParam(), {"--cluster-enabled", "yes", "--cluster-port", bus_port});
  url = node.url();
  configure("");
  EXPECT_THAT(error_of(connect()), HasSubstr("runs in cluster mode, which the sink does not support"));
}

TEST_P(RedisAccess, CheckWarnsOfEviction) {
  configure("");
  redis({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru"});
  EXPECT_THAT(must(check_rights()), IsEmpty());
  redis({"CONFIG", "SET", "maxmemory-policy", "allkeys-lfu"});
  EXPECT_THAT(must(check_rights()).at(0).text(), HasSubstr("`maxmemory-policy allkeys-lfu`"));
}

TEST_P(RedisAccess, APrimaryThatBecomesAReplicaIsWaitedFor) {
  open();
  const base::Address absent = must(base::reserve_loopback_address());
  redis({"REPLICAOF", absent.host, std::to_string(absent.port)});
  EXPECT_THAT(passing_error(), HasSubstr("READONLY"));
  EXPECT_THAT(error_of(check_rights()), HasSubstr("is a replica"));
  redis({"REPLICAOF", "NO", "ONE"});
  redis({"SCRIPT", "FLUSH"});
  write({{2, 1, "a"}});
  EXPECT_EQ(names(), (Keys{{"t:1", "a"}}));
}

TEST_P(RedisAccess, ABusyServerIsWaitedFor) {
  open();
  redis({"CONFIG", "SET", "busy-reply-threshold", "10"});
  const std::jthread client([&] {
    std::ignore =
        base::run_command({{"redis-cli", "-u", "redis://" + redis.address().text(), "EVAL", "while true do end", "0"}});
  });
  EXPECT_TRUE(support::eventually([&] { return !target->check_claim(); }));
  EXPECT_THAT(passing_error(), HasSubstr("BUSY"));
  redis({"SCRIPT", "KILL"});
}

TEST_P(RedisAccess, ALoadingServerIsWaitedFor) {
  RedisServer slow(GetParam(), {"--enable-debug-command", "local", "--key-load-delay", "100000",
                                "--loading-process-events-interval-bytes", "1024", "--rdbcompression", "no"});
  url = slow.url();
  open();
  slow({"DEBUG", "POPULATE", "1000", "filler", "2000"});
  const std::jthread client([&] {
    std::ignore = base::run_command({{"redis-cli", "-u", "redis://" + slow.address().text(), "DEBUG", "RELOAD"}});
  });
  EXPECT_TRUE(support::eventually([&] { return !target->check_claim(); }));
  EXPECT_THAT(passing_error(), HasSubstr("LOADING"));
  slow.signal(SIGKILL);
}

TEST_P(RedisAccess, AStopEndsTheWaitForAPausedServer) {
  const std::stop_source stop;
  access.stop = stop.get_token();
  open();
  redis({"CLIENT", "PAUSE", "100000", "WRITE"});
  const std::jthread stopper([&] {
    EXPECT_TRUE(support::eventually([&] { return redis({"INFO", "clients"}).text().contains("blocked_clients:1"); }));
    stop.request_stop();
  });
  EXPECT_THAT(passing_error(), HasSubstr("stopped"));
}

INSTANTIATE_TEST_SUITE_P(QuickRedis, RedisAccess, testing::Values(RedisServer::Product::kRedis));
INSTANTIATE_TEST_SUITE_P(Valkey, RedisAccess, testing::Values(RedisServer::Product::kValkey));

}  // namespace
}  // namespace keyed_tests
