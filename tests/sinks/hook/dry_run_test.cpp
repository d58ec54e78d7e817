#include "sinks/hook/preview/dry_run.h"

#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using hook::SkipReason;
using schemas::Op;
using support::error_of;
using support::must;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class HookDryRun : public HookTest {
 protected:
  HookDryRun() {
    publish(shop::products());
    webhook().body = must(rules::Template::parse("{{ stock }}"));
  }

  hook::DryRun run(hook::DryRunLimits limits = {.events = 1000, .kept = 1000}) {
    flush();
    return must(hook::dry_run(client, spec, options, limits));
  }

  static Texts bodies(const hook::DryRun& dry) {
    Texts texts(dry.requests.size());
    std::ranges::transform(dry.requests, texts.begin(), [](const auto& request) { return request.http.body; });
    return texts;
  }
};

TEST_F(HookDryRun, GivesWhatTheHookThenSendsAndLeavesNoTrace) {
  options.start_earliest = true;
  options.dead_letter_after = base::Millis(1);
  options.filter.where = must(rules::Rule::parse("100 / stock < 50"));
  write(stamp(Op::kRead), {}, {"1", "copied", "9"});
  const schemas::Stamp repeated = stamp(Op::kUpdate);
  write(repeated, {"1", "a", "9"}, {"1", "a", "8"});
  write(repeated, {"1", "a", "9"}, {"1", "a", "8"});
  insert({"2", "b", "1"});
  insert({"3", "c", "0"});
  change_key({"1", "a", "8"}, {"4", "a", "7"});
  truncate();
  flush();
  const size_t topics = must(client.topics()).size();

  const hook::DryRun dry = run();
  EXPECT_EQ(dry.read, 6);
  EXPECT_THAT(bodies(dry), ElementsAre("8", "7"));
  EXPECT_THAT(dry.skipped,
              ElementsAre(Pair(SkipReason::kOps, 1), Pair(SkipReason::kCopiedRow, 1), Pair(SkipReason::kRule, 1)));
  ASSERT_EQ(dry.failed, 1);
  EXPECT_THAT(dry.errors[0].message, HasSubstr("division by zero"));
  EXPECT_EQ(must(client.topics()).size(), topics);
  EXPECT_TRUE(must(client.list_groups()).empty());
  EXPECT_EQ(endpoint.request_count(), 0);

  const auto hook = start();
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(endpoint.accepted(), bodies(dry));
}

TEST_F(HookDryRun, ReadsTheNewestOfAllPartitions) {
  for (int stock = 0; stock < 300; ++stock)
    insert({stock < 200 ? std::to_string(stock) : "7", "a", std::to_string(stock)});
  const hook::DryRun dry = run({.events = 103, .since_ms = 0, .kept = 1000});
  ASSERT_EQ(dry.read, 103);
  for (int at = 0; at < 103; ++at) EXPECT_EQ(dry.requests[at].http.body, std::to_string(197 + at));
  EXPECT_THAT(dry.notes, Contains(HasSubstr("Only the newest 103")));
  EXPECT_THAT(bodies(run({.events = 103, .kept = 2})), ElementsAre("298", "299"));
  EXPECT_THAT(bodies(run({.events = 103, .kept = 2, .kept_bytes = 1})), ElementsAre("299"));
  EXPECT_EQ(run({.events = 103, .since_ms = base::unix_ms() + 60'000}).read, 0);
}

TEST_F(HookDryRun, FollowsCrossingsThroughACooldown) {
  options.filter.becomes = must(rules::Rule::parse("stock < 10"));
  options.filter.resolves = true;
  options.cooldown = std::chrono::minutes(15);
  const auto go_through = [&](const std::string& id, base::Millis ago) {
    commit_ms = base::unix_ms() - ago.count();
    Values row = {id, "a", "12"};
    for (const char* stock : {"5", "20", "3", "30", "4"}) {
      update(row, {id, "a", stock});
      row[2] = stock;
    }
  };
  go_through("1", std::chrono::hours(1));
  EXPECT_THAT(bodies(run()), ElementsAre("5", "20", "4"));
  go_through("2", std::chrono::minutes(1));
  const hook::DryRun dry = run();
  EXPECT_EQ(dry.matched, 5);
  EXPECT_EQ(dry.silenced, 5);
}

TEST_F(HookDryRun, BatchesEndAtATruncate) {
  options.batch = HookBatch{.size = 2, .wait = base::Seconds(5)};
  options.filter.ops = {Op::kInsert, Op::kTruncate};
  for (const char* id : {"1", "2", "3"}) insert({id, "a", id});
  truncate();
  insert({"4", "a", "4"});
  EXPECT_THAT(bodies(run()), ElementsAre("[1,2]", "[3]", "[null]", "[4]"));
}

TEST_F(HookDryRun, NamesWhatDoesNotFitThoughThereIsNoEvent) {
  const auto refusal = [&] { return error_of(hook::dry_run(client, spec, options, {.events = 1})); };
  options.filter.where = must(rules::Rule::parse("stok < 1"));
  EXPECT_THAT(refusal(), HasSubstr("where: table public.products has no column stok"));
  spec.from = {{"shop", "public.product"}};
  EXPECT_THAT(refusal(), HasSubstr("did you mean 'public.products'?"));
  spec.from = {{"crm"}};
  EXPECT_THAT(refusal(), HasSubstr("source crm has written nothing"));
}

}  // namespace
}  // namespace sinks
