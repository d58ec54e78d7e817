#include <gmock/gmock.h>

#include <set>

#include "sinks/opensearch/document.h"
#include "sinks/opensearch/mapping.h"
#include "sinks/opensearch/names.h"
#include "tests/support/expect.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using schemas::Cell;
using schemas::Column;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;
using enum schemas::ValueKind;

schemas::TableSchema keyed_by_all(std::vector<Column> columns) {
  schemas::TableSchema shape{.columns = std::move(columns)};
  shape.key = shape.all_columns();
  return shape;
}

std::string id_of(const std::vector<std::string>& parts, const Column& column = {"k", "text"}) {
  std::vector<Cell> row;
  std::ranges::transform(parts, std::back_inserter(row), Cell::of);
  std::string out = "earlier:";
  append_document_id(out, keyed_by_all({parts.size(), column}), row);
  return out.substr(std::string_view("earlier:").size());
}

/// The value's JSON, or why it does not fit. `user_type` is the field's in the user's mapping.
std::string encoded(const Column& column, std::string_view text, const char* user_type = nullptr) {
  DocumentCodec codec(keyed_by_all({column}), user_type == nullptr ? Json() : Json::object({{"c", user_type}}));
  std::string out;
  const std::array row = {Cell::of(text)};
  if (const auto misfit = codec.append(out, row)) return misfit->column + ": " + misfit->error.text();
  return out.substr(std::string_view(R"({"c":)").size(), out.size() - std::string_view(R"({"c":})").size());
}

TEST(SearchNames, AnAliasIsTheTablesNameWhereTheServerAllowsThat) {
  for (const char* name : {"products", "Order", "a.b-c_d", "товары", "50%"}) EXPECT_EQ(alias_name(name), name);
  std::set<std::string> aliases;
  for (const std::string& name :
       std::vector<std::string>{"a b", "a,b", "a*b", "_a", "-a", ".a", "..", "<a{now}>", "a:b", "a\nb",
                                std::string(201, 'a'), std::string(202, 'a')}) {
    EXPECT_THAT(alias_name(name), MatchesRegex("[a-z][a-z_]{0,186}-[0-9a-f]{12}"));
    EXPECT_TRUE(aliases.insert(alias_name(name)).second) << name;
  }
  EXPECT_EQ(index_name("Order.Items", "0123456789ab"), "order_items-0123456789ab");
  EXPECT_EQ(index_name("товары", "0123456789ab"), "table-0123456789ab");
  EXPECT_NE(OwnerNames("a/b_c/d").state_index(), OwnerNames("a_b/c/d").state_index());
}

TEST(SearchIds, AreTheKeyItselfAndNeverTheSameForTwoKeys) {
  EXPECT_EQ(id_of({"a:b\\"}), "a:b\\");
  EXPECT_EQ(id_of({"1", "2"}), "1:2");
  EXPECT_EQ(id_of({"a:b", "c\\"}), R"(a\:b:c\\)");
  EXPECT_EQ(id_of({std::string(512, 'k')}), std::string(512, 'k'));
  const std::string hashed = id_of({std::string(513, 'k')});
  EXPECT_THAT(hashed, MatchesRegex("~[0-9a-f]{64}"));
  EXPECT_THAT(id_of({""}), MatchesRegex("~[0-9a-f]{64}"));
  EXPECT_NE(id_of({hashed}), hashed);

  const std::vector<std::string> parts = {"", ":", "\\", "\\:", ":\\", "::", "\\\\", "a", "a:", std::string(300, ':')};
  std::set<std::string> ids;
  for (const std::string& first : parts) {
    for (const std::string& second : parts) ids.insert(id_of({first, second}));
  }
  EXPECT_EQ(ids.size(), parts.size() * parts.size());
}

TEST(SearchIds, AreTheSameForBothFormsOfATime) {
  const Column at{"at", "timestamp with time zone", kTimestampTz};
  EXPECT_EQ(id_of({"2024-01-02 03:04:05.5+00"}, at), "2024-01-02T03:04:05.5Z");
  EXPECT_EQ(id_of({"2024-01-02T03:04:05.5Z"}, at), "2024-01-02T03:04:05.5Z");
  const Column times{"at", "timestamp without time zone[]", kTimestamp, ','};
  EXPECT_EQ(id_of({R"({"2024-01-02 03:04:05"})"}, times), id_of({"{2024-01-02T03:04:05}"}, times));
}

TEST(SearchMapping, GivesEachColumnAFieldOfItsOwn) {
  EXPECT_THAT(field_names(keyed_by_all({{"a.b"}, {"a_b"}, {"_id"}, {"_id_"}, {".id"}, {" "}, {"_mine"}})),
              ElementsAre("a_b_", "a_b", "_id__", "_id_", "_id___", " _", "_mine"));
}

TEST(SearchMapping, FindsTheUsersFieldsThatNothingFills) {
  const Json properties = support::must(Json::parse(R"({"name": {"copy_to": "all"}, "all": {}, "doc.size": {},
                                                        "other": {"type": "alias"}, "nmae": {}})"));
  EXPECT_THAT(unused_fields(keyed_by_all({{"name"}, {"doc"}}), properties), ElementsAre("nmae"));
}

TEST(SearchMapping, ChoosesTypesThatKeepTheValues) {
  schemas::TableSchema shape;
  shape.types = {
      {.kind = schemas::UserType::Kind::kEnum, .schema = "public", .name = "mood"},
      {.kind = schemas::UserType::Kind::kDomain, .schema = "public", .name = "count", .parts = {"numeric(9,0)"}}};
  const std::vector<std::pair<Column, std::string>> cases = {
      {{"c", "smallint", kInteger}, "long"},
      {{"c", "real[]", kFloat, ','}, "float"},
      {{"c", "numeric(18,0)", kNumeric}, "long"},
      {{"c", "numeric(19,0)", kNumeric}, "double"},
      {{"c", "numeric(10,2)", kNumeric}, "double"},
      {{"c", "public.count", kNumeric}, "long"},
      {{"c", "timestamp(3) with time zone", kTimestampTz}, "date"},
      {{"c", "timestamp with time zone", kTimestampTz}, "date_nanos"},
      {{"c", "public.mood[]", kText, ','}, "keyword"},
      {{"c", "uuid"}, "keyword"},
      {{"c", "tsvector"}, "text"},
      {{"c", "jsonb", kJson}, "text"}};
  for (const auto& [column, type] : cases)
    EXPECT_EQ(generated_field(shape, column)["type"].text(), type) << column.type;
}

TEST(SearchDocuments, RefuseANumberThatItsFieldWouldChange) {
  const Column number{"c", "numeric", kNumeric};
  for (const char* text : {"0", "-12.50", "0.30000000000000004", "9007199254740992", "1.500000000000000000000",
                           "0.0000000000000000000001", "100000000000000000000000", "0.00000000000000000000"}) {
    EXPECT_EQ(encoded(number, text), text);
  }
  for (const std::string& text :
       std::vector<std::string>{"9007199254740993", "0.33333333333333333333", "-1.0000000000000000001",
                                "1" + std::string(400, '0'), "0." + std::string(400, '0') + "1"}) {
    EXPECT_THAT(encoded(number, text), HasSubstr("a `double` field would round it")) << text;
    EXPECT_EQ(encoded(number, text, "double"), text);
  }
  for (const char* text : {"NaN", "Infinity", "-Infinity"}) {
    EXPECT_THAT(encoded(number, text), HasSubstr("only finite numbers"));
    EXPECT_THAT(encoded({"c", "real", kFloat}, text), HasSubstr("only finite numbers"));
    EXPECT_EQ(encoded(number, text, "keyword"), fmt::format("\"{}\"", text));
  }
  EXPECT_THAT(encoded({"c", "numeric[]", kNumeric, ','}, "{{1,2},{3,NaN}}"), HasSubstr("only finite numbers"));
  EXPECT_THAT(encoded({"c", "text[]", kText, ','}, "[0:1]={a,b}"), HasSubstr("bounds"));
}

TEST(SearchDocuments, RefuseATimeThatItsFieldCannotHold) {
  const Column at{"c", "timestamp with time zone", kTimestampTz};
  EXPECT_EQ(encoded(at, "1970-01-01 00:00:00+00"), R"("1970-01-01T00:00:00Z")");
  EXPECT_EQ(encoded(at, "2262-04-11T23:47:16Z"), R"("2262-04-11T23:47:16Z")");
  for (const char* text : {"1969-12-31 23:59:59.999999+00", "2262-04-11T23:47:16.854776Z", "20000-01-01 00:00:00+00",
                           "2000-01-01 00:00:00+00 BC", "infinity", "-infinity"}) {
    EXPECT_THAT(encoded(at, text), HasSubstr("or `date` to search by the millisecond")) << text;
  }
  EXPECT_EQ(encoded(at, "9999-12-31 00:00:00+00", "date"), R"("9999-12-31T00:00:00Z")");
  for (const char* text : {"10000-01-01", "0001-01-01 BC", "infinity"})
    EXPECT_THAT(encoded({"c", "date", kDate}, text), HasSubstr("only the years 1 to 9999"));
}

TEST(SearchDocuments, HaveJsonAsTextUnlessItsFieldTakesMore) {
  const Column json{"c", "json", kJson};
  EXPECT_EQ(encoded(json, "{\"a\":\r\n1}"), R"("{\"a\":\r\n1}")");
  EXPECT_EQ(encoded(json, "[1]", "keyword"), R"("[1]")");
  EXPECT_EQ(encoded(json, "{\"a\":\r\n1}", "object"), R"({"a":  1})");
  EXPECT_EQ(encoded({"c", "jsonb[]", kJson, ','}, R"({"{\"a\": 1}",NULL})", "nested"), R"([{"a": 1},null])");
  EXPECT_EQ(encoded({"c", "public.vector(2)"}, "[1,2.5]", "knn_vector"), "[1,2.5]");
  EXPECT_EQ(encoded({"c", "text"}, "1,\"other\":2", "knn_vector"), R"("1,\"other\":2")");
}

TEST(SearchDocuments, AreComparedByTheirFieldsAndTellTheirKeys) {
  schemas::TableSchema shape{.columns = {{"raw", "bytea", kBytes}, {"a.b", "text"}, {"n", "integer", kInteger}},
                             .key = {0}};
  const DocumentCodec codec(shape, {});
  const keyed::Entry entry = codec.entry("id", R"({"a_b": "\u0031", "raw": "AP8=", "added": 1})");
  EXPECT_THAT(entry.key, ElementsAre("\\x00ff"));
  EXPECT_THAT(entry.cells, ElementsAre(R"("AP8=")", R"("1")", std::nullopt));
  EXPECT_NE(codec.entry("id", R"({"a_b": 1, "raw": "AP8="})").cells, entry.cells);
  EXPECT_TRUE(codec.entry("id", "{}").key.empty());
  EXPECT_EQ(codec.column_in("[1:9] failed to parse field [a_b] of type [long]. Preview: 'field [n]'"), "a.b");
  EXPECT_EQ(codec.column_in(R"(at least one immense term in field="n.keyword")"), "n");
  EXPECT_EQ(codec.column_in("failed to parse field [name]"), "");
}

}  // namespace
}  // namespace sinks::opensearch
