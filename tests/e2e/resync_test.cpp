

#include "base/files/whole_file.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

class Resync : public Rig {
 protected:
  base::Finished resync(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"resync", "--server", node.server()});
    return support::run_waltide(arguments);
  }

  int64_t rows_copied() { return node.status_of("shop")["copy"]["rows"].integer(); }
};

TEST_F(Resync, RepairsAReplicaWithoutEmptyingItAndMarksEveryEvent) {
  source(
      "create table notes (id int primary key, body text); insert into notes select n, 'a' from generate_series(1, "
      "600) n");
  source("create table other (id int primary key); insert into other values (1)");
  source_keys = ", copy: {rate_limit: 500}";
  start();
  sync();
  target("insert into notes values (0, 'stray'); update notes set body = 'wrong' where id = 600");
  stream::Offsets offsets;
  read_topic(node.brokers(), "shop.public.notes", &offsets);

  const base::Finished asked = resync({"shop", "--table", "notes"});
  EXPECT_EQ(asked.output,
            "Copying public.notes again. `waltide status --server " + node.server() + "` shows the progress.\n");
  source("update notes set body = 'b' where id = 599");
  ASSERT_TRUE(eventually([&] {
    EXPECT_GE(target("select count(*) from notes").number(0, 0), 600);
    return support::difference(source, target).empty();
  }));
  node.await_state("shop", "streaming");
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.notes", &offsets)) {
    EXPECT_EQ(event.value["resync"].boolean(), event.op() != "u");
    EXPECT_EQ(event.value["before"]["body"].text(), event.op() == "u" ? "a" : "");
  }
  EXPECT_THAT(node.log(), HasSubstr("copying table public.notes again, because `waltide resync` asked for it"));

  stop();
  start();
  sync();
  EXPECT_THAT(read_topic(node.brokers(), "shop.public.notes", &offsets), testing::IsEmpty());
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.other").size(), 1);
}

TEST_F(Resync, RefusesANameThatIsNotASourcesOrATables) {
  start();
  EXPECT_THAT(resync({"shop", "--table", "hartbeat"}).errors, HasSubstr("did you mean 'public.heartbeat'?"));
  EXPECT_THAT(resync({"replica"}).errors, HasSubstr("name its source, shop"));
  EXPECT_EQ(resync({"shap"}).status, 2);
}

constexpr const char* kWideTable = R"(create table wide (tag text, id int, body text, primary key (tag, id));
  insert into wide select 'tag' || n % 7, n, repeat('x', 1000) from generate_series(1, 24000) n)";

TEST_F(Resync, WorkersShareALargeTable) {
  source(kWideTable);
  source("alter database shop set log_statement = 'all'");
  source_keys = ", copy: {workers: 3}";
  start();
  sync();
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.wide").size(), 24000);
  // The server's log names the backend of each statement.
  EXPECT_EQ(
      source.value(
          R"(select count(distinct pid) from regexp_matches(pg_read_file(current_setting('data_directory') || '/../log'),
    '\[(\d+)\] LOG: .*copy \(select .*"wide"', 'gn') pid)"),
      "3");
}

TEST_F(Resync, StatusEstimatesALimitedCopyAndAKillRepeatsNoFinishedPart) {
  source(kWideTable);
  source_keys = ", copy: {workers: 3, rate_limit: 6MB/s}";
  launch();
  base::Json copy;
  ASSERT_TRUE(eventually([&] { return (copy = node.status_of("shop")["copy"])["rows"].integer() > 6000; }));
  kill();
  EXPECT_NEAR(static_cast<double>(copy["rows_expected"].integer()), 24000, 12000);
  EXPECT_GT(copy["seconds_left"].integer(), 0);
  start();
  sync();
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.wide").size(), 24000);
}

TEST_F(Resync, TheStreamGoesOnWhileAKeylessTableIsCopiedAndChanged) {
  source(
      "create table bag (n int); alter table bag replica identity full; insert into bag select n % 300 from "
      "generate_series(1, 3000) n");
  source_keys = ", copy: {rate_limit: 800}";
  launch();
  ASSERT_TRUE(eventually([&] { return rows_copied() > 0; }));
  source(
      R"(delete from bag where n < 5; update bag set n = -n where ctid in (select max(ctid) from bag where n < 50 group by n);
    insert into bag values (1000), (1000); delete from bag where ctid = (select min(ctid) from bag where n = 1000))");
  sync();
  const std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.bag");
  std::map<std::string, int> counts;
  std::string last_change;
  std::string last_copied;
  for (const LoggedEvent& event : events) {
    counts[event.key] += event.op() == "d" ? -1 : 1;
    EXPECT_GE(counts[event.key], 0) << event.value.dump();
    std::string& last = event.stamp.position.from_copy() ? last_copied : last_change;
    last = std::max(last, event.position);
  }
  EXPECT_LT(last_change, last_copied);
  EXPECT_EQ(counts[R"({"n":7})"], 9);
}

TEST_F(Resync, ATerminalShowsABarAndThenTheLag) {
  // The server is left without statistics of it.
  source("set track_counts = off");
  source("create table notes (id int primary key); insert into notes select generate_series(1, 1500)");
  source_keys = ", copy: {rate_limit: 500}";
  const std::string screen = node.write_pipeline("", "screen");
  std::string command = "exec " + support::waltide_program();
  for (const std::string& word : node.with_flags({"run", pipeline_file()})) command += " " + word;
  base::Process terminal =
      must(base::Process::start({.arguments = {"script", "-qfc", command, "/dev/null"}, .output = screen}));
  ASSERT_TRUE(eventually([&] {
    return must(base::read_file(screen)).contains("replica is caught up") &&
           node.status_of("shop")["state"].text() == "streaming";
  }));
  EXPECT_THAT(must(base::read_file(screen)),
              testing::ContainsRegex(R"(copying shop \[#+-+\] +[0-9]+% [0-9]+ of about 1500 rows, [0-9]+ s left)"));
  // A hang-up would only make the node reload its file.
  terminal.signal(SIGTERM);
  EXPECT_TRUE(eventually([&] { return node.get("/healthz").first == 0; }));
}

}  // namespace
}  // namespace e2e
