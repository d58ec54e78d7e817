#include <thread>

#include "base/tasks/worker.h"
#include "tests/e2e/hook_rig.h"
#include "tests/e2e/moving_rig.h"
#include "tests/interop/peers.h"
#include "tests/support/crossings.h"

namespace interop {
namespace {

using support::must;

struct MigrationRun {
  const char* framework;
  bool stops_source = false;
};

/// A framework's own migrations, run one by one while an application writes.
class FrameworkMigrations : public e2e::HookRig, public testing::WithParamInterface<MigrationRun> {
 protected:
  static constexpr int kSteps = 11;
  static constexpr int kRows = 5000;
  /// Only rows that nobody has updated can show that a rewrite kept the values. On a slow machine none would be left.
  static constexpr int kTradedRows = 4900;

  void migrate(int step) const {
    const std::filesystem::path folder = source_folder() / "tests/interop/migrations";
    Words words = {"ruby", folder / "rails_migrate.rb"};
    if (GetParam().framework == std::string_view("Django"))
      words = {peer_folder("django") / "bin/python", folder / "django_migrate.py"};
    words.insert(words.end(), {source.url(), std::to_string(step)});
    const base::Finished finished = must(base::run_command({words}));
    ASSERT_EQ(finished.status, 0) << finished.output << finished.errors;
  }

  /// Like an application that is deployed with its migrations, it uses whichever names there are.
  void trade(const std::stop_token& stop) const {
    constexpr std::array kNames = {std::pair("products", "stock"), std::pair("products", "quantity"),
                                   std::pair("articles", "quantity")};
    support::Database till(source.url());
    for (size_t names = 0; base::sleep_for(stop, base::Millis(2));) {
      const std::string outcome = till.value_or_error(
          fmt::format("update public.{} set {} = (random() * 20)::int, version = version + 1 where id in "
                      "(select (random() * {})::int from generate_series(1, 3)); select 'done'",
                      kNames.at(names).first, kNames.at(names).second, kTradedRows));
      if (outcome != "done") names = (names + 1) % kNames.size();
    }
  }
};

TEST_P(FrameworkMigrations, CopyNoRowAndLeaveTheReplicaAndTheAlertsExact) {
  ASSERT_NO_FATAL_FAILURE(migrate(1));
  source(fmt::format(
      "insert into public.products (name, stock, version) select 'p' || n, n % 20, 0 from generate_series(1, {}) n",
      kRows));
  support::Crossings crossings(source, "public.products");
  set_hook("from: shop.public.products, becomes: stock < 10, resolved: true");
  start();
  {
    const std::jthread load([this](const std::stop_token& stop) { trade(stop); });
    if (GetParam().stops_source) stop();
    for (int step = 2; step <= kSteps; ++step) ASSERT_NO_FATAL_FAILURE(migrate(step));
    if (GetParam().stops_source) start();
    const size_t before = endpoint.request_count();
    ASSERT_TRUE(support::eventually([&] { return endpoint.request_count() > before + 100; }));
  }
  settle();
  const base::Finished verified = support::run_waltide({"verify", pipeline_file(), "replica"});
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
  EXPECT_EQ(crossings.difference(endpoint), "");
  EXPECT_GT(crossings.count(), 500);
  expect_healthy();
  int64_t copied = 0;
  for (const char* topic : {"shop.public.products", "shop.public.articles"}) {
    for (const e2e::LoggedEvent& event : e2e::read_topic(node.brokers(), topic))
      copied += event.op() == "r" || event.op() == "t" ? 1 : 0;
  }
  EXPECT_EQ(copied, kRows);
  EXPECT_THAT(node.log(), testing::Not(testing::HasSubstr("backfilling")));
}

INSTANTIATE_TEST_SUITE_P(Each, FrameworkMigrations,
                         testing::Values(MigrationRun{"Django"}, MigrationRun{"Django", true}, MigrationRun{"Rails"},
                                         MigrationRun{"Rails", true}),
                         [](const testing::TestParamInfo<MigrationRun>& run) {
                           return fmt::format("{}{}", run.param.framework,
                                              run.param.stops_source ? "Stopped" : "Running");
                         });

/// The parameter says whether Waltide is stopped during the migrations.
class MovingDjango : public e2e::MovingRig, public testing::WithParamInterface<bool> {
 protected:
  static void migrate(const support::Database& database, Words what) {
    what.insert(what.begin(), {peer_folder("django") / "bin/python",
                               source_folder() / "tests/interop/migrations/django_migrate.py", database.url()});
    const base::Finished finished = must(base::run_command({what}));
    ASSERT_EQ(finished.status, 0) << finished.output << finished.errors;
  }
};

TEST_P(MovingDjango, TheTargetIsTheSameDatabaseAndTakesTheNextMigration) {
  ASSERT_NO_FATAL_FAILURE(migrate(source, {"auth", "0001"}));
  ASSERT_NO_FATAL_FAILURE(migrate(source, {"1"}));
  source(R"(insert into products (name, stock, version) select 'p' || n, n, 0 from generate_series(1, 30000) n;
    insert into auth_user (password, last_login, is_superuser, username, first_name, last_name, email, is_staff, is_active, date_joined)
    select '', now(), false, 'u' || n, '', '', '', false, true, now() from generate_series(1, 100) n)");
  replica_keys = ", schema: full";
  start();
  sync();
  if (GetParam()) stop();
  for (int step = 2; step <= 10; ++step) ASSERT_NO_FATAL_FAILURE(migrate(source, {std::to_string(step)}));
  for (const char* app : {"auth", "admin", "sessions", "flatpages"}) ASSERT_NO_FATAL_FAILURE(migrate(source, {app}));
  if (GetParam()) start();
  EXPECT_THAT(cut_over(), testing::HasSubstr("The two schemas are the same."));
  expect_same_database();
  stop();
  ASSERT_NO_FATAL_FAILURE(migrate(target, {"11"}));
  EXPECT_EQ(target.value("insert into articles (name, quantity, version, price) values ('next', 1, 0, 1) returning id"),
            "30001");
}

INSTANTIATE_TEST_SUITE_P(Each, MovingDjango, testing::Bool(),
                         [](const testing::TestParamInfo<bool>& run) { return run.param ? "Stopped" : "Running"; });

}  // namespace
}  // namespace interop
