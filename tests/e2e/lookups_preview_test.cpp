#include "tests/e2e/hook_rig.h"

namespace e2e {
namespace {

using LookupsInPreview = HookRig;

TEST_F(LookupsInPreview, AreNotRunAndTheirPasswordsAreNeitherShownNorStored) {
  source("create table orders (id int primary key)");
  set_hook(fmt::format("from: shop.public.orders, ops: [insert], where: id > 1 and lookup.c.n = 0, "
                       "lookups: {{c: {{sql: SELECT 4711 AS n, postgres: '{}'}}}}",
                       source.url()),
           R"(, body: '{"id": {{ id }}, "n": "{{ lookup.c.n }}"}')");
  start();
  source("insert into orders values (1), (2)");
  settle();
  const base::Finished shown = support::run_waltide({"preview", pipeline_file(), "hook", "--brokers", node.brokers()});
  EXPECT_THAT(shown.output, HasSubstr(R"x({"id": 2, "n": "(unknown)"})x")) << shown.errors;
  EXPECT_THAT(shown.output + shown.errors, HasSubstr("A preview runs no lookups"));
  EXPECT_THAT(shown.output, Not(HasSubstr(R"("id": 1)")));

  const auto [status, settings] = node.get("/v1/preview/settings?pipeline=store&name=hook");
  EXPECT_THAT(settings, HasSubstr("SELECT 4711")) << status;
  EXPECT_THAT(settings, Not(HasSubstr(base::pg::setting_in(source.url(), "password"))));
  // Only a node stores pipelines.
  if (!node.has_own_broker()) return;
  EXPECT_THAT(command({"apply", pipeline_file()}).errors, HasSubstr("sinks.hook.lookups.c.postgres"));
}

}  // namespace
}  // namespace e2e
