// Drives the sink's connections directly, so that a replaced worker's requests come just when they do most harm.

#include <gmock/gmock.h>

#include <deque>
#include <set>

#include "sinks/clickhouse/clickhouse_target.h"
#include "sinks/clickhouse/table_layout.h"
#include "tests/keyed/clickhouse/clickhouse_server.h"
#include "tests/support/expect.h"

namespace keyed_tests {
namespace {

using schemas::Cell;
using schemas::ValueKind;
using sinks::keyed::Copy;
using sinks::keyed::Entry;
using sinks::keyed::StateRecords;
using sinks::keyed::Target;
using support::error_of;
using support::must;
using testing::HasSubstr;

class ClickHouseTargets : public testing::Test {
 protected:
  explicit ClickHouseTargets(ClickHouseOptions options = {}) : server(std::move(options)) {}

  using Records = std::vector<std::pair<std::string, std::string>>;

  std::unique_ptr<Target> connect(const std::string& owner = "store.out/shop", bool replaces = false) {
    return must(open_target(must(sinks::clickhouse::ServerUrl::parse(server.url())), {owner, replaces}));
  }

  /// Its key is the integer `id`. The others have their attnums.
  static Copy items(int32_t version, const std::map<int32_t, schemas::Column>& others,
                    const sinks::clickhouse::TableChoices& choices = {}, const std::string& id = "00000000000a") {
    schemas::TableSchema shape{.name = {"public", "items"},
                               .version = version,
                               .columns = {{"id", "integer", ValueKind::kInteger}},
                               .key = {0},
                               .oid = 1,
                               .identities = {{1}}};
    for (const auto& [number, column] : others) {
      shape.columns.push_back(column);
      shape.identities.push_back({number});
    }
    return {id, shape, must(lay_out_table(shape, "items", choices))};
  }

  static std::string write(Target& target, const Copy& copy, uint64_t version, std::vector<Cell> row,
                           bool removes = false) {
    return error_of(target.write({{{&copy, {{.version = version, .removes = removes, .row = row}}}}}));
  }

  /// Inserts a record as a worker does that had checked its claim before it froze.
  void insert_late(const std::string& claim, const std::string& name) {
    server.query(
        fmt::format("insert into analytics._waltide_state values ('store.out/shop', 'record', {0}, '{1}', 99, "
                    "'late'), ('store.out/shop', 'stored', {0}, '', 99, '')",
                    claim, name));
  }

  std::string highest_claim() {
    return server.query(
        "select format('{}, \\'{}\\'', epoch, token) from analytics._waltide_state "
        "order by epoch desc limit 1 format TSVRaw");
  }

  /// The ids that a new worker finds.
  std::set<std::string> ids_after_claim() {
    const std::unique_ptr<Target> target = connect();
    EXPECT_EQ(must(target->claim()), (StateRecords{{"position", "1"}}));
    std::set<std::string> ids;
    for (const sinks::keyed::FoundCopy& copy : must(target->list_copies())) ids.insert(copy.id);
    return ids;
  }

  ClickHouseServer server;
};

using QuickClickHouseTargets = ClickHouseTargets;

TEST_F(QuickClickHouseTargets, AReplacedWorkerChangesNoState) {
  const std::unique_ptr<Target> first = connect();
  EXPECT_EQ(must(first->load()), StateRecords());
  EXPECT_EQ(must(first->claim()), StateRecords());
  must(first->store(Records{{"a", "1"}, {"b", "2"}, {"c", "3"}}));
  must(first->store(Records{{"b", ""}}));
  const std::string first_claim = highest_claim();
  must(connect("store.other/shop")->claim());
  must(first->check_claim());

  const std::unique_ptr<Target> second = connect();
  const StateRecords state = {{"a", "1"}, {"c", "3"}};
  EXPECT_EQ(must(second->claim()), state);
  EXPECT_THAT(error_of(first->store(Records{{"a", "late"}})), HasSubstr("another worker"));
  for (const std::string name : {"a", "b", "d"}) insert_late(first_claim, name);
  server.query("optimize table analytics._waltide_state final");
  must(second->check_claim());
  EXPECT_EQ(must(second->load()), state);

  // A worker that ends between its claim and its first store leaves the state as it was.
  server.query(
      "insert into analytics._waltide_state select owner, 'claim', max(epoch) + 1, 'x', '', 1, '' "
      "from analytics._waltide_state where owner = 'store.out/shop' group by owner");
  EXPECT_THAT(error_of(second->check_claim()), HasSubstr("another worker"));
  EXPECT_EQ(must(connect()->claim()), state);
  EXPECT_TRUE(support::eventually([&] {
    return server.query("select count() from analytics._waltide_state where owner = 'store.out/shop'") == "4";
  }));
}

TEST_F(ClickHouseTargets, NoticeAStateThatWasRestoredOrLost) {
  const std::unique_ptr<Target> first = connect();
  must(first->claim());
  must(first->store(Records{{"a", "1"}}));
  server.query("create table analytics.backup clone as analytics._waltide_state");
  must(first->store(Records{{"a", "2"}}));
  server.query("exchange tables analytics.backup and analytics._waltide_state");
  EXPECT_THAT(error_of(first->store(Records{{"b", "1"}})), HasSubstr("a restore"));

  const std::string first_claim = highest_claim();
  server.wipe();
  EXPECT_THAT(error_of(first->check_claim()), HasSubstr("a loss of data"));
  must(first->add_request("rebuild/a"));
  insert_late(first_claim, "a");
  EXPECT_EQ(must(connect()->claim()), StateRecords());

  EXPECT_THAT(must(first->requests()), testing::ElementsAre("rebuild/a"));
  must(first->remove_request("rebuild/a"));
  EXPECT_THAT(must(first->requests()), testing::IsEmpty());
  must(first->add_request("rebuild/a"));
  EXPECT_THAT(must(first->requests()), testing::ElementsAre("rebuild/a"));

  server.query(R"(alter table analytics._waltide_state modify comment '{"format":2}')");
  EXPECT_THAT(error_of(connect()->claim()), HasSubstr("format version 2"));
}

TEST_F(ClickHouseTargets, LateWritesAndSchemaChangesLeaveEachKeyRight) {
  const std::unique_ptr<Target> target = connect();
  must(target->claim());
  const Copy first = items(1, {{2, {"name", "text"}}});
  const Copy added = items(2, {{2, {"name", "text"}}, {3, {"note", "text"}}});
  const Copy swapped = items(3, {{2, {"note", "text"}}, {4, {"name", "text"}}});
  must(target->create(first));
  must(target->alter(first, added));
  must(target->publish(added));
  must(target->alter(added, swapped));
  EXPECT_EQ(must(server.rows("items")), Rows());
  must(target->publish(swapped));
  EXPECT_EQ(write(*target, swapped, 10, {Cell::of("1"), Cell::of("a"), Cell::of("b")}), "no error");
  EXPECT_EQ(write(*target, swapped, 11, {Cell::of("2"), Cell(), Cell()}, true), "no error");
  server.query("optimize table " + server.stored_table("items") + " final");

  const std::unique_ptr<Target> late = connect();
  must(late->create(first));
  must(late->alter(first, added));
  EXPECT_EQ(write(*late, added, 1, {Cell::of("1"), Cell::of("old"), Cell::of("old")}), "no error");
  EXPECT_EQ(write(*late, first, 2, {Cell::of("2"), Cell::of("old")}), "no error");
  must(late->alter(added, swapped));
  must(late->publish(first));
  EXPECT_EQ(must(target->list_copies()).at(0).published_version, 1);
  must(target->publish(swapped));
  const Rows expected = {{"1", {{"id", "1"}, {"note", "a"}, {"name", "b"}}}};
  EXPECT_EQ(must(server.rows("items")), expected);

  const Copy successor = items(3, {}, {}, "00000000000b");
  must(target->create(successor));
  must(target->publish(successor));
  must(target->drop({first.id, "items", true}));
  const std::vector<Cell> row = {Cell::of("3"), Cell::of("old")};
  EXPECT_EQ(late->write({{{&first, {{.version = 12, .row = row}}}}}).error().kind, base::ErrorKind::kTransient);
  EXPECT_NE(error_of(late->publish(first)), "no error");
  EXPECT_EQ(server.query("select count() from analytics.items"), "0");
  EXPECT_EQ(server.copies(), 1);
}

TEST_F(ClickHouseTargets, ALatePublishLeavesTheViewAlone) {
  const Copy retired = items(1, {});
  const Copy current = items(1, {}, {}, "00000000000b");
  const std::unique_ptr<Target> first = connect();
  must(first->claim());
  must(first->create(retired));
  must(first->publish(retired));
  server.withhold("^(EXCHANGE|CREATE OR REPLACE VIEW .analytics...items)", 503);
  EXPECT_THAT(error_of(first->publish(retired)), HasSubstr("withheld"));

  const std::unique_ptr<Target> second = connect();
  must(second->claim());
  must(second->create(current));
  must(second->publish(current));
  EXPECT_NE(error_of(server.deliver()), "no error");
  EXPECT_THAT(error_of(first->publish(retired)), HasSubstr("another worker"));
  EXPECT_THAT(server.stored_table("items"), HasSubstr(current.id));

  must(connect()->claim());
  EXPECT_EQ(server.query("select name from system.tables where database = 'analytics' and engine = 'View'"), "items");
}

TEST_F(ClickHouseTargets, AnErrorAfterStatus200FailsAWrite) {
  const Copy copy = items(1, {});
  const std::unique_ptr<Target> target = connect();
  must(target->claim());
  must(target->create(copy));
  server.withhold("^INSERT", 200);
  EXPECT_THAT(write(*target, copy, 1, {Cell::of("1")}), HasSubstr("withheld"));
}

class ClickHouseProfile : public ClickHouseTargets {
 protected:
  ClickHouseProfile()
      : ClickHouseTargets({.grants = "ALL ON *.*",
                           .profile = "<send_progress_in_http_headers>1</send_progress_in_http_headers>"
                                      "<timeout_overflow_mode>break</timeout_overflow_mode>"}) {}
};

TEST_F(ClickHouseProfile, CannotCutAnInsertShortOrHideItsError) {
  const std::string settings =
      "concat(toString(getSetting('send_progress_in_http_headers')), ' ', getSetting('timeout_overflow_mode'))";
  ASSERT_EQ(server.query("select " + settings), "true break");
  const Copy copy = items(1, {});
  const std::unique_ptr<Target> target = connect();
  must(target->claim());
  must(target->create(copy));
  must(target->publish(copy));
  const std::string table = server.stored_table("items");
  server.query("alter table " + table + " add column seen String materialized " + settings);
  EXPECT_EQ(write(*target, copy, 1, {Cell::of("1")}), "no error");
  EXPECT_EQ(server.query("select seen from " + table), "false throw");
}

TEST_F(ClickHouseTargets, DoNotFindACopyThatLacksStoredWrites) {
  const std::unique_ptr<Target> target = connect();
  must(target->claim());
  // More than one query checks.
  std::vector<Copy> copies;
  std::set<std::string> ids;
  for (int number = 0; number < 55; ++number) {
    const Copy& copy = copies.emplace_back(items(1, {}, {}, fmt::format("{:012}", number)));
    must(target->create(copy));
    ids.insert(copy.id);
  }
  const auto table = [&](size_t at) { return "analytics._waltide_items_" + copies[at].id; };
  // The first stays empty, and the second has only a row whose key does not fit.
  EXPECT_EQ(write(*target, copies[1], 5, {Cell::of("x")}), "no error");
  for (size_t at = 2; at < copies.size(); ++at) EXPECT_EQ(write(*target, copies[at], 5, {Cell::of("1")}), "no error");
  server.query("create table analytics.backup clone as " + table(54));
  server.query("create table analytics.other_backup clone as " + table(4));
  for (const size_t at : {2, 4, 54}) EXPECT_EQ(write(*target, copies[at], 6, {Cell::of("1")}, true), "no error");
  must(target->store(Records{{"position", "1"}}));
  server.query("optimize table " + table(2) + " final");
  EXPECT_EQ(ids_after_claim(), ids);

  // The replaced worker's late rows do no harm to a whole copy, and do not make a restored one look whole.
  server.withhold("^INSERT", 503);
  EXPECT_THAT(write(*target, copies[4], 7, {Cell::of("2")}), HasSubstr("withheld"));
  server.query("alter table " + table(54) + " replace partition tuple() from analytics.backup");
  server.query("exchange tables analytics.other_backup and " + table(4));
  server.query("truncate table " + table(5));
  must(server.deliver());
  EXPECT_THAT(write(*target, copies[54], 7, {Cell::of("2")}), HasSubstr("has lost rows"));
  for (const size_t at : {0, 3}) EXPECT_EQ(write(*target, copies[at], 7, {Cell::of("2")}), "no error");
  std::vector<std::string> lost;
  std::ranges::set_difference(ids, ids_after_claim(), std::back_inserter(lost));
  EXPECT_THAT(lost, testing::ElementsAre(copies[4].id, copies[5].id, copies[54].id));
}

TEST_F(ClickHouseTargets, LeaveOthersTablesAloneAndNoticeAChangeToTheirOwn) {
  const Copy copy = items(1, {{2, {"stock", "integer", ValueKind::kInteger}}});
  server.put_foreign("items", {{"id", "7"}});
  const std::unique_ptr<Target> target = connect();
  must(target->create(copy));
  EXPECT_THAT(error_of(target->publish(copy)), HasSubstr("table analytics.items that this sink did not make"));
  EXPECT_EQ(server.query("select id from analytics.items"), "7");
  must(connect("store.out/shop", true)->publish(copy));
  EXPECT_THAT(error_of(connect("store.other/shop")->check_place(copy)), HasSubstr("belongs to sink store.out/shop"));

  const std::string table = server.stored_table("items");
  server.query("create table analytics.mine as " + table);
  EXPECT_EQ(must(target->list_copies()).size(), 1);
  server.query("alter table " + table + " modify column c2 Nullable(Float32)");
  EXPECT_THAT(write(*target, copy, 1, {Cell::of("1"), Cell::of("16777217")}), HasSubstr("drop that table"));
}

TEST_F(ClickHouseTargets, ReadEachEntryOnceWhateverItSortsBy) {
  const Copy copy = items(1,
                          {{2, {"weight", "double precision", ValueKind::kFloat}},
                           {3, {"name", "text"}},
                           {4, {"at", "timestamp with time zone", ValueKind::kTimestampTz}},
                           {5, {"tags", "text[]", ValueKind::kText, ','}},
                           {6, {"bulk", "text"}}},
                          {.order_by = {"weight", "name"}, .partition_by = "year(at)"});
  const std::unique_ptr<Target> target = connect();
  must(target->claim());
  must(target->create(copy));
  const std::vector<Cell> weights = {Cell::of("-Infinity"), Cell::of("0.1"), Cell::of("NaN"), Cell::null()};
  const std::vector<Cell> names = {Cell::of(""), Cell::of("é'\\"), Cell::null()};
  const std::vector<Cell> times = {Cell::of("1969-12-31T23:59:59.5Z"), Cell::null()};
  // The first page is then too large, and the pages end in rows of every sort.
  const std::string bulk(100'000, 'x');
  std::deque<std::string> ids;
  std::deque<std::vector<Cell>> rows;
  sinks::keyed::CopyWrites writes{&copy};
  std::map<std::string, Entry> expected;
  for (size_t id = 0; id < 1100; ++id) {
    rows.push_back({Cell::of(ids.emplace_back(std::to_string(id))), weights[id % 4], names[id / 4 % 3],
                    times[id / 12 % 2], id % 2 == 0 ? Cell::of("{a,NULL}") : Cell::null(), Cell::of(bulk)});
    writes.writes.push_back({.version = id, .row = rows.back()});
    Entry entry = must(target->expected_entry(copy, rows.back()));
    expected[entry.name] = std::move(entry);
  }
  EXPECT_THAT(must(target->write({&writes, 1})), testing::IsEmpty());

  std::vector<std::string> visited;
  const auto visit = [&](const Entry& entry) {
    visited.push_back(entry.name);
    EXPECT_TRUE(entry.cells == expected.at(entry.name).cells);
    EXPECT_THAT(entry.key, testing::ElementsAre(entry.cells[0]));
    return base::Result<>();
  };
  must(target->scan(copy, visit));
  EXPECT_EQ(visited.size(), expected.size());
  EXPECT_EQ(std::set(visited.begin(), visited.end()).size(), expected.size());

  std::vector<std::string> some(250);
  for (size_t id = 0; id < some.size(); ++id) some[id] = must(target->expected_entry(copy, rows[id])).name;
  visited.clear();
  must(target->read(copy, some, visit));
  EXPECT_THAT(visited, testing::UnorderedElementsAreArray(some));
}

}  // namespace
}  // namespace keyed_tests
