#include "base/net/http_client.h"
#include "stream/connect.h"
#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using base::Json;

class Preview : public Rig {
 protected:
  /// Previews a hook that is in no running file. The source's variable is not set.
  base::Finished preview(const std::string& hook, std::vector<std::string> flags = {}) {
    const std::string file = node.write_pipeline(
        "name: store\nsources:\n  shop: {postgres: '${UNSET}'}\nsinks:\n  trial:\n" + hook, "trial.yaml");
    flags.insert(flags.begin(), {"preview", file, "trial", "--brokers", node.brokers()});
    return support::run_waltide(flags, {"LIMIT=10", "TOKEN=hunter2", "URL=" + endpoint.url("/hunter2")});
  }

  Json ask(const std::string& settings) {
    const base::HttpRequest request{"POST",
                                    node.server() + "/v1/preview",
                                    {{"Content-Type", "application/json"}},
                                    R"({"settings": )" + settings + "}"};
    return must(Json::parse(must(base::HttpClient::call(request, base::Seconds(10), base::Seconds(60), {})).body));
  }

  support::Endpoint endpoint;
};

TEST_F(Preview, ShowsTheRequestsAndNoSecretAndSendsNothing) {
  source(
      "create table products (id int primary key, name text, stock int); insert into products values (1, 'Mug', 12)");
  more_sinks = "  live: {from: shop.public.products, where: stock < 0, slack: {url: '${SLACK}', text: '${TOKEN}'}}\n";
  node.launch({"run", pipeline_file()}, {"TOKEN=hunter2", "SLACK=" + endpoint.url("/hunter2")});
  node.await_state("shop", "streaming");
  sync();
  for (const int stock : {9, 8, 15, 0}) source(fmt::format("update products set stock = {}", stock));
  sync();
  const stream::Client client = stream::outside_client(node.brokers());
  const auto has_trace = [&] {
    const auto is_trial = [](const std::string& name) { return name.contains("trial") || name.contains("preview"); };
    return std::ranges::any_of(must(client.list_groups()), is_trial, &stream::GroupSummary::name) ||
           std::ranges::any_of(must(client.topics()), [&](const auto& topic) { return is_trial(topic.first); });
  };

  const std::string hook = R"yaml(    from: shop.public.products
    becomes: stock < ${LIMIT}
    dead_letter: {after: 1h}
    webhook:
      url: ${URL}/{{ lower(name) }}
      secret: ${UNSET}
      headers: {Authorization: "Bearer ${TOKEN}"}
      body: '{"row": {{ event.row }}, "key": "${TOKEN}"}'
)yaml";
  const base::Finished text = preview(hook, {"--count", "1"});
  EXPECT_EQ(text.status, 0) << text.errors;
  for (const char* part :
       {"# Request 2,", "\nPOST ${URL}/mug\nAuthorization: Bearer ${TOKEN}\n", "webhook-signature: ${HIDDEN}\n",
        R"({"row": {"id":1,"name":"Mug","stock":0}, "key": "${TOKEN}"})", "Read 5 events",
        "2 matched, 3 skipped, 0 failed", "2 left out by the rule", "shows the last 1"})
    EXPECT_THAT(text.output, HasSubstr(part));
  EXPECT_THAT(text.output, Not(HasSubstr("hunter2")));
  EXPECT_EQ(must(Json::parse(preview(hook, {"--json", "--events", "2"}).output))["request_count"].integer(), 1);
  EXPECT_EQ(must(Json::parse(preview(hook, {"--json", "--since", "1h"}).output))["read"].integer(), 5);
  EXPECT_THAT(preview(hook, {"--since", "2999-01-01"}).output, HasSubstr("no events"));

  const base::Finished failing =
      preview("    {from: shop.public.products, cooldown: 1h, webhook: '${URL}/{{ 1 / stock }}'}");
  EXPECT_EQ(failing.status, 1);
  EXPECT_THAT(failing.output, HasSubstr("cannot make the URL: division by zero"));
  const base::Finished mistaken = preview("    {from: shop.public.products, where: stok < 1, slack: '${UNSET}'}");
  EXPECT_EQ(mistaken.status, 2);
  EXPECT_THAT(mistaken.errors, HasSubstr("trial.yaml: sinks.trial: where: table public.products has no column stok"));

  // The node has these variables, and its API gives none of them away.
  const Json live = must(Json::parse(node.get("/v1/preview/settings?pipeline=store&name=live").second))["settings"];
  EXPECT_EQ(live["slack"].dump(), R"({"url":"${SLACK}","text":"${TOKEN}"})");
  const Json shown = ask(R"({"from": "shop.public.products", "slack": {"url": "${SLACK}", "text": "${TOKEN}"}})");
  EXPECT_EQ(shown["preview"]["requests"].items().at(0)["body"].text(), R"({"text":"${TOKEN}"})");
  EXPECT_THAT(shown.dump(), Not(HasSubstr("hunter2")));
  EXPECT_THAT(ask(R"({"from": "shop", "slack": {"url": "${SLACK}", "text": "{{ '${TOKEN}' }}"}})").dump(),
              HasSubstr("does not read the node's variables"));
  EXPECT_THAT(ask(R"({"from": "topic:_waltide.control", "slack": "${SLACK}"})").dump(), HasSubstr("is Waltide's own"));
  EXPECT_EQ(
      ask(fmt::format(R"({{"from": "shop.public.products", "webhook": "{}"}})", endpoint.url()))["preview"]["matched"]
          .integer(),
      4);

  EXPECT_EQ(endpoint.request_count(), 0);
  EXPECT_FALSE(has_trace());
}

}  // namespace
}  // namespace e2e
