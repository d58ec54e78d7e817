#include <filesystem>

#include "tests/e2e/rig.h"

namespace e2e {
namespace {

using testing::ElementsAre;

class CompleteRows : public Rig {
 protected:
  void SetUp() override {
    source(R"(create table t (id int primary key, n int, body text); alter table t alter body set storage external;
      insert into t values (1, 12, repeat('x', 5000)), (2, 20, null))");
  }

  /// The changes since the last call, each as its op, old row and new row. A large value shows as its first letter.
  std::vector<std::string> story() {
    const std::string beat = source.value("insert into heartbeat default values returning id");
    EXPECT_TRUE(eventually([&] { return target.value_or_error("select max(id) from heartbeat") == beat; }));
    std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.t", &offsets_);
    std::ranges::sort(events, {}, &LoggedEvent::position);
    std::vector<std::string> lines;
    for (const LoggedEvent& event : events) {
      if (event.stamp.position.from_copy()) continue;
      lines.push_back(
          fmt::format("{} {} > {}", event.op(), text_of(event.value["before"]), text_of(event.value["after"])));
    }
    return lines;
  }

  void restart(const std::string& meanwhile) {
    stop();
    source(meanwhile);
    start();
  }

 private:
  static std::string text_of(const base::Json& row) {
    std::string text;
    for (const std::string& column : row.keys()) {
      const std::string& value = row[column].text();
      text += fmt::format("{}{}={}", text.empty() ? "" : ",", column,
                          row[column].is_null() ? "null"
                          : value.size() > 100  ? value.substr(0, 1)
                                                : value);
    }
    return text;
  }

  stream::Offsets offsets_;
};

TEST_F(CompleteRows, UpdatesAndDeletesCarryTheWholeRowAndTheTableIsLeftAlone) {
  start();
  source("update t set n = 9 where id = 1; update t set n = 8 where id = 1; update t set id = 3 where id = 1");
  source("delete from t where id = 2; insert into t values (2, 1, 'new'); update t set body = null where id = 2");
  EXPECT_THAT(story(), ElementsAre("u id=1,n=12,body=x > id=1,n=9,body=x", "u id=1,n=9,body=x > id=1,n=8,body=x",
                                   "d id=1,n=8,body=x > ", "c  > id=3,n=8,body=x", "d id=2,n=20,body=null > ",
                                   "c  > id=2,n=1,body=new", "u id=2,n=1,body=new > id=2,n=1,body=null"));
  EXPECT_EQ(source.value("select relreplident from pg_class where relname = 't'"), "d");
  EXPECT_GT(node.status_of("shop")["row_store_bytes"].integer(), 0);
  EXPECT_THAT(support::run_waltide({"status", "--server", node.server()}).output, HasSubstr("row store"));
}

TEST_F(CompleteRows, KillsInTheMiddleOfTransactionsNeverShowARowItsOwnResult) {
  source("insert into t select n, 0 from generate_series(3, 20000) n; update t set n = 0");
  start();
  for (int round = 1; round <= 3; ++round) {
    const int64_t events = node.status_of("shop")["events"].integer();
    source("update t set n = n + 1; update t set n = n + 1 where id % 2 = 0");
    ASSERT_TRUE(eventually([&] { return node.status_of("shop")["events"].integer() > events; }));
    kill();
    start();
  }
  sync();
  int updates = 0;
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.t")) {
    if (event.op() != "u") continue;
    ++updates;
    ASSERT_EQ(event.value["before"]["n"].text(), std::to_string(event.value["after"]["n"].integer() - 1))
        << event.value.dump();
  }
  EXPECT_EQ(updates, 3 * 30000);
}

TEST_F(CompleteRows, ALostStoreIsRebuiltFromTheLog) {
  start();
  stop();
  std::filesystem::remove_all(node.data_dir() + "/rows");
  source("update t set n = 9 where id = 1");
  start();
  EXPECT_THAT(story(), ElementsAre("u id=1,n=12,body=x > id=1,n=9,body=x"));
  EXPECT_THAT(node.log(), Not(HasSubstr("into the row store")));
}

TEST_F(CompleteRows, RowsThatTheLogLacksAreReadAgainWithoutEventsAndLeftOutUntilThen) {
  source_keys = ", snapshot: never";
  start();
  stop();
  std::filesystem::remove_all(node.data_dir() + "/rows");
  source("update t set n = 9 where id = 1");
  start();
  source("update t set n = 8 where id = 1");
  EXPECT_THAT(story(), ElementsAre("u id=1 > id=1,n=9", "u id=1,n=9,body=x > id=1,n=8,body=x"));
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.t").size(), 2);
}

TEST_F(CompleteRows, AnOldBackupOfTheStoreIsNotBelieved) {
  const std::string rows = node.data_dir() + "/rows";
  start();
  stop();
  std::filesystem::copy(rows, rows + ".old", std::filesystem::copy_options::recursive);
  start();
  source("update t set n = 9 where id = 1");
  story();
  stop();
  std::filesystem::remove_all(rows);
  std::filesystem::rename(rows + ".old", rows);
  source("delete from t where id = 1");
  start();
  EXPECT_THAT(story(), ElementsAre("d id=1,n=9,body=x > "));
}

TEST_F(CompleteRows, ChangingTheSettingOrTheIdentityNeverBringsBackStaleRows) {
  start();
  source_keys = ", before: keys";
  restart("select");
  source("update t set n = 9 where id = 1");
  EXPECT_THAT(story(), ElementsAre("u id=1 > id=1,n=9"));
  EXPECT_FALSE(std::filesystem::exists(node.data_dir() + "/rows/shop"));
  source_keys = "";
  restart("select");
  source(
      "update t set n = 8 where id = 1; alter table t replica identity full; commit; update t set n = 7 where id = 1");
  story();
  restart("alter table t replica identity default");
  source("update t set n = 6 where id = 1");
  EXPECT_THAT(story(), ElementsAre("u id=1,n=7,body=x > id=1,n=6,body=x"));
}

TEST_F(CompleteRows, RowsThatWereNeverCopiedAreKnownToo) {
  source_keys = ", snapshot: never";
  start();
  source("update t set n = 9 where id = 1");
  EXPECT_THAT(story(), ElementsAre("u id=1,n=12,body=x > id=1,n=9,body=x"));
  EXPECT_EQ(read_topic(node.brokers(), "shop.public.t").size(), 1);
}

TEST_F(CompleteRows, ANewColumnHasItsDefaultInOldRowsAtOnce) {
  start();
  source(
      "alter table t add a int, add b text default 'it''s', add c int[] default '{1,2}'; update t set a = 1, b = 'new' "
      "where id = 2");
  ASSERT_THAT(story(), ElementsAre("u id=2,n=20,body=null,a=null,b=it's,c= > id=2,n=20,body=null,a=1,b=new,c="));
  const std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.t");
  EXPECT_EQ(std::ranges::find(events, "u", &LoggedEvent::op)->value["before"]["c"].dump(), "[1,2]");
}

TEST_F(CompleteRows, ItKeepsThatDefaultWhenARewriteTakesItFromTheCatalog) {
  start();
  source("alter table t add a int default 7");
  ASSERT_TRUE(eventually([&] { return target.value_or_error("select a from t where id = 2") == "7"; }));
  source("vacuum full t");
  source("update t set n = 1 where id = 2");
  EXPECT_THAT(story(), ElementsAre("u id=2,n=20,body=null,a=7 > id=2,n=1,body=null,a=7"));
}

TEST_F(CompleteRows, AWiderTypeIsNoReasonToGuessAtANewOrAConvertedColumn) {
  start();
  source("alter table t add s varchar(4); update t set s = 'PAID' where id = 2; alter table t alter id type bigint");
  EXPECT_THAT(story(), ElementsAre("u id=2,n=20,body=null > id=2,n=20,body=null,s=PAID"));
  sync();
  source("alter table t alter s type varchar(9) using lower(s); update t set n = 1 where id = 2");
  EXPECT_THAT(story(), ElementsAre("u id=2,n=20,body=null > id=2,n=1,body=null,s=paid"));
}

TEST_F(CompleteRows, ValuesThatAChangeOfSchemaReplacedAreLeftOutAndTheOthersKept) {
  source("alter table t alter body set default ''");
  start();
  source("alter table t alter n type int using n * 100; update t set n = n + 1 where id = 1");
  EXPECT_THAT(story(), ElementsAre("u id=1,body=x > id=1,n=1201,body=x"));
  sync();
  restart(R"(update t set n = 5 where id = 1; commit; alter table t drop n, add n int default 7; commit;
    update t set n = 8 where id = 1)");
  source("update t set n = 9 where id = 1");
  EXPECT_THAT(story(), ElementsAre("u id=1,n=1201,body=x > id=1,n=5,body=x", "u id=1,body=x,n=7 > id=1,body=x,n=8",
                                   "u id=1,body=x,n=8 > id=1,body=x,n=9"));
}

TEST_F(CompleteRows, SoAreThoseOfAColumnThatHasLostItsNameSince) {
  source("alter table t alter body set default ''");
  start();
  restart(
      "alter table t alter n type int using n * 100; commit; delete from t where id = 2; commit; alter table t rename "
      "n to m");
  EXPECT_THAT(story(), ElementsAre("d id=2,body=null > "));
}

TEST_F(CompleteRows, SoAreThoseOfAColumnThatWasReplacedByOneWhichNoLookAtTheCatalogSaw) {
  source("alter table t add x int default 1");
  start();
  restart(
      "alter table t drop x, add x int default 3; commit; delete from t where id = 2; commit; alter table t drop x");
  EXPECT_THAT(story(), ElementsAre("d id=2,n=20,body=null > "));
}

TEST_F(CompleteRows, AndThoseOfANewColumnThatHadTheNameOfADroppedOne) {
  source("alter table t add x int default 1");
  start();
  restart(R"(alter table t drop x, add x int default 3; commit; update t set x = 4 where id = 2; commit;
    alter table t rename x to y; commit; delete from t where id = 2)");
  EXPECT_THAT(story(), ElementsAre("u id=2,n=20,body=null > id=2,n=20,body=null,x=4", "d id=2,n=20,body=null > "));
}

TEST_F(CompleteRows, AColumnBetweenADroppedOneAndANewOneIsKept) {
  source("alter table t add old int default 1, add stock int default 7");
  start();
  restart("delete from t where id = 2; commit; alter table t drop old, add fresh int");
  EXPECT_THAT(story(), ElementsAre("d id=2,n=20,body=null,old=1,stock=7 > "));
}

// Where setting the type of n also writes the catalog row of body, as on PostgreSQL 15.20, the two histories leave the
// same catalog, the same stream and the same rows. The deleted row's body was null in one, and 'z' in the other.
TEST_F(CompleteRows, AColumnWithoutADefaultIndexOrConstraintIsKeptOnlyIfTheCatalogTellsItFromAConvertedOne) {
  source("create table twin (like t including all); insert into twin select * from t");
  const auto body_was_last_written_with_n = [&](const char* table) {
    return source.value(fmt::format(R"(select count(distinct (xmin::text, cmin::text)) = 1 from pg_attribute
      where attrelid = '{}'::regclass and attname in ('n', 'body'))",
                                    table)) == "t";
  };
  start();
  restart(R"(alter table twin alter body type text using coalesce(body, 'z'), alter body set storage external; commit;
    alter table twin alter n type int using n * 100; commit; delete from twin where id = 2; commit;
    alter table t alter n type int using n * 100; commit; delete from t where id = 2)");
  const bool look_alike = body_was_last_written_with_n("t");
  ASSERT_EQ(body_was_last_written_with_n("twin"), look_alike);
  EXPECT_THAT(story(), ElementsAre(look_alike ? "d id=2 > " : "d id=2,body=null > "));
  const std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.twin");
  const auto deletion = std::ranges::find(events, "d", &LoggedEvent::op);
  ASSERT_NE(deletion, events.end());
  EXPECT_EQ(deletion->value["before"].dump(), R"({"id":2})");
}

TEST_F(CompleteRows, AConvertedColumnIsLeftOutWhateverDependsOnIt) {
  source(R"(drop table t;
    create table t (id int primary key, a int default 0, b int unique, c int check (c > 0), d int references t (b),
                    e serial, f int generated by default as identity, g int not null, h int);
    create index on t ((h + 1)); insert into t values (1, 1, 1, 1, 1, 1, 1, 1, 1))");
  start();
  restart(R"(alter table t alter a type int using 2, alter b type int using 2, alter c type int using 2,
    alter d type int using 2, alter e type int using 2, alter f type int using 2, alter g type int using 2,
    alter h type int using 2; delete from t)");
  EXPECT_THAT(story(), ElementsAre("d id=1 > "));
}

TEST_F(CompleteRows, AKeyAfterTheConvertedColumnCostsNoTruncateAndNoOtherColumn) {
  source(R"(drop table t; create table t (n int, id int primary key, code text unique, size int check (size > 0));
    insert into t values (12, 1, 'a', 3))");
  start();
  restart("alter table t alter n type int using n * 100; commit; delete from t");
  EXPECT_THAT(story(), ElementsAre("d id=1,code=a,size=3 > "));
  sync();
  EXPECT_EQ(std::ranges::count(read_topic(node.brokers(), "shop.public.t"), "t", &LoggedEvent::op), 0);
}

TEST_F(CompleteRows, APartitionThatSendsOnlyKeysIsNotTakenToSendNulls) {
  source(
      R"(drop table t; create table t (id int primary key, n int) partition by range (id); alter table t replica identity full;
    create table t_all partition of t default; insert into t values (1, 12), (2, 20))");
  start();
  source("delete from t where id = 1");
  restart("delete from t; commit; alter table t add m int");
  EXPECT_THAT(story(), ElementsAre("d id=1,n=12 > ", "d id=2,n=20 > "));
}

TEST_F(CompleteRows, CheckRefusesARuleOnOldValuesOnlyIfTheSourceCannotGiveThem) {
  more_sinks = "  low: {from: shop.t, becomes: n < 10, webhook: 'http://127.0.0.1:1/'}\n";
  EXPECT_EQ(support::run_waltide({"check", pipeline_file()}).status, 0);
  source_keys = ", before: keys";
  const base::Finished checked = support::run_waltide({"check", pipeline_file()});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.output, HasSubstr("before: complete"));
}

}  // namespace
}  // namespace e2e
