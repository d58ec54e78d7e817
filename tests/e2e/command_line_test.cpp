#include <regex>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"
#include "tests/support/json_schema.h"

namespace e2e {
namespace {

using base::Finished;
using base::Json;
using support::run_waltide;
using testing::AllOf;

std::vector<std::string> lines_of(std::string_view text) {
  const std::vector<std::string_view> lines = base::split(base::trim(text), '\n');
  return {lines.begin(), lines.end()};
}

/// Runs the program with a terminal for its input and output, on which `typed` is typed.
std::string on_terminal(const std::string& arguments, std::string_view typed = {}) {
  const std::string command = fmt::format("env -u NO_COLOR '{}' {}", support::waltide_program(), arguments);
  return must(base::run_command({{"script", "--quiet", "--command", command, "/dev/null"}}, typed)).output;
}

TEST(CommandLine, SaysItsVersionAndAnExampleInEachHelp) {
  EXPECT_THAT(run_waltide({"--version"}).output, testing::MatchesRegex("waltide [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  EXPECT_THAT(run_waltide({"apply", "--help"}).output, HasSubstr("Example: waltide apply shop.yaml --dry-run"));
  EXPECT_THAT(run_waltide({"dead", "retry", "--help"}).output, HasSubstr("Example: waltide dead retry"));
  EXPECT_EQ(run_waltide({}).status, 2);
  EXPECT_THAT(run_waltide({"statsu"}).errors, HasSubstr("did you mean 'status'?"));
}

TEST(CommandLine, BashCompletesCommandsFlagsAndChoices) {
  const auto complete = [](const std::string& words) {
    const std::string script = fmt::format(
        R"(PATH='{}':$PATH; source <(waltide completions bash); COMP_WORDS=(waltide {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
           $(complete -p waltide | grep -o '_waltide'); echo "${{COMPREPLY[*]}}")",
        std::filesystem::path(support::waltide_program()).parent_path().string(), words);
    return must(base::run_command({{"bash", "-c", script}})).output;
  };
  EXPECT_EQ(complete("ap"), "apply\n");
  EXPECT_EQ(complete("dead ''"), "drop list retry\n");
  EXPECT_EQ(complete("apply x.yaml --d"), "--dry-run\n");
  EXPECT_EQ(complete("replicate --existing re"), "refuse replace\n");
  EXPECT_EQ(complete("run ''"), "\n");
}

TEST(CommandLine, FishCompletesAndZshLoadsItsScript) {
  const std::string path = fmt::format(
      "PATH={}:{}", std::filesystem::path(support::waltide_program()).parent_path().string(), std::getenv("PATH"));
  const auto in_shell = [&](const std::string& shell, const std::string& script) {
    const Finished done = must(base::run_command({{shell, "-c", script}, {path}}));
    return done.output + done.errors;
  };
  EXPECT_THAT(in_shell("fish", "waltide completions fish | source; complete -C 'waltide dead re'"),
              testing::StartsWith("retry"));
  EXPECT_THAT(
      in_shell("zsh", "autoload -U compinit; compinit -u -D; source <(waltide completions zsh); echo $_comps[waltide]"),
      HasSubstr("_waltide"));
}

class Shop : public Rig {
 protected:
  void SetUp() override {
    source(
        "create table products (id int primary key, name text, stock int); insert into products values (1, 'Mug', 12)");
  }
};

TEST_F(Shop, InitWritesAFileThatRunsAsItIsAndWithItsSinksUncommented) {
  source(R"(create table loose (n int); create table "odd: #${x}
name" (id int primary key); analyze)");
  const Finished made = run_waltide({"init", source.url()});
  ASSERT_EQ(made.status, 0) << made.errors;
  EXPECT_THAT(made.output, AllOf(testing::ContainsRegex("- public.products +# key id; about 1 row"),
                                 HasSubstr("REPLICA IDENTITY FULL"), HasSubstr("# - public.loose"),
                                 Not(HasSubstr(source.url().substr(22, 24)))));
  EXPECT_EQ(must(Json::parse(run_waltide({"init", source.url(), "--json"}).output))["text"].text(), made.output);
  const Finished checked = run_waltide({"check", node.write_pipeline(made.output)}, {"SHOP_URL=" + source.url()});
  EXPECT_EQ(checked.status, 0) << checked.output << checked.errors;
  EXPECT_THAT(checked.output, HasSubstr("3 tables"));

  const size_t sinks = made.output.find("# sinks:");
  const std::string all =
      made.output.substr(0, sinks) + std::regex_replace("\n" + made.output.substr(sinks), std::regex("\n# "), "\n");
  support::Endpoint service;
  support::Endpoint slack;
  node.launch({"run", node.write_pipeline(all)}, {"SHOP_URL=" + source.url(), "REPLICA_URL=" + target.url(),
                                                  "WEBHOOK_URL=" + service.url(), "SLACK_WEBHOOK_URL=" + slack.url()});
  node.await_state("shop", "streaming");
  source("update products set name = 'Cup'; drop table loose");
  sync();
  EXPECT_TRUE(eventually([&] { return service.request_count() == 1; }));
  EXPECT_EQ(run_waltide({"init", "nonsense"}).status, 2);
}

TEST_F(Shop, APasswordMayHaveOddCharactersInEitherFormOfAConnectionString) {
  source(R"(create role odd superuser login password 'p@ss w/''o"\\:#?&=%é$')");
  const std::string port = std::to_string(server->address().port);
  const std::string as_url =
      "postgresql://odd:p%40ss%20w%2F'o%22%5C%5C%3A%23%3F%26%3D%25%C3%A9$@127.0.0.1:" + port + "/";
  const std::string as_pairs =
      R"(user=odd password='p@ss w/\'o"\\\\:#?&=%é$' host=127.0.0.1 port=)" + port + " dbname=";
  const std::string file =
      node.write_pipeline("sources: {shop: {postgres: '${FROM}'}}\nsinks: {replica: {from: shop, postgres: '${TO}'}}");
  for (const auto& [from, to] : {std::pair(as_url, as_pairs), std::pair(as_pairs, as_url)}) {
    node.launch({"run", file}, {"FROM=" + from + "shop", "TO=" + to + "replica"});
    node.await_state("shop", "streaming");
    sync();
    EXPECT_THAT(node.get("/v1/status").second + node.log(), AllOf(Not(HasSubstr("ss w/")), Not(HasSubstr("ss%20w"))));
    stop();
  }
}

TEST_F(Shop, StatusIsWatchedUntilASignalAndClientsAreToldTheAdvertisedAddress) {
  const std::string advertised = "localhost" + node.brokers().substr(node.brokers().find(':'));
  node.launch({"run", pipeline_file(), "--advertise", advertised});
  node.await_state("shop", "streaming");
  EXPECT_THAT(must(base::run_command({{"kcat", "-L", "-b", node.brokers()}})).output,
              HasSubstr("broker 1 at " + advertised));
  const std::string shown = node.data_dir() + ".watched";
  auto watch = must(base::Process::start(
      {.arguments = {support::waltide_program(), "status", "--watch", "--json", "--server", node.server()},
       .output = shown}));
  ASSERT_TRUE(eventually([&] { return std::ranges::count(base::read_file(shown).value_or(""), '\n') >= 2; }));
  watch.signal(SIGINT);
  EXPECT_EQ(watch.wait(base::Seconds(30)), 0);
  for (const std::string& line : lines_of(must(base::read_file(shown))))
    EXPECT_EQ(must(Json::parse(line))["sources"].items().at(0)["name"].text(), "shop");
}

TEST_F(Shop, RunsThoughItsAdvertisedAddressLeadsNowhereFromInside) {
  node.launch({"run", pipeline_file(), "--advertise", must(base::reserve_loopback_address()).text()});
  node.await_state("shop", "streaming");
  source("update products set stock = 9");
  sync();
  EXPECT_EQ(target.value("select stock from products"), "9");
}

TEST_F(Shop, TailShowsADiffOnATerminalAndJsonInAPipe) {
  start();
  source(R"(update products set stock = 9, name = E'\e[2J'; delete from products)");
  sync();
  const std::string tail = fmt::format("tail shop.public.products --brokers {} --from-start --count 3", node.brokers());
  EXPECT_THAT(on_terminal(tail),
              AllOf(HasSubstr("update shop.public.products id=1"), HasSubstr("\033[31m  - stock: 12"),
                    HasSubstr("\033[32m  + stock: 9"), Not(HasSubstr("\033[2J"))));
  EXPECT_THAT(on_terminal(tail + " --json"), HasSubstr(R"("op":"u")"));
  const std::vector<std::string_view> words = base::split(tail, ' ');
  for (const std::string& line : lines_of(run_waltide({words.begin(), words.end()}).output)) {
    EXPECT_EQ(must(Json::parse(line))["source"]["table"].text(), "products");
  }
}

TEST_F(Shop, ARemovalIsConfirmedOnATerminal) {
  node.launch({"serve"});
  ASSERT_TRUE(eventually([&] { return node.get("/readyz").first == 200; }));
  ASSERT_EQ(run_waltide({"apply", pipeline_file(), "--store-secrets", "--server", node.server()}).status, 0);
  node.await_state("shop", "streaming");
  const std::string removal = fmt::format("apply {} --remove --server {}", pipeline_file(), node.server());
  EXPECT_THAT(on_terminal(removal, "n\n"),
              AllOf(HasSubstr("Remove shop, replica? [y/N]"), HasSubstr("nothing was applied")));
  EXPECT_FALSE(node.status_of("shop").is_null());
  EXPECT_THAT(on_terminal(removal, "y\n"), HasSubstr("Applied."));
  EXPECT_TRUE(node.status_of("shop").is_null());

  ASSERT_TRUE(eventually([&] { return source("select from pg_replication_slots where active").empty(); }));
  const Json dropped =
      must(Json::parse(run_waltide({"drop", source.url(), "--brokers", node.brokers(), "--yes", "--json"}).output));
  EXPECT_EQ(dropped["dropped"].integer(), 1);
  EXPECT_EQ(dropped["found"].items().at(0)["slot"].text(), "waltide_store_shop");
}

TEST_F(Shop, EveryLineOfTheLogCanBeJson) {
  node.launch({"run", pipeline_file(), "--config", node.write_pipeline("log-format: json\n", "node.yaml")});
  node.await_state("shop", "streaming");
  stop();
  std::vector<std::string> lines = lines_of(node.log());
  lines.push_back(run_waltide(node.with_flags({"run", "missing \"file\".yaml"}), {"WALTIDE_LOG_FORMAT=json"}).errors);
  EXPECT_THAT(lines,
              AllOf(testing::Contains(HasSubstr("waltide drop")), testing::Contains(HasSubstr(R"("level":"error")"))));
  for (const std::string& line : lines)
    EXPECT_THAT(must(Json::parse(line)).keys(), testing::ElementsAre("time", "level", "message"));
  EXPECT_EQ(run_waltide(node.with_flags({"serve", "--log-format", "xml"})).status, 2);
}

TEST_F(Shop, RealEventsFitTheirSchema) {
  source(
      "alter table products add note text, add tags int[][], add price numeric, add seen timestamptz, add ok bool;"
      "alter table products alter note set storage external; update products set note = repeat('x', 9000)");
  support::Endpoint hook;
  source_keys = ", before: keys";
  more_sinks = fmt::format("  hook: {{from: shop.public.products, webhook: '{}'}}\n", hook.url());
  start();
  source(
      "update products set tags = '{{1,null},{3,4}}', price = 4.50, seen = now(), ok = true;"
      "insert into products (id) values (2); update products set id = 3 where id = 2; delete from products where id = "
      "3");
  ASSERT_EQ(run_waltide({"resync", "shop", "--table", "products", "--server", node.server()}).status, 0);
  const auto events = [&] {
    std::vector<std::string> values;
    for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.products"))
      values.push_back(event.value.dump());
    return values;
  };
  ASSERT_TRUE(eventually([&] { return base::join(events(), "").contains(R"("resync":true)"); }));
  source("truncate products");
  sync();
  drain("hook");

  std::vector<std::string> all = events();
  for (const char* kind :
       {R"("op":"r")", R"("op":"c")", R"("op":"u")", R"("op":"d")", R"("op":"t")", R"("unchanged")"}) {
    EXPECT_THAT(all, testing::Contains(HasSubstr(kind)));
  }
  for (const std::string& body : hook.accepted()) all.push_back(body);
  const std::string schema = run_waltide({"schema", "event"}).output;
  EXPECT_EQ(support::schema_violations(schema, all), "");
  Json wrong = must(Json::parse(all.front()));
  wrong.set("surprise", 1);
  EXPECT_THAT(support::schema_violations(schema, {wrong.dump()}), HasSubstr("surprise"));
}

TEST(Flags, WinOverVariablesInEveryCommandOfAFamily) {
  const std::string given = "http://" + must(base::reserve_loopback_address()).text();
  const std::string other = "WALTIDE_SERVER=http://" + must(base::reserve_loopback_address()).text();
  for (std::vector<std::string> words :
       std::vector<std::vector<std::string>>{{"cluster", "status"}, {"pause", "a"}, {"user", "list"}}) {
    words.insert(words.end(), {"--server", given});
    EXPECT_THAT(run_waltide(words, {other}).errors, HasSubstr(given));
  }
}

}  // namespace
}  // namespace e2e
