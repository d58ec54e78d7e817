#include <map>

#include "sinks/hook/render/validation.h"
#include "sinks/webhook/signature.h"
#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using schemas::Op;
using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kPutOrDelete = "{{ CASE event.op WHEN 'delete' THEN 'DELETE' ELSE 'PUT' END }}";

/// A webhook whose method depends on the event.
class HookMethods : public HookTest {
 protected:
  HookMethods() {
    webhook().method = kPutOrDelete;
    publish(shop::products());
  }

  [[nodiscard]] Texts sent() const {
    Texts lines;
    for (const auto& request : endpoint.requests()) {
      if (request.status == 200) lines.push_back(fmt::format("{} {} {}", request.method, request.target, request.body));
    }
    return lines;
  }
};

TEST_F(HookMethods, ADeleteOfNullHasNoBodyAndIsSigned) {
  webhook().url = endpoint.url("/{{ id }}");
  webhook().body = must(rules::Template::parse("{{ event.new }}"));
  webhook().secrets = {"whsec_" + std::string(32, 'A')};
  const auto hook = start();
  insert({"1", "Mug", "2"});
  write(stamp(Op::kDelete), {"1", "Mug", "2"}, {});
  ASSERT_TRUE(caught_up());
  ASSERT_THAT(sent(), ElementsAre(R"(PUT /1 {"id":1,"name":"Mug","stock":2})", "DELETE /1 "));
  for (const auto& request : endpoint.requests()) {
    EXPECT_EQ(request.header("content-type"), request.method == "PUT" ? "application/json" : "");
    EXPECT_EQ(request.header("webhook-signature"),
              must(webhook::Signer::make(webhook().secrets))
                  .sign(request.header("webhook-id"), std::stoll(request.header("webhook-timestamp")), request.body));
  }
}

TEST_F(HookMethods, AKeyChangeDeletesTheOldKeyFirst) {
  options.workers = 3;
  webhook().body = must(rules::Template::parse("[{{ id }}, {{ old.id }}]"));
  endpoint.script([refusals = 2](const auto& request) mutable {
    return support::Endpoint::Reply{request.method == "DELETE" && refusals-- > 0 ? 500 : 200};
  });
  const auto hook = start();
  Texts expected;
  for (int id = 1; id <= 4; ++id) {
    change_key({std::to_string(id), "Mug", "2"}, {std::to_string(id + 1), "Mug", "2"});
    expected.push_back(fmt::format("DELETE /private-path [{0}, {0}]", id));
    expected.push_back(fmt::format("PUT /private-path [{}, {}]", id + 1, id));
  }
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(sent(), expected);
}

TEST_F(HookMethods, ARowUnderANewKeyHasChangedWhicheverColumnsTheRuleWatches) {
  options.filter.where = must(rules::Rule::parse("event.op = 'delete' OR changed(stock)"));
  webhook().body = must(rules::Template::parse("{{ id }}"));
  const auto hook = start();
  update({"1", "Mug", "2"}, {"1", "Cup", "2"});
  change_key({"1", "Cup", "2"}, {"2", "Cup", "2"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(sent(), ElementsAre("DELETE /private-path 1", "PUT /private-path 2"));
}

TEST_F(HookMethods, ABatchHasOneMethodAndKeysStayInOrder) {
  constexpr int kKeys = 40;
  options.batch = HookBatch{.size = 25};
  options.start_earliest = true;
  webhook().body = must(rules::Template::parse(R"({"op": {{ event.op }}, "row": {{ event.row }}})"));
  for (int step = 0; step < 6; ++step) {
    for (int key = 0; key < kKeys; ++key) {
      const Values row = {std::to_string(key), "Mug", std::to_string(step)};
      (key + step) % 2 == 0 ? insert(row) : write(stamp(Op::kDelete), row, {});
    }
  }
  flush();
  endpoint.script([count = 0](const auto&) mutable { return support::Endpoint::Reply{++count == 3 ? 503 : 200}; });
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  std::map<int64_t, std::string> steps;
  for (const auto& request : endpoint.requests()) {
    const base::Json batch = json(request.status == 200 ? request.body : "[]");
    for (const base::Json& event : batch.items()) {
      EXPECT_EQ(request.method, event["op"].text() == "delete" ? "DELETE" : "PUT");
      steps[event["row"]["id"].integer()] += event["row"]["stock"].text();
    }
  }
  EXPECT_THAT(steps, testing::AllOf(testing::SizeIs(kKeys), testing::Each(testing::Pair(testing::_, "012345"))));
  EXPECT_LT(endpoint.request_count(), kKeys * 6 / 2);
}

TEST_F(HookMethods, DeadLettersAreRetriedWithTheirOwnMethod) {
  options.dead_letter_after = base::Millis(1);
  webhook().url = endpoint.url("/{{ id }}");
  webhook().body = must(rules::Template::parse("{{ event.new ->> 'name' }}"));
  endpoint.answer(422);
  const auto hook = start();
  change_key({"1", "Mug", "2"}, {"2", "Mug", "2"});
  ASSERT_TRUE(caught_up());
  endpoint.answer(200);
  EXPECT_EQ(must(hook_admin()->retry_dead({})).count, 2);
  ASSERT_TRUE(accepts(2));
  EXPECT_THAT(sent(), testing::UnorderedElementsAre("DELETE /1 ", R"(PUT /2 "Mug")"));
}

TEST_F(HookMethods, WhatIsNoMethodIsNeverSent) {
  webhook().method = "{{ CASE WHEN stock > 0 THEN 'PUT' ELSE 'DELTE' END }}";
  EXPECT_THAT(error_of(validate(options)), HasSubstr("method: 'DELTE' is not supported"));
  webhook().method = "{{ name }}";
  const auto hook = start();
  insert({"1", "GET / HTTP/1.1\r\n", "2"});
  insert({"2", "PATCH", "2"});
  flush();
  ASSERT_TRUE(accepts(1));
  EXPECT_TRUE(support::eventually([&] { return hook->error().contains("use POST, PUT, PATCH or DELETE"); }));
  EXPECT_THAT(sent(), ElementsAre(testing::StartsWith("PATCH ")));
}

using HookRows = HookTest;

TEST_F(HookRows, AreEscapedForTheirPlace) {
  publish(shop::products());
  webhook().url = endpoint.url("/?row={{ event.row }}");
  webhook().headers = {{"X-Row", "{{ event.row }}"}};
  const auto hook = start();
  insert({"1", "a&b\r\n", "2"});
  ASSERT_TRUE(caught_up());
  const auto request = endpoint.requests().at(0);
  EXPECT_EQ(request.target, "/?row=%7B%22id%22%3A1%2C%22name%22%3A%22a%26b%5Cr%5Cn%22%2C%22stock%22%3A2%7D");
  EXPECT_EQ(request.header("x-row"), R"({"id":1,"name":"a&b\r\n","stock":2})");
}

TEST_F(HookRows, OfAPlainTopicAreTheRecord) {
  must(client.create_topics(std::vector<stream::NewTopic>{{"carts", 1}}));
  spec = {"store", "hook", {}, {"carts"}};
  options.target =
      SlackTarget{endpoint.url(), must(rules::Template::parse("{{ coalesce(x, y, 0) + 1 }} {{ event.row }}"))};
  const auto hook = start();
  produce("carts", "", R"({"who": "<!here>"})");
  ASSERT_TRUE(accepts(1));
  EXPECT_THAT(messages(), ElementsAre(R"(1 {"who":"&lt;!here&gt;"})"));
}

}  // namespace
}  // namespace sinks
