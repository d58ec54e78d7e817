#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using schemas::Op;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

/// A hook for products whose stock falls below 10.
class Alerts : public HookTest {
 protected:
  Alerts() {
    publish(shop::products());
    options.filter.becomes = must(rules::Rule::parse("stock < 10"));
  }

  void use_slack(std::string_view text) {
    options.target = SlackTarget{endpoint.url(), must(rules::Template::parse(text))};
  }

  void move_stock(std::initializer_list<int> stocks) {
    for (const int stock : stocks) {
      update({"1", "Mug", std::to_string(std::exchange(stock_, stock))}, {"1", "Mug", std::to_string(stock)});
    }
  }

  void drop_all(int products) {
    for (int id = 0; id < products; ++id) {
      const std::string name = fmt::format("Product {}", id);
      update({std::to_string(id), name, "12"}, {std::to_string(id), name, "9"});
    }
  }

 private:
  int stock_ = 12;
};

TEST_F(Alerts, ResolvedFollowsTheEndOfTheCondition) {
  use_slack("{{ name }} is low");
  options.filter.resolves = true;
  options.resolved = must(rules::Template::parse("{{ name }} is back at {{ stock }}"));
  const auto hook = start();
  move_stock({11, 9, 8, 15, 16});
  update({"2", shop::kUnknown, shop::kUnknown}, {"2", "Cup", "20"});
  write(stamp(Op::kDelete), {"3", "Pot", "1"}, {});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(messages(), ElementsAre("Mug is low", "Mug is back at 15"));
}

TEST_F(Alerts, AnUpdateThatLeavesAnUnknownValueAloneIsNoCrossing) {
  options.filter.becomes = must(rules::Rule::parse("name LIKE 'M%'"));
  const auto hook = start();
  update({"1", shop::kUnknown, "1"}, {"1", shop::kUnknown, "2"});
  change_key({"1", "Mug", "2"}, {"2", "Mug", "2"});
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(endpoint.request_count(), 0U);
}

TEST_F(Alerts, ACooldownSilencesAFlappingRowAcrossRestartsButLosesNoFirstAlert) {
  options.cooldown = std::chrono::hours(1);
  options.filter.resolves = true;
  endpoint.answer(500);
  auto hook = start("one");
  move_stock({9, 15, 8, 16});
  flush();
  ASSERT_TRUE(hook->reaches(base::WorkerState::kRetrying));
  hook.reset();
  endpoint.answer(200);
  hook = start("one");
  ASSERT_TRUE(caught_up());
  hook.reset();
  hook = start("one");
  move_stock({7, 17, 6});
  insert({"2", "Cup", "1"});
  ASSERT_TRUE(caught_up());
  ASSERT_THAT(accepted("stock"), ElementsAre("9", "15", "1"));
  EXPECT_TRUE(json(endpoint.accepted()[1])["resolved"].boolean());
}

TEST_F(Alerts, ARowFiresAgainOnceItsCooldownIsOver) {
  options.cooldown = base::Millis(300);
  const auto hook = start();
  const int64_t began_ms = base::unix_ms();
  ASSERT_TRUE(support::eventually([&] {
    move_stock({9, 15});
    flush();
    return endpoint.request_count() >= 2;
  }));
  EXPECT_GE(base::unix_ms() - began_ms, 300);
}

TEST_F(Alerts, ACooldownGoesByWhenTheChangesWereMadeAndNotWhenTheyWereLogged) {
  options.cooldown = std::chrono::hours(1);
  const auto hook = start();
  for (const int minutes_ago : {200, 130, 120}) {
    commit_ms = base::unix_ms() - int64_t{minutes_ago} * 60'000;
    move_stock({minutes_ago / 100 + minutes_ago % 100 / 10, 15});
  }
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("stock"), ElementsAre("2", "4"));
}

TEST_F(Alerts, WhenACooldownEndsTheLastMessageAgreesWithTheRowEvenAfterARestart) {
  options.cooldown = base::Seconds(3);
  options.filter.resolves = true;
  auto hook = start("one");
  commit_ms = base::unix_ms();
  move_stock({5, 20, 6, 21, 4});
  for (const auto& [from, to] : {std::pair("12", "1"), {"1", "30"}, {"30", "2"}, {"2", "31"}})
    update({"2", "Cup", from}, {"2", "Cup", to});
  ASSERT_TRUE(caught_up());
  hook.reset();
  hook = start("one");
  ASSERT_TRUE(accepts(5));
  EXPECT_GE(base::unix_ms(), *commit_ms + 3000);
  commit_ms.reset();
  move_stock({22});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("stock"), testing::UnorderedElementsAre("5", "20", "1", "30", "4", "22"));
  EXPECT_EQ(accepted("stock").back(), "22");
}

TEST_F(Alerts, SlacksRefusalInTheBodyOfA200IsNoDelivery) {
  use_slack("{{ name }}");
  endpoint.script(
      [](const auto&) { return support::Endpoint::Reply{.body = R"({"ok":false,"error":"channel_not_found"})"}; });
  const auto hook = start();
  move_stock({9});
  flush();
  ASSERT_TRUE(hook->reaches(base::WorkerState::kRetrying));
  EXPECT_THAT(hook->error(), HasSubstr("channel_not_found"));
  endpoint.script([](const auto&) { return support::Endpoint::Reply{.body = R"({"ok":true})"}; });
  EXPECT_TRUE(caught_up());
}

TEST_F(Alerts, ATruncateIsNotPutThroughATemplateOfARow) {
  options.filter = {};
  use_slack("{{ name }} changed");
  const auto hook = start();
  truncate();
  insert({"2", "Cup", "1"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(messages(), ElementsAre("Cup changed"));
}

TEST_F(Alerts, ABurstBecomesAFewDigestsThatCountEveryAlert) {
  use_slack("{{ name }} is down to {{ stock }}");
  must(establish_start(client, spec, {}));
  drop_all(5000);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  int counted = 0;
  for (const std::string& text : messages()) {
    EXPECT_LE(text.size(), 3000U);
    EXPECT_THAT(text, HasSubstr("is down to 9"));
    counted += text.starts_with('*') ? std::stoi(text.substr(1)) : 1;
  }
  EXPECT_EQ(counted, 5000);
  const auto requests = endpoint.requests();
  EXPECT_LE(requests.size(), 8U);
  for (size_t at = 1; at < requests.size(); ++at)
    EXPECT_GE(requests[at].arrived - requests[at - 1].arrived, base::Seconds(1));
}

TEST_F(Alerts, ASmallerBurstIsListedInFull) {
  use_slack("{{ name }} is down to {{ stock }}");
  must(establish_start(client, spec, {}));
  drop_all(200);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  const std::string all = testing::PrintToString(messages());
  for (int id = 0; id < 200; ++id) ASSERT_THAT(all, HasSubstr(fmt::format("Product {} is", id)));
}

TEST_F(Alerts, AValueInsideTheTemplatesOwnLinkCannotMentionOrRedirect) {
  use_slack("<{{ name }}> <https://shop.invalid/{{ name }}|{{ name }}> <!{{ 'here' }}> <{{ stock }}");
  const auto hook = start();
  insert({"1", "!channel|a>", "1"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(messages(),
              ElementsAre("<%21channel%7Ca&gt;> <https://shop.invalid/%21channel%7Ca%3E|!channel|a&gt;> <! here> <1"));
}

}  // namespace
}  // namespace sinks
