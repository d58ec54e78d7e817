#include "base/text/text.h"
#include "tests/e2e/random_workload.h"
#include "tests/e2e/stores.h"

namespace e2e {
namespace {

class RandomTarget : public OnEachStore {};
INSTANTIATE_TEST_SUITE_P(On, RandomTarget, kEachFlavour, flavour_name);

TEST_P(RandomTarget, EndsEqualAfterChangesSchemaChangesCopiesAndKills) {
  const char* asked = std::getenv("WALTIDE_SOAK_SECONDS");
  const base::Instant end = base::now() + base::Seconds(asked == nullptr ? 0 : base::parse_number<int>(asked).value());
  const uint64_t seed = support::test_seed();
  std::mt19937_64 random(seed);
  RandomWorkload workload(source.url(), seed);
  target_additions = RandomWorkload::tables_that_go();
  // The limit makes each copy last long enough to be interrupted. Without a row store, updates leave out large values.
  source_keys = ", exclude_tables: [audit.*], copy: {workers: 3, rate_limit: 2000}, before: keys";
  launch();
  do {
    workload.start();
    for (const base::Instant pause = base::now() + base::Seconds(6); base::now() < pause;) {
      std::this_thread::sleep_for(base::Millis(random() % 2500));
      const uint64_t dice = random() % 8;
      if (dice < 2) {
        // It is refused while the node starts.
        support::run_waltide({"resync", "shop", "--table", dice == 0 ? "pairs" : "*", "--server", node.server()});
      } else if (dice < 5) {
        kill();
        launch();
      } else if (dice == 5 && flavour.engine == Engine::kMysql) {
        store->crash();
        session = store->session();
      }
    }
    workload.stop();
    sync();
    // A sink that had to repair itself would hide a fault of its own.
    ASSERT_THAT(node.log(),
                testing::AllOf(Not(HasSubstr("was emptied in the target")), Not(HasSubstr("error   sink"))));
  } while (base::now() < end);
  EXPECT_GT(workload.schema_changes(), 0);
  const base::Finished verified = command("verify");
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
}

}  // namespace
}  // namespace e2e
