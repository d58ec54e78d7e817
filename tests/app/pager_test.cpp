#include "app/api/topics/pager.h"

#include <gmock/gmock.h>

#include <array>
#include <random>

#include "app/api/topics/record_json.h"
#include "tests/support/expect.h"

namespace {

using base::Json;
using stream::ConsumerRecord;
using stream::OffsetRange;
using support::must;
using Place = std::pair<int64_t, int64_t>;

/// Partitions with holes, whose records rise in time. One record in `rarity` is wanted.
struct Topic {
  explicit Topic(std::mt19937_64& random) {
    const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
    const int64_t rarity = below(2) == 0 ? 1 : 1 + below(30);
    const int64_t count = 1 + below(5);
    for (int32_t partition = 0; partition < count; ++partition) held[partition].first = held[partition].end = below(50);
    for (int64_t time = below(400); time > 0; --time) {
      const auto partition = static_cast<int32_t>(std::min(below(count), below(count)));
      if (below(10) == 0) held[partition].end += below(200);
      records.push_back({partition, held[partition].end++, 1000 - time, {}, below(rarity) == 0 ? "wanted" : "other"});
      if (records.back().value == "wanted") wanted.emplace_back(partition, records.back().offset);
    }
    held[0].end += below(3);
    filtered = rarity > 1;
  }

  [[nodiscard]] app::PageSource source(int64_t most_scanned) const {
    const auto read = [this](const std::map<int32_t, OffsetRange>& ranges, const app::PageSource::Visit& visit) {
      for (const ConsumerRecord& record : records) {
        const auto range = ranges.find(record.partition);
        if (range == ranges.end() || record.offset < range->second.first || record.offset >= range->second.end)
          continue;
        if (base::Result<> visited = visit(record); !visited) return visited;
      }
      return base::Result<>();
    };
    return {read, [](const ConsumerRecord& record) { return app::PageSource::Verdict{record.value == "wanted"}; },
            [most_scanned](int64_t scanned) { return scanned < most_scanned; },
            [](const ConsumerRecord& record) { return app::record_json(record); }};
  }

  std::map<int32_t, OffsetRange> held;
  std::vector<ConsumerRecord> records;
  std::vector<Place> wanted;
  bool filtered = false;
};

TEST(Pager, PagingEitherWayGivesEachWantedRecordOnceInOrderOfTime) {
  std::mt19937_64 random(support::test_seed());
  for (int round = 0; round < 300; ++round) {
    const Topic topic(random);
    const bool backward = round % 2 == 0;
    app::PageQuery query{topic.held, {}, backward, 1 + random() % 60, topic.filtered};
    app::Cursor goal;
    for (const auto& [partition, range] : topic.held) {
      query.from[partition] = backward ? range.end : range.first;
      goal[partition] = backward ? range.first : range.end;
    }
    const app::PageSource source = topic.source(round % 3 == 0 ? 5 : INT64_MAX);
    std::vector<Place> seen;
    int64_t scanned = 0;
    while (query.from != goal) {
      const app::Page page = must(app::read_page(query, source));
      ASSERT_LE(page.records.size(), query.limit);
      std::vector<Place> places;
      places.reserve(page.records.size());
      for (const Json& record : page.records)
        places.emplace_back(record["partition"].integer(), record["offset"].integer());
      seen.insert(backward ? seen.begin() : seen.end(), places.begin(), places.end());
      scanned += page.scanned;
      ASSERT_NE(page.older, page.newer) << "a page made no progress in round " << round;
      query.from = must(app::parse_cursor(app::cursor_text(backward ? page.older : page.newer)));
    }
    ASSERT_EQ(seen, topic.wanted) << "round " << round;
    ASSERT_EQ(scanned, std::ssize(topic.records)) << "round " << round;
  }
}

TEST(Pager, RefusesAMalformedCursor) {
  for (const char* text : {"x", "0", "0:", "0:-1", "-1:0", "0:1,0:2", "0:1,", "0:99999999999999999999"}) {
    EXPECT_THAT(support::error_of(app::parse_cursor(text)), testing::HasSubstr("malformed")) << text;
  }
}

TEST(RecordJson, TellsNullFromEmptyAndTextFromBytes) {
  std::string headers;
  broker::append_headers(headers, std::array{broker::RecordHeader{"trace", "\xff\x01"}});
  const Json json = app::record_json({.timestamp_ms = -1, .value = "", .encoded_headers = headers});
  EXPECT_TRUE(json["key"].is_null());
  EXPECT_TRUE(json["timestamp_ms"].is_null());
  EXPECT_EQ(json["value"].dump(), R"({"bytes":0,"cut":false,"text":""})");
  EXPECT_EQ(json["headers"].items().at(0)["value"]["base64"].text(), "/wE=");
}

TEST(RecordJson, CutsALongValueBetweenCharacters) {
  std::string text = "xx";
  for (int count = 0; count < 100'000; ++count) text += "€";
  const Json value = app::record_json({.value = text})["value"];
  EXPECT_TRUE(value["cut"].boolean());
  EXPECT_EQ(value["bytes"].unsigned_integer(), text.size());
  EXPECT_EQ(value["text"].text(), text.substr(0, (256 << 10) - 2));
}

TEST(ChangeJson, ComparesWholeValuesAndTellsNullFromNotKnown) {
  using schemas::Cell;
  const schemas::TableSchema table{.columns = {{"long", "text"}, {"note", "text"}, {"toasted", "text"}}};
  const std::string old_text = std::string(10'000, 'x') + "old";
  const std::string new_text = std::string(10'000, 'x') + "new";
  const std::array before = {Cell::of(old_text), Cell::of(""), Cell::of("kept")};
  const std::array after = {Cell::of(new_text), Cell::null(), Cell()};
  const auto columns = [&](app::Extent extent) {
    return app::change_json(schemas::Op::kUpdate, {"id", before, after}, table, extent)["columns"].items();
  };
  const std::vector<Json> listed = columns(app::Extent::kListed);
  EXPECT_EQ(listed.at(0)["before"], listed.at(0)["after"]);
  EXPECT_TRUE(listed.at(0)["changed"].boolean() && listed.at(0)["after"]["cut"].boolean());
  EXPECT_TRUE(listed.at(1)["changed"].boolean() && listed.at(1).has("after") && listed.at(1)["after"].is_null());
  EXPECT_FALSE(listed.at(2)["changed"].boolean() || listed.at(2).has("after"));
  EXPECT_EQ(columns(app::Extent::kWhole).at(0)["after"]["text"].text(), new_text);
}

}  // namespace
