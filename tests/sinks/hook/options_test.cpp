#include <gmock/gmock.h>

#include "sinks/hook/render/validation.h"
#include "sinks/slack/slack.h"
#include "sinks/webhook/webhook.h"
#include "tests/support/expect.h"
#include "tests/support/shop.h"

namespace sinks {
namespace {

using schemas::Op;
using slack::SlackTarget;
using support::error_of;
using support::must;
using testing::HasSubstr;
using webhook::WebhookTarget;

TEST(HookOptions, AreValidatedWithoutRepeatingSecrets) {
  const std::string url = "https://shop.invalid/hidden";
  const std::pair<HookOptions, const char*> cases[] = {
      {{.target = WebhookTarget{url, {"whsec_" + std::string(32, 'A')}, {{"X-Key", "hidden"}}}}, "no error"},
      {{.target = WebhookTarget{"ftp://shop.invalid/hidden"}}, "not a valid http or https URL"},
      {{.target = SlackTarget{"shop.invalid/hidden"}}, "not a valid http or https URL"},
      {{.target = WebhookTarget{url, {"hidden"}}}, "must be whsec_"},
      {{.target = WebhookTarget{url, {"whsec_hidden00"}}}, "24 to 64 bytes"},
      {{.target = WebhookTarget{url, {}, {{"X-Key: hidden", ""}}}}, "name is not valid"},
      {{.target = WebhookTarget{url, {}, {{"X-Key", "hidden\r\nX: y"}}}}, "line break"},
      {{.target = WebhookTarget{url, {}, {{"Webhook-Id", "hidden"}}}}, "sets header Webhook-Id itself"},
      {{.target = WebhookTarget{.url = url, .method = "GET"}}, "use POST"},
      {{.target = WebhookTarget{"https://shop.invalid/{{ id }}/hidden?a={{ name }}"}}, "no error"},
      {{.target = WebhookTarget{"https://{{ name }}.invalid/hidden"}}, "must not choose"},
      {{.target = WebhookTarget{"https://shop.invalid{{ name }}/hidden"}}, "must not choose"},
      {{.target = WebhookTarget{"https://shop.invalid/{{ id + }}/hidden"}}, "expected a column"},
      {{.target = WebhookTarget{"https://shop.invalid/{{ 'id }}/hidden"}}, "never closed"},
      {{.target = WebhookTarget{"https://shop.invalid/{{ id/hidden"}}, "never closed"},
      {{.target = WebhookTarget{url, {}, {{"Host", "{{ name }}"}}}}, "must not choose the host"},
      {{.target = WebhookTarget{url + "/{{ id }}"}, .batch = HookBatch()}, "a batch has many events"},
      {{{.resolves = true}, SlackTarget{url}}, "resolved needs becomes"},
      {{.target = SlackTarget{url}, .concurrency = 0}, "concurrency"},
      {{{.becomes = must(rules::Rule::parse("changed(id)"))}, SlackTarget{url}}, "move that part to where"},
      {{{.ops = {Op::kDelete}, .becomes = must(rules::Rule::parse("id = 1"))}, SlackTarget{url}}, "can never fire"},
  };
  for (const auto& [options, expected] : cases) {
    EXPECT_THAT(error_of(validate(options)), testing::AllOf(HasSubstr(expected), testing::Not(HasSubstr("hidden"))));
  }
}

TEST(HookOptions, NeedOldRowsOnlyWhereTheyAreUsed) {
  schemas::TableSchema table = shop::products();
  const auto rule = [](const char* text) { return must(rules::Rule::parse(text)); };
  const auto text = [](const char* source) { return SlackTarget{"", must(rules::Template::parse(source))}; };
  const std::pair<HookOptions, bool> cases[] = {
      {{}, false},
      {{{.becomes = rule("stock < 10")}}, true},
      {{{.ops = {Op::kInsert}, .becomes = rule("stock < 10")}}, false},
      {{{.ops = {Op::kUpdate}, .where = rule("changed(stock)")}}, true},
      {{{.where = rule("stock < 10")}}, true},
      {{{.where = rule("id < 10")}}, false},
      {{{.ops = {Op::kInsert, Op::kUpdate}, .where = rule("stock < 10")}}, false},
      {{{}, text("{{ name }}")}, true},
      {{{.ops = {Op::kUpdate}}, text("{{ name }}")}, false},
      {{{.ops = {Op::kUpdate}}, text("{{ old.name }}")}, true},
  };
  for (const auto& [options, needs] : cases) {
    table.has_old_rows = true;
    EXPECT_EQ(error_of(check_hook(options, table)), "no error");
    table.has_old_rows = false;
    EXPECT_THAT(error_of(check_hook(options, table)),
                HasSubstr(needs ? R"(on the source, or run ALTER TABLE "public"."products" REPLICA IDENTITY FULL)"
                                : "no error"));
  }
}

}  // namespace
}  // namespace sinks
