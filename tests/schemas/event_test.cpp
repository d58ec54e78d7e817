#include "schemas/event.h"

#include <gmock/gmock.h>

#include "schemas/copy_text.h"
#include "schemas/formats/waltide/event_decoder.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace schemas {
namespace {

using support::must;
using testing::HasSubstr;

struct Example {
  ValueKind kind;
  char delimiter;
  std::string_view text;
  std::string_view json;
  std::string_view decoded;  ///< If that is not `text` again.
};

TEST(Value, HasItsDocumentedJsonFormAndComesBack) {
  using enum ValueKind;
  const Example examples[] = {
      {kBool, 0, "t", "true"},
      {kBool, 0, "f", "false"},
      {kText, 0, "", R"("")"},
      {kText, 0, "null", R"("null")"},
      {kText, 0, "é,}", R"("é,}")"},
      {kInteger, 0, "-9223372036854775808", "-9223372036854775808"},
      {kFloat, 0, "-0", "-0"},
      {kFloat, 0, "1e+308", "1e+308"},
      {kFloat, 0, "-Infinity", R"("-Infinity")"},
      {kNumeric, 0, "4.50", R"("4.50")"},
      {kJson, 0, R"({"a": 1})", R"("{\"a\": 1}")"},
      {kBytes, 0, "\\x00ff", R"("AP8=")"},
      {kBytes, 0, "\\x", R"("")"},
      {kTimestamp, 0, "2025-01-02 03:04:05.5", R"("2025-01-02T03:04:05.5")", "2025-01-02T03:04:05.5"},
      {kTimestampTz, 0, "2025-01-02 03:04:05+00", R"("2025-01-02T03:04:05Z")", "2025-01-02T03:04:05Z"},
      {kTimestampTz, 0, "0044-03-15 00:00:00+00 BC", R"("0044-03-15 00:00:00+00 BC")"},
      {kTimestamp, 0, "12000-01-01 00:00:00", R"("12000-01-01 00:00:00")"},
      {kInteger, ',', "{{1,NULL},{3,4}}", "[[1,null],[3,4]]"},
      {kInteger, ',', "[0:1]={7,8}", R"("[0:1]={7,8}")"},
      {kText, ',', R"({a,"NULL","","x \"y\" \\"})", R"(["a","NULL","","x \"y\" \\"])"},
      {kText, ';', "{(1,1),(0,0);(2,2),(1,1)}", R"j(["(1,1),(0,0)","(2,2),(1,1)"])j"},
      {kBytes, ',', R"({"\\x01"})", R"(["AQ=="])"},
      {kText, ',', "{}", "[]"},
  };
  EventDecoder decoder;
  base::Arena arena;
  for (const Example& example : examples) {
    const TableSchema table{.columns = {{"v", "", example.kind, example.delimiter}}};
    const Cell cell = Cell::of(example.text);
    std::string json;
    EventEncoder(table, "", "").append_row(json, {&cell, 1});
    EXPECT_EQ(json, fmt::format(R"({{"v":{}}})", example.json));
    EXPECT_EQ(must(decoder.decode_row(json, table, arena))[0].text,
              example.decoded.empty() ? example.text : example.decoded);
    // An event is read in another way than a row alone, if it is plain enough.
    std::string event;
    EventEncoder(table, "", "").append_event(event, {.before = Row(&cell, 1), .after = Row(&cell, 1)}, 0);
    const DecodedEvent decoded = must(decoder.decode(event, table, arena));
    std::ranges::fill(event, '?');
    for (const Row row : {*decoded.before, *decoded.after})
      EXPECT_EQ(row[0].text, example.decoded.empty() ? example.text : example.decoded);
  }
}

TEST(Event, LeavesOutWhatIsNotKnown) {
  const TableSchema table = support::small_table();
  const auto before = support::small_row("7??");
  const auto after = support::small_row("7-?");
  std::string json;
  EventEncoder(table, "shop", "db")
      .append_event(json, {{.position = {1, Lsn(0x16B3748), 2}, .op = Op::kUpdate}, before, after, 900, 123}, 125);
  EXPECT_EQ(
      json,
      R"({"id":"shop-00000000016B3748-2-t123","op":"u","before":{"id":7},"after":{"id":7,"a":null},"unchanged":["b"],)"
      R"("source":{"name":"shop","db":"db","schema":"public","table":"t","txId":900,"lsn":23803720,"ts_ms":123},"ts_ms":125})");
  base::Arena arena;
  const DecodedEvent decoded = must(EventDecoder().decode(json, table, arena));
  EXPECT_EQ(support::small_text({*decoded.before, *decoded.after}), "7?? 7-?");
}

TEST(Event, ThatIsMalformedIsAnError) {
  base::Arena arena;
  for (const char* json : {"", "[]", R"({"id":"x"})", R"({"id":"x","before":null,"after":{"other":1}})",
                           R"({"id":"x","before":null,"after":{"a":[1]}})"}) {
    EXPECT_FALSE(EventDecoder().decode(json, support::small_table(), arena)) << json;
  }
}

TEST(Stamp, SurvivesItsHeadersAndRefusesANewerFormat) {
  const Stamp stamp{{2, Lsn(0xAB00000001), 70000, 3}, Epoch(41), 5, Op::kDelete, true, false, true};
  std::string meta;
  stamp.append_meta(meta);
  EXPECT_EQ(stamp.position.text() + " " + meta, "0002-000000AB00000001-000000011170-0003 1 41 5 dCK");
  EXPECT_EQ(must(Stamp::parse(stamp.position.text(), meta)), stamp);
  EXPECT_THAT(support::error_of(Stamp::parse(stamp.position.text(), "2 anything")), HasSubstr("newer Waltide"));
  EXPECT_THAT(support::error_of(Stamp::parse("", "")), HasSubstr("not written by a Waltide source"));
}

TEST(TableSchema, SurvivesEncodingAndRefusesANewerFormat) {
  TableSchema table = support::small_table();
  table.columns.push_back({"boxes", "box[]", ValueKind::kText, ';'});
  table.generated = {{"g", "integer", "(a * 2)", 1}};
  table.types = {{UserType::Kind::kComposite, "public", "pair", {"x", "integer"}}};
  EXPECT_EQ(must(decode_schema(encode_schema(table))), table);
  EXPECT_THAT(support::error_of(decode_schema(R"({"format":7})")), HasSubstr("newer Waltide"));
}

TEST(CopyText, TellsNullFromEveryText) {
  const std::vector<Cell> cells = {Cell::of("a\tb\\\n\r"), Cell::null(), Cell::of("\\N"), Cell::of("")};
  std::string line;
  append_copy_line(line, cells);
  EXPECT_EQ(line, "a\\tb\\\\\\n\\r\t\\N\t\\\\N\t\n");
  CopyLineParser parser;
  EXPECT_TRUE(std::ranges::equal(must(parser.parse(line, 4)), cells));
  EXPECT_FALSE(parser.parse(line, 3));
}

}  // namespace
}  // namespace schemas
