#include "base/text/text.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using testing::AllOf;

class Reloading : public Rig {
 protected:
  base::Finished reload(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"reload", "--server", node.server()});
    return support::run_waltide(flags);
  }
};

TEST_F(Reloading, ItSaysWhatChangedOnceThatRunsAndARefusedFileChangesNothing) {
  start();
  EXPECT_EQ(reload().output, "Pipeline store is up to date.\n");

  source_keys = ", copy: {wrokers: 3}";
  pipeline_file();
  const base::Finished refused = reload();
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, AllOf(HasSubstr("runs as before"), HasSubstr("wrokers")));
  sync();

  source_keys.clear();
  more_sinks = R"(  hook: {from: shop, where: "token = 'hunter2'", webhook: 'http://127.0.0.1:1/'})";
  pipeline_file();
  EXPECT_THAT(reload().errors, HasSubstr("hunter2"));
  EXPECT_THAT(node.get("/v1/health").second + node.get("/v1/audit").second,
              AllOf(HasSubstr("has no column token"), Not(HasSubstr("hunter2"))));

  source_keys = ", copy: {workers: 3}";
  more_sinks = fmt::format("  local: {{from: shop, sqlite: '{}.db'}}\n", node.data_dir());
  pipeline_file();
  const base::Finished changed = reload();
  EXPECT_EQ(changed.status, 0) << changed.errors;
  EXPECT_THAT(changed.output, AllOf(HasSubstr("change source shop (copy"), HasSubstr("add    sink local")));
  EXPECT_FALSE(node.status_of("local").is_null());
  EXPECT_THAT(node.get("/v1/status").second, Not(HasSubstr("runs as before")));

  more_sinks.clear();
  pipeline_file();
  const base::Json answer = must(base::Json::parse(reload({"--json"}).output));
  EXPECT_THAT(answer["changes"].dump(), HasSubstr(R"("action":"remove","kind":"sink","name":"local")"));
  EXPECT_TRUE(answer["running"].boolean());
  EXPECT_TRUE(node.status_of("local").is_null());
}

TEST_F(Reloading, TheCommandThatItPrintsForARemovedSourceDropsThatSlotAlone) {
  const auto write = [&](const std::string& more) {
    return node.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{}'}}\n{}", source_url, more));
  };
  node.launch({"run", write(fmt::format("  spare: {{postgres: '{}'}}\n", source_url))});
  node.await_state("shop", "streaming");
  node.await_state("spare", "streaming");
  write("");
  const std::string output = reload().output;
  const size_t at = output.find("waltide drop ");
  ASSERT_NE(at, std::string::npos) << output;
  ASSERT_TRUE(
      eventually([&] { return source.value("select count(*) from pg_replication_slots where active") == "1"; }));
  const std::string pasted =
      fmt::format(R"(waltide() {{ "$0" "$@" --yes; }}; {})", output.substr(at, output.find('\n', at) - at));
  const base::Finished dropped =
      must(base::run_command({.arguments = {"sh", "-c", pasted, support::waltide_program()},
                              .environment = {"PGPASSWORD=" + base::pg::setting_in(source_url, "password")}}));
  EXPECT_EQ(dropped.status, 0) << pasted << dropped.errors;
  EXPECT_EQ(source.value("select string_agg(slot_name, ',') from pg_replication_slots"), "waltide_store_shop");
}

TEST_F(Reloading, AProcessThatRunsFromNoFileSaysWhatToDoInstead) {
  support::Waltide own(support::Waltide::Cluster::kOwn);
  own.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return own.get("/readyz").first == 200; }));
  EXPECT_THAT(support::run_waltide({"reload", "--server", own.server()}).errors,
              HasSubstr("waltide apply FILE --server 127.0.0.1:"));

  node.launch({"replicate", source.url(), target.url()});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  const base::Finished refused = reload();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors, HasSubstr("`waltide replicate`, which has no file"));
}

}  // namespace
}  // namespace e2e
