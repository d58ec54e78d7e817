#include <deque>

#include "sinks/opensearch/config.h"
#include "tests/keyed/opensearch/search_rig.h"

namespace keyed_tests {
namespace {

using sinks::keyed::Copy;
using sinks::keyed::CopyWrites;
using sinks::keyed::Rejection;
using sinks::keyed::StateRecords;
using sinks::keyed::Target;
using support::error_of;
using testing::IsEmpty;

/// Drives Targets as the core does, for the table t (id, name).
class SearchTargets : public testing::TestWithParam<SearchProduct> {
 protected:
  explicit SearchTargets(std::string settings = "")
      : search({GetParam(), std::move(settings)}), config({"the server", search.url()}, {}, {}) {}

  std::unique_ptr<Target> connect(const std::string& owner = "store/out/shop") {
    return must(config.connect({.owner = owner}));
  }

  std::unique_ptr<Target> claimed(const std::string& owner = "store/out/shop") {
    std::unique_ptr<Target> target = connect(owner);
    must(target->claim());
    return target;
  }

  Copy copy_called(std::string id) {
    schemas::TableSchema shape{.name = {"public", "t"}, .version = 1, .key = {0}};
    shape.columns = {{"id", "integer", schemas::ValueKind::kInteger}, {"name", "text"}};
    return {std::move(id), shape, must(config.lay_out("shop", shape, shape.name))};
  }

  Copy published(Target& target, std::string id = "00000000000a") {
    Copy copy = copy_called(std::move(id));
    expect_done(target.create(copy));
    expect_done(target.publish(copy));
    return copy;
  }

  /// Without a name, it removes the row.
  sinks::keyed::Write change(uint64_t version, int id, std::optional<std::string> name = {}) {
    const schemas::Cell key = schemas::Cell::of(texts_.emplace_back(std::to_string(id)));
    rows_.push_back({key, name ? schemas::Cell::of(texts_.emplace_back(*name)) : schemas::Cell()});
    return {.version = version, .removes = !name, .row = rows_.back()};
  }

  base::Result<std::vector<Rejection>> write(Target& target, const Copy& copy,
                                             std::vector<sinks::keyed::Write> writes) {
    batch_ = {&copy, std::move(writes)};
    return target.write({&batch_, 1});
  }

  static base::Result<> store(Target& target, const std::vector<std::pair<std::string, std::string>>& records) {
    return target.store(records);
  }

  static void expect_done(const base::Result<>& result) { EXPECT_EQ(error_of(result), "no error"); }

  /// As in "1=a 2=b".
  std::string table() {
    std::string text;
    for (const auto& [id, values] : must(search.rows("t")))
      text += (text.empty() ? "" : " ") + id + "=" + values.at("name");
    return text;
  }

  size_t index_count() { return search.call("GET", "/*/_alias?expand_wildcards=all").keys().size(); }

  SearchServer search;
  sinks::opensearch::SearchConfig config;

 private:
  std::deque<std::string> texts_;
  std::deque<std::array<schemas::Cell, 2>> rows_;
  CopyWrites batch_;
};

INSTANTIATE_TEST_SUITE_P(, SearchTargets, both_products(), search_product_name);

TEST_P(SearchTargets, AReplacedWorkerChangesNothingEvenOnceADeleteIsForgotten) {
  const auto old = claimed();
  const Copy copy = published(*old);
  const Copy unopened = copy_called("00000000000b");
  expect_done(old->create(unopened));
  must(write(*old, copy, {change(2, 1, "a"), change(4, 2, "b")}));
  expect_done(store(*old, {{"position", "1"}}));

  const auto next = claimed();
  search.call("PUT", "/t/_settings", R"({"index.gc_deletes": "0s"})");
  must(write(*next, copy, {change(6, 1)}));
  EXPECT_EQ(table(), "2=b");

  EXPECT_THAT(error_of(write(*old, copy, {change(2, 1, "a")})), HasSubstr("another worker has taken it over"));
  EXPECT_THAT(error_of(write(*old, copy, {change(8, 2)})), HasSubstr("another worker has taken it over"));
  const std::string lost = sinks::keyed::lost_claim().error().text();
  EXPECT_EQ(error_of(write(*old, unopened, {change(2, 1, "a")})), lost);
  EXPECT_EQ(error_of(old->publish(unopened)), lost);
  EXPECT_EQ(error_of(store(*old, {{"late", std::string(100'000, 'x')}, {"position", "2"}})), lost);
  EXPECT_EQ(error_of(store(*old, {{"position", "2"}})), lost);
  EXPECT_EQ(error_of(old->check_claim()), lost);

  EXPECT_EQ(table(), "2=b");
  EXPECT_EQ(index_count(), 3);
  EXPECT_EQ(must(connect()->load()), (StateRecords{{"position", "1"}}));
  expect_done(next->check_claim());
}

TEST_P(SearchTargets, AWorkerFromBeforeALossOfDataCreatesNothingAndCannotStore) {
  const auto old = claimed();
  const Copy copy = published(*old);
  must(write(*old, copy, {change(2, 1, "a")}));
  search.wipe();
  for (const sinks::keyed::Write& late : {change(4, 1, "b"), change(6, 1)})
    EXPECT_EQ(write(*old, copy, {late}).error().kind, base::ErrorKind::kTransient);
  EXPECT_FALSE(store(*old, {{"position", "1"}}));
  EXPECT_EQ(index_count(), 0);

  // The new head has the same sequence number as the one that the old worker knows.
  const auto next = claimed();
  EXPECT_FALSE(store(*old, {{"position", "1"}}));
  EXPECT_FALSE(old->check_claim());
  EXPECT_THAT(must(next->load()), IsEmpty());
}

TEST_P(SearchTargets, AppliesOnlyLaterVersionsAlsoAfterAnotherHasUpdatedADocument) {
  const auto target = claimed();
  const Copy copy = published(*target);
  must(write(*target, copy, {change(2, 1, "a"), change(4, 2, "b"), change(6, 1, "c"), change(8, 2), change(10, 3)}));
  EXPECT_THAT(must(write(*target, copy, {change(2, 1, "a"), change(4, 2, "b")})), IsEmpty());
  EXPECT_EQ(table(), "1=c");
  for (int time = 0; time < 10; ++time) search.put("t", {{"id", "1"}, {"name", "theirs"}});
  must(write(*target, copy, {change(12, 1, "d"), change((uint64_t{1} << 62) - 1, 4, "e")}));
  EXPECT_EQ(table(), "1=d 4=e");
}

TEST_P(SearchTargets, ReportsADocumentThatAnotherHasGivenAFarHigherVersion) {
  const auto target = claimed();
  const Copy copy = published(*target);
  search.call("PUT", "/t/_doc/1?version=1800000000000&version_type=external", R"({"id": 1, "name": "theirs"})");
  const std::vector<Rejection> rejected = must(write(*target, copy, {change(2, 1), change(4, 2, "ours")}));
  ASSERT_EQ(rejected.size(), 1);
  EXPECT_THAT(rejected[0].error.text(), HasSubstr("someone else"));
  EXPECT_EQ(table(), "1=theirs 2=ours");
}

TEST_P(SearchTargets, RejectsARowAgainInAReplay) {
  const auto target = claimed();
  Copy copy = copy_called("00000000000a");
  copy.layout.settings = must(base::Json::parse(R"({"mapping": {"properties": {"name": {"type": "keyword"}}}})"));
  expect_done(target->create(copy));
  expect_done(target->publish(copy));
  must(write(*target, copy, {change(2, 1, "a")}));
  for (int time = 0; time < 2; ++time) {
    const auto rejected = must(write(*target, copy, {change(4, 1, std::string(32767, 'x')), change(6, 2, "b")}));
    ASSERT_EQ(rejected.size(), 1);
    EXPECT_EQ(rejected[0].write->version, 4);
    EXPECT_EQ(rejected[0].column, "name") << rejected[0].error.text();
    EXPECT_EQ(table(), "2=b");
  }
}

TEST_P(SearchTargets, FillsACopyWithoutRefreshesAndPublishesItSearchable) {
  const auto target = claimed();
  const Copy first = published(*target);
  const Copy second = copy_called("00000000000b");
  expect_done(target->create(second));
  expect_done(target->create(second));
  const auto interval = [&] {
    return search.call("GET", "/t-00000000000b/_settings")
        .items()
        .at(0)["settings"]["index"]["refresh_interval"]
        .text();
  };
  EXPECT_EQ(interval(), "-1");
  const std::vector<CopyWrites> batch = {{&first, {change(2, 1, "old")}},
                                         {&second, {change(2, 1, "new"), change(4, 2, "b")}}};
  must(target->write(batch));
  EXPECT_EQ(table(), "1=old");
  expect_done(target->publish(second));
  EXPECT_EQ(search.call("GET", "/t/_count")["count"].integer(), 2);
  EXPECT_EQ(interval(), "");

  const auto other = claimed("store/other/shop");
  EXPECT_THAT(error_of(other->check_place(first)), HasSubstr("alias t, which belongs to sink store/out/shop"));
  EXPECT_THAT(must(other->list_copies()), IsEmpty());
}

TEST_P(SearchTargets, KeepsThousandsOfLargeRecordsAndNoOldOnes) {
  const auto target = claimed();
  StateRecords expected;
  for (const auto& [count, letter] : {std::pair(2000, 'a'), std::pair(150, '"')}) {
    std::vector<std::pair<std::string, std::string>> records;
    records.reserve(count);
    for (int n = 0; n < count; ++n)
      records.emplace_back(fmt::format("table/shop.\"{}\"", n), std::string(n % 50 == 0 ? 60'000 : 1000, letter));
    expect_done(store(*target, records));
    for (const auto& [name, text] : records) expected[name] = text;
  }
  expect_done(store(*target, {{expected.begin()->first, ""}}));
  expected.erase(expected.begin());
  EXPECT_TRUE(must(connect()->load()) == expected);
  EXPECT_TRUE(must(connect()->claim()) == expected);
  search.call("POST", "/waltide-*-state/_refresh?expand_wildcards=all");
  EXPECT_LE(search.call("GET", "/waltide-*-state/_count?expand_wildcards=all")["count"].integer(), 2000);
}

TEST_P(SearchTargets, KeepsRequestsWithoutAClaim) {
  const auto command = connect();
  EXPECT_THAT(must(command->requests()), IsEmpty());
  for (const char* request : {"a", "b", "a"}) expect_done(command->add_request(request));
  const auto worker = claimed();
  EXPECT_THAT(must(worker->requests()), testing::ElementsAre("a", "b"));
  expect_done(worker->remove_request("a"));
  EXPECT_THAT(must(command->requests()), testing::ElementsAre("b"));
  expect_done(worker->check_claim());
}

TEST_P(SearchTargets, ScansEveryPageAndReadsWhatIsNotSearchableYet) {
  const auto target = claimed();
  const Copy copy = published(*target);
  search.call("PUT", "/t/_settings", R"({"index.refresh_interval": -1})");
  std::vector<sinks::keyed::Write> writes(1234);
  for (int id = 0; id < std::ssize(writes); ++id) writes[id] = change(2 + 2 * id, id, fmt::format("\"{}\"\n", id));
  must(write(*target, copy, writes));
  const auto reader = connect();
  std::set<std::string> seen;
  const auto visit = [&](const sinks::keyed::Entry& entry) {
    const sinks::keyed::Entry expected = must(reader->expected_entry(copy, writes.at(std::stoi(entry.name)).row));
    EXPECT_EQ(entry.cells, expected.cells);
    EXPECT_THAT(entry.key, testing::ElementsAre(entry.name));
    EXPECT_TRUE(seen.insert(entry.name).second);
    return base::Result<>();
  };
  expect_done(reader->read(copy, std::vector<std::string>{"7", "5000", "9"}, visit));
  EXPECT_THAT(std::exchange(seen, {}), testing::ElementsAre("7", "9"));
  expect_done(reader->scan(copy, visit));
  EXPECT_EQ(seen.size(), writes.size());
}

/// Little room for requests, in number and in size.
class SearchTargetsOnASmallServer : public SearchTargets {
 protected:
  SearchTargetsOnASmallServer()
      : SearchTargets("thread_pool.write: {size: 1, queue_size: 1}\nhttp.max_content_length: 1mb") {}
};

INSTANTIATE_TEST_SUITE_P(, SearchTargetsOnASmallServer, both_products(), search_product_name);

TEST_P(SearchTargetsOnASmallServer, LosesNothingToAFullQueueOrALimitOnSize) {
  const auto target = claimed();
  Copy copy = copy_called("00000000000a");
  copy.layout.settings = must(base::Json::parse(R"({"settings": {"index.number_of_shards": 6}})"));
  expect_done(target->create(copy));
  expect_done(target->publish(copy));
  constexpr int kRows = 6000;
  std::vector<sinks::keyed::Write> writes = {change(1, -1, std::string(1'100'000, 'x'))};
  for (int id = 0; id < kRows; ++id) writes.push_back(change(2 + id, id, std::string(600, 'y')));
  const std::vector<Rejection> rejected = must(write(*target, copy, writes));
  ASSERT_EQ(rejected.size(), 1);
  EXPECT_THAT(rejected[0].error.text(), HasSubstr("http.max_content_length"));
  EXPECT_EQ(must(search.rows("t")).size(), kRows);
  const base::Json nodes = search.call("GET", "/_nodes/stats/thread_pool")["nodes"];
  EXPECT_GT(nodes.items().at(0)["thread_pool"]["write"]["rejected"].integer(), 0);
}

class SearchTargetsOnASmallHeap : public SearchTargets {
 protected:
  SearchTargetsOnASmallHeap() : SearchTargets("indexing_pressure.memory.limit: 3mb") {}
};

INSTANTIATE_TEST_SUITE_P(, SearchTargetsOnASmallHeap, both_products(), search_product_name);

TEST_P(SearchTargetsOnASmallHeap, RejectsADocumentThatNeverHasRoom) {
  const auto target = claimed();
  const Copy copy = published(*target);
  must(write(*target, copy, {change(2, 1, "small")}));
  const std::vector<Rejection> rejected =
      must(write(*target, copy, {change(4, 1, std::string(4'000'000, 'x')), change(6, 2, "other")}));
  ASSERT_EQ(rejected.size(), 1);
  EXPECT_THAT(rejected[0].error.text(), HasSubstr("indexing_pressure.memory.limit"));
  EXPECT_EQ(table(), "2=other");
}

}  // namespace
}  // namespace keyed_tests
