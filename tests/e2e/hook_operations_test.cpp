#include "tests/e2e/rig.h"
#include "tests/support/clients.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using support::Endpoint;
using testing::AllOf;
using testing::StartsWith;

/// Running a hook, `payment`, as an operator does.
class HookOperations : public Rig {
 protected:
  void SetUp() override { source("create table orders (id int primary key, step int, note text)"); }

  void add_payment(const std::string& keys = "", const std::string& webhook_keys = "") {
    more_sinks = fmt::format("  payment: {{from: shop.public.orders, webhook: {{url: '{}'{}}}{}}}\n",
                             payment.url("/private-path"), webhook_keys, keys);
  }

  /// Runs a command that must succeed, and gives its output.
  std::string run(std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--server", node.server()});
    const base::Finished done = support::run_waltide(arguments);
    EXPECT_EQ(done.status, 0) << done.errors;
    return done.output;
  }

  void settle() {
    sync();
    drain("payment");
  }

  Endpoint payment;
  Endpoint careful;
};

TEST_F(HookOperations, ALostSlotIsAGapThatFailsHealthUntilItIsAccepted) {
  add_payment();
  more_sinks += fmt::format("  careful: {{from: shop.public.orders, on_gap: stop, webhook: '{}'}}\n", careful.url());
  source("insert into orders values (1, 0)");
  start();
  settle();
  stop();
  ASSERT_TRUE(eventually(
      [&] { return source.value_or_error("select pg_drop_replication_slot('waltide_store_shop')").empty(); }));
  source("insert into orders values (2, 0)");
  start();
  source("insert into orders values (3, 0)");
  settle();
  ASSERT_THAT(payment.accepted(), testing::ElementsAre(HasSubstr(R"("after":{"id":3,)")));
  EXPECT_EQ(careful.request_count(), 0);
  for (const char* sink : {"payment", "careful"}) {
    EXPECT_TRUE(eventually([&] { return node.status_of(sink)["gaps"].dump().contains("public.orders"); }));
    EXPECT_EQ(node.get("/v1/health").first, 503);
    run({"resume", sink, "--accept-gap"});
  }
  drain("careful");
  EXPECT_EQ(careful.accepted(), payment.accepted());
  EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; }));
}

TEST_F(HookOperations, WorkersThatJoinFreezeAndAreKilledLoseAndReorderNothing) {
  constexpr int kKeys = 24;
  add_payment();
  payment.answer(200, base::Millis(3));
  node.launch({"run", pipeline_file(), "--only", "shop,replica"});
  node.await_state("shop", "streaming");
  source(fmt::format("insert into orders select n, 0 from generate_series(1, {}) n", kKeys));
  int steps = 0;
  std::array<support::Waltide, 3> workers;
  const auto keep_writing_until_used = [&](support::Waltide& worker) {
    const int64_t before = worker.status_of("payment")["events"].integer();
    return eventually([&] {
      source("update orders set step = step + 1");
      ++steps;
      return worker.status_of("payment")["events"].integer() > before;
    });
  };
  for (support::Waltide& worker : workers) {
    worker.launch({"run", pipeline_file(), "--brokers", node.brokers(), "--only", "payment"});
    ASSERT_TRUE(keep_writing_until_used(worker));
  }
  for (const int end = steps + 50; steps < end; ++steps) source("update orders set step = step + 1");
  workers[0].end(SIGKILL);
  workers[1].signal(SIGSTOP);
  sync();
  ASSERT_TRUE(eventually([&] { return workers[2].status_of("payment")["lag_events"] == base::Json(0); }));
  workers[1].signal(SIGCONT);
  ASSERT_TRUE(keep_writing_until_used(workers[1]));
  sync();
  ASSERT_TRUE(eventually([&] { return workers[2].status_of("payment")["lag_events"] == base::Json(0); }));

  // A key may go back to events that it has had, but never skips one.
  std::map<int64_t, int64_t> furthest;
  for (const std::string& body : payment.accepted()) {
    const base::Json row = must(base::Json::parse(body))["after"];
    int64_t& reached = furthest.try_emplace(row["id"].integer(), -1).first->second;
    ASSERT_LE(row["step"].integer(), reached + 1) << body;
    reached = std::max(reached, row["step"].integer());
  }
  EXPECT_EQ(furthest.size(), kKeys);
  EXPECT_THAT(furthest, testing::Each(testing::Pair(testing::_, steps)));
}

TEST_F(HookOperations, DeadLettersAndReplayFromTheCommandLineShowNoSecret) {
  add_payment(", dead_letter: {after: 1s}", ", headers: {Authorization: Bearer private-token}");
  payment.script([](const Endpoint::Request& request) {
    return Endpoint::Reply{.status = request.body.contains("bad") ? 422 : 200,
                           .body = request.path + " " + request.header("authorization")};
  });
  start();
  source("insert into orders values (1, 0, 'bad'), (2, 0, 'bad'), (3, 0, 'good')");
  std::string shown;
  ASSERT_TRUE(eventually([&] { return (shown = run({"status"})).contains("Next attempt: "); }));
  settle();
  EXPECT_EQ(node.get("/v1/health").first, 200);
  EXPECT_THAT(run({"status"}), HasSubstr("2 in its dead letters"));
  EXPECT_THAT(run({"dead", "list", "payment"}), HasSubstr("the endpoint answered 422"));
  const base::Json list = must(base::Json::parse(run({"dead", "list", "payment", "--json"})));
  ASSERT_EQ(list["letters"].items().size(), 2);
  EXPECT_THAT(shown + list.dump() + node.log(), Not(HasSubstr("private")));

  EXPECT_THAT(run({"dead", "drop", "payment", list["letters"].items()[1]["id"].text()}),
              HasSubstr("Dropped 1 dead letter "));
  payment.answer(200);
  EXPECT_THAT(run({"dead", "retry", "payment"}), HasSubstr("Retrying 1 dead letter "));
  drain("payment");
  EXPECT_EQ(payment.accepted().size(), 2);
  EXPECT_THAT(run({"dead", "list", "payment"}), HasSubstr("no dead letters"));

  EXPECT_THAT(run({"replay", "payment", "--since", "start", "--dry-run"}), HasSubstr("would send 3 events again"));
  EXPECT_EQ(node.status_of("payment")["lag_events"].integer(), 0);
  EXPECT_THAT(run({"replay", "payment", "--since", "1h"}), HasSubstr("will send 3 events again"));
  drain("payment");
  EXPECT_EQ(payment.accepted().size(), 5);
  EXPECT_EQ(support::run_waltide({"replay", "replica", "--since", "1h", "--server", node.server()}).status, 2);
}

TEST_F(HookOperations, CommandsSayWhatTheyDidAndThatAPausedSinkWaits) {
  add_payment(", dead_letter: {after: 100ms}");
  payment.answer(422);
  source("insert into orders select n from generate_series(1000, 1199) n");
  start();
  source("insert into orders values (71), (72), (83)");
  settle();
  EXPECT_THAT(run({"pause", "payment"}), HasSubstr("Paused sink payment."));
  EXPECT_THAT(run({"pause", "payment"}), HasSubstr("was paused already"));
  const auto waits = HasSubstr("But sink payment is paused, so this waits until it is resumed.");
  EXPECT_THAT(run({"replay", "payment", "--since", "start"}), AllOf(HasSubstr("3 events"), waits));
  EXPECT_TRUE(eventually([&] { return node.status_of("payment")["lag_events"].integer() == 3; }))
      << "the copied rows do not count";

  const auto refusal = [&](const std::string& path, const std::string& body) {
    const std::string reply =
        must(base::run_command({{"curl", "--silent", "-w", "%{http_code}", "--json", body, node.server() + path}}))
            .output;
    return reply.substr(reply.size() - 3) + " " + reply;
  };
  for (const auto& [rest, start_of_reply] : std::map<std::string, std::string>{{R"("numbers": [])", "400"},
                                                                               {R"("numbers": ["0"])", "400"},
                                                                               {R"("filter": " ")", "400"},
                                                                               {R"("count": -1)", "400"},
                                                                               {R"("numbers": [0, 9])", "409"},
                                                                               {R"("count": 2)", "409"}}) {
    EXPECT_THAT(refusal("/v1/dead/drop", fmt::format(R"({{"name": "payment", {}}})", rest)),
                StartsWith(start_of_reply));
  }
  EXPECT_THAT(refusal("/v1/gaps/accept", R"({"name": "payment", "ids": []})"), StartsWith("400"));
  EXPECT_THAT(refusal("/v1/gaps/accept", R"({"name": "payment", "ids": ["0"]})"), StartsWith("409"));
  EXPECT_THAT(refusal("/v1/resync", R"({"name": "shop", "shown": []})"),
              AllOf(StartsWith("409"), HasSubstr("public.orders")));
  EXPECT_THAT(refusal("/v1/backfill", R"({"name": "payment", "shown": []})"), StartsWith("409"));
  EXPECT_THAT(refusal("/v1/replay", R"({"name": "payment", "since": "2025-03-01 9:00"})"), StartsWith("400"));

  EXPECT_THAT(run({"dead", "list", "payment", "--filter", "id=7*"}),
              AllOf(HasSubstr("matches 2 of 3"), HasSubstr("dead retry payment --filter 'id=7*' --below 3 --count 2")));
  EXPECT_THAT(run({"dead", "retry", "payment", "--filter", "id=7*", "--below", "3", "--count", "2"}),
              AllOf(HasSubstr("Queued 2 dead letters"), waits, HasSubstr("id=71"), Not(HasSubstr("id=83"))));
  const base::Json left = must(base::Json::parse(run({"dead", "list", "payment", "--json"})))["letters"].items().at(0);
  EXPECT_THAT(run({"dead", "drop", "payment", "--letter", left["number"].text()}), HasSubstr("id=83"));
  EXPECT_THAT(run({"backfill", "payment"}), waits);
  run({"pause", "shop"});
  EXPECT_THAT(run({"resync", "shop"}), HasSubstr("But source shop is paused"));
}

TEST_F(HookOperations, StatusWarnsOfRetentionAndHealthFailsUntilTheGapIsAccepted) {
  source_keys = ", partitions: 1, retention: {size: 1MB}";
  add_payment();
  start();
  run({"pause", "payment"});
  source("insert into orders values (0)");
  sync();
  EXPECT_THAT(run({"status"}), Not(HasSubstr("retention")));
  source("insert into orders select n, 0, repeat('x', 5000) from generate_series(1, 150) n");
  sync();
  const auto admin = support::rdkafka_client({node.brokers()});
  EXPECT_TRUE(eventually([&] { return run({"status"}).contains("retention will soon overtake it"); }));
  must(admin.delete_records_before({"shop.public.orders", 0}, 100));
  EXPECT_THAT(run({"status"}), HasSubstr("retention has removed 100 events"));
  EXPECT_THAT(node.get("/v1/health"), testing::Pair(503, HasSubstr("there is a gap")));
  EXPECT_TRUE(node.status_of("payment")["lag_seconds"].is_null());

  run({"resume", "payment"});
  drain("payment");
  EXPECT_EQ(payment.request_count(), 51);
  EXPECT_THAT(node.get("/v1/health"),
              testing::Pair(503, AllOf(HasSubstr("public.orders"), HasSubstr("waltide gap accept store.payment "))));
  EXPECT_THAT(run({"resume", "payment", "--accept-gap"}),
              HasSubstr("Accepted that it has missed events of public.orders"));
  EXPECT_EQ(node.get("/v1/health").first, 200);
}

TEST_F(HookOperations, APauseHidesNeitherAMissingTableNorALostSlotEvenOverARestart) {
  add_payment();
  start();
  const auto await_label = [&](const char* name, std::string_view label) {
    EXPECT_TRUE(eventually([&] { return node.status_of(name)["health"]["label"].text() == label; }))
        << node.status_of(name).dump();
  };
  source("drop table orders");
  await_label("payment", "table missing");
  run({"pause", "payment"});
  run({"pause", "shop"});
  stop();
  launch();
  node.await_state("payment", "paused");
  await_label("payment", "table missing");
  EXPECT_TRUE(eventually([&] { return node.status_of("shop")["tables"].dump().contains("public.heartbeat"); }));
  await_label("shop", "paused");
  source("select pg_drop_replication_slot(slot_name) from pg_replication_slots");
  await_label("shop", "slot lost");
  run({"resume", "shop"});
  await_label("shop", "streaming");
}

TEST_F(HookOperations, TheStandardWebhooksPackageAcceptsEitherSecretWhileOneIsRotated) {
  const auto secret = [](char filler) { return "whsec_" + std::string(43, filler) + "="; };
  const std::string secrets = fmt::format("secret: [{}, {}]", secret('A'), secret('E'));
  add_payment("", ", " + secrets);
  more_sinks +=
      fmt::format("  bulk: {{from: shop.public.orders, batch: {{size: 2, wait: 1m}}, webhook: {{url: '{}', {}}}}}\n",
                  payment.url(), secrets);
  start();
  source(R"(insert into orders values (1, 0, 'plain'), (2, 0, e'Zoë "said"\n日本'))");
  ASSERT_TRUE(eventually([&] { return payment.request_count() == 3; }));
  std::string recorded;
  for (const Endpoint::Request& request : payment.requests()) {
    base::Json headers = base::Json::object();
    for (const auto& [name, value] : request.headers) headers.set(name, value);
    recorded += base::Json::object({{"headers", headers}, {"body", request.body}}).dump() + "\n";
  }
  const char* root = std::getenv("WALTIDE_SOURCE");
  const std::filesystem::path folder = root == nullptr ? "." : root;
  ASSERT_TRUE(exists(folder / "build/venv")) << "scripts/test installs the package";
  const auto verdicts = [&](const std::string& key) {
    const base::Finished done = must(base::run_command(
        {{folder / "build/venv/bin/python", folder / "tests/interop/verify_webhooks.py", key}}, recorded));
    return done.output + done.errors;
  };
  EXPECT_EQ(verdicts(secret('A')), "valid\nvalid\nvalid\n");
  EXPECT_EQ(verdicts(secret('E')), "valid\nvalid\nvalid\n");
  EXPECT_EQ(verdicts(secret('I')), "invalid\ninvalid\ninvalid\n");
}

}  // namespace
}  // namespace e2e
