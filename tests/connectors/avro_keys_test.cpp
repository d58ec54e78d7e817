#include <gmock/gmock.h>

#include <deque>

#include "connectors/log/avro_registrar.h"
#include "connectors/log/table_topics.h"
#include "schemas/avro/binary.h"
#include "schemas/formats/debezium/event_format.h"
#include "tests/support/expect.h"

namespace connectors {
namespace {

using schemas::Cell;
using schemas::TableSchema;
using support::error_of;
using support::must;
using testing::HasSubstr;

/// Takes any schema.
class ListRegistry final : public schemas::registry::SchemaRegistry {
 public:
  base::Result<int32_t> register_schema(const std::string& subject, const std::string& schema) override {
    ++calls;
    if (std::ranges::count(texts, schema) == 0) texts.push_back(schema);
    return latest[subject] = static_cast<int32_t>(std::ranges::find(texts, schema) - texts.begin() + 1);
  }
  base::Result<std::optional<std::string>> schema_by_id(int32_t id) override {
    return id > std::ssize(texts) ? std::nullopt : std::optional(texts[id - 1]);
  }
  base::Result<std::optional<schemas::registry::SubjectVersion>> latest_version(const std::string& subject) override {
    if (!latest.contains(subject)) return std::nullopt;
    return schemas::registry::SubjectVersion{1, latest[subject], texts[latest[subject] - 1]};
  }

  std::vector<std::string> texts;
  std::map<std::string, int32_t> latest;
  int calls = 0;
};

/// The parameter says whether the format is Debezium's.
class AvroKeys : public testing::TestWithParam<bool>, private schemas::RecordOutput {
 protected:
  AvroKeys() {
    spec.writes_avro = true;
    if (GetParam()) use_debezium({"shop"});
  }

  void use_debezium(schemas::debezium::Format settings) {
    spec.format = std::make_shared<schemas::debezium::DebeziumFormat>(std::move(settings));
  }

  /// Logs `table` as the next version.
  base::Result<> log(std::optional<int32_t> last_key_id = std::nullopt) {
    spec.format->mark_schema(table, versions.empty() ? nullptr : versions.front());
    WT_ASSIGN(table.avro, AvroRegistrar(spec, registry).table_encoding(table, versions, last_key_id));
    versions.insert(versions.begin(), &logged_.emplace_back(must(schemas::decode_schema(encode_schema(table)))));
    return {};
  }

  /// Of an insert into the newest version.
  std::string key_of(std::string_view id) {
    std::vector<Cell> row(table.columns.size(), Cell::null());
    row[0] = Cell::of(id);
    const std::string json =
        fmt::format(R"({{"{}":{}}})", table.columns[0].name,
                    table.columns[0].kind == schemas::ValueKind::kInteger ? std::string(id) : base::Json(id).dump());
    const auto encoder = must(spec.format->make_avro_encoder(*versions.front(), "shop", "db"));
    must(encoder->encode({.after = row}, {.key = json}, *this));
    EXPECT_EQ(encoder->record_key(row, json), key_);
    return key_;
  }

  ListRegistry registry;
  SourceSpec spec{.name = "shop"};
  TableSchema table{.name = {"public", "t"},
                    .topic = "shop.public.t",
                    .partitions = 64,
                    .columns = {{"id", "smallint", schemas::ValueKind::kInteger}, {"note", "text"}},
                    .key = {0},
                    .oid = 5,
                    .identities = {{1}, {2}}};
  std::vector<const TableSchema*> versions;

 private:
  [[nodiscard]] bool is_duplicate(const schemas::Position& /*position*/, int32_t /*partition*/) const override {
    return false;
  }
  base::Result<> write(const schemas::Stamp& /*stamp*/, const schemas::Record& record) override {
    EXPECT_EQ(record.partition, schemas::partition_for(record.key, table.partitions));
    key_ = record.key;
    return {};
  }
  std::string& buffer() override { return buffer_; }

  std::deque<TableSchema> logged_;
  std::string key_;
  std::string buffer_;
};

TEST_P(AvroKeys, KeepTheirBytesThroughDefaultsRenamesAndWiderTypes) {
  must(log());
  const std::string first = key_of("7");
  EXPECT_EQ(first, std::string("\0\0\0\0\1\x0e", 6));
  table.objects = {{{schemas::SchemaObject::Kind::kDefault, "id", "5"}}};
  const int calls = registry.calls;
  must(log());
  EXPECT_EQ(registry.calls, calls) << "nothing has changed in Avro";
  table.columns[0].name = "order id";
  must(log());
  EXPECT_EQ(key_of("7"), first);
  table.columns[0].type = "integer";
  must(log());
  const std::string middle = key_of("40000");
  table.columns[0].type = "bigint";
  must(log());
  EXPECT_EQ(key_of("7"), first);
  EXPECT_EQ(key_of("40000"), middle);
  schemas::AnyFormatDecoder decoder;
  EXPECT_THAT(must(decoder.json_key(key_of("5000000000"), *versions.front())), testing::EndsWith(":5000000000}"));
}

TEST_P(AvroKeys, ComeBackWhenAReplayReturnsToAnEarlierShape) {
  must(log());
  table.columns[0].name = "pk";
  must(log());
  const std::string first = key_of("7");
  const schemas::Column number = std::exchange(table.columns[0], {"pk", "text"});
  must(log());
  EXPECT_NE(key_of("7"), first);
  table.columns[0] = number;
  must(log());
  EXPECT_EQ(key_of("7"), first);
}

TEST_P(AvroKeys, AreRefusedARegistryThatDidNotGiveTheirIds) {
  must(log());
  const AvroRegistrar registrar(spec, registry);
  must(registrar.check_ids(versions));
  std::ranges::reverse(registry.texts);
  EXPECT_THAT(error_of(registrar.check_ids(versions)), HasSubstr("has another under that id"));
  registry.texts.clear();
  EXPECT_THAT(error_of(registrar.check_ids(versions)), HasSubstr("has nothing under that id"));
}

INSTANTIATE_TEST_SUITE_P(EitherFormat, AvroKeys, testing::Bool());

class DebeziumAvroKeys : public AvroKeys {
 protected:
  /// As Confluent's converter registers it.
  int32_t register_their_key(std::string_view fields) {
    return must(registry.register_schema(
        "shop.public.t-key",
        fmt::format(
            R"({{"type":"record","name":"Key","namespace":"shop.public.t","fields":[{}],"connect.name":"shop.public.t.Key"}})",
            fields)));
  }
};

TEST_P(DebeziumAvroKeys, ContinueWithTheSchemaOfTheLastRecordAndItsUnionsOrder) {
  table.columns[0].type = "integer";
  table.key = {1};
  table.record_key = {0};
  const int32_t id =
      register_their_key(R"({"name":"id","type":[{"type":"int","connect.default":0},"null"],"default":0})");
  register_their_key(R"({"name":"id","type":"int"})");
  must(log(id));
  EXPECT_EQ(key_of("7"), std::string("\0\0\0\0\1\0\x0e", 7));
  EXPECT_EQ(registry.latest["shop.public.t-key"], 2) << "the source has registered no key";
}

TEST_P(DebeziumAvroKeys, ContinueWithTheSubjectsSchemaInAnEmptiedTopic) {
  use_debezium({.topic_prefix = "shop", .continue_topics = true});
  register_their_key(R"({"name":"other","type":"int"})");
  const int32_t id = register_their_key(R"({"name":"id","type":{"type":"int","connect.default":0},"default":0})");
  must(log());
  EXPECT_EQ(schemas::avro::framed_id(key_of("7")), id);
}

TEST_P(DebeziumAvroKeys, AreNotContinuedIfTheSourceWouldWriteOthers) {
  EXPECT_THAT(error_of(log(9)), HasSubstr("have Avro schema 9, which the registry does not have"));
  EXPECT_THAT(error_of(log(register_their_key(R"({"name":"tenant","type":"int"})"))),
              HasSubstr("are (tenant int), and the source would write (id int)"));
  table.columns[0] = {"id", "timestamp without time zone", schemas::ValueKind::kTimestamp};
  const int32_t in_millis =
      register_their_key(R"({"name":"id","type":{"type":"long","connect.name":"io.debezium.time.Timestamp"}})");
  EXPECT_THAT(error_of(log(in_millis)), HasSubstr("would write (id io.debezium.time.MicroTimestamp)"));
}

TEST_P(DebeziumAvroKeys, OfAWiderDecimalGetItsSchemaOnlyIfTheyNeedIt) {
  table.columns[0] = {"id", "numeric(3,1)", schemas::ValueKind::kNumeric};
  must(log());
  const std::string first = key_of("-99.9");
  table.columns[0].type = "numeric(6,1)";
  must(log());
  EXPECT_EQ(key_of("-99.9"), first);
  EXPECT_NE(schemas::avro::framed_id(key_of("100.0")), schemas::avro::framed_id(first));
  EXPECT_THAT([&] { key_of("NaN"); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("field id does not fit")));
}

TEST_P(DebeziumAvroKeys, AndValuesRefuseASettingThatWouldChangeTheirTypes) {
  table.columns[1] = {"note", "bytea", schemas::ValueKind::kBytes};
  must(log());
  use_debezium({.topic_prefix = "shop", .field_names = schemas::debezium::Format::Names::kAvroUnicode});
  must(check_table_encodings(spec, versions));
  use_debezium({.topic_prefix = "shop", .binaries = schemas::debezium::Format::Binaries::kHex});
  EXPECT_THAT(error_of(check_table_encodings(spec, versions)), HasSubstr("would change the types"));
  spec.writes_avro = false;
  EXPECT_THAT(error_of(check_table_encodings(spec, versions)), HasSubstr("has `encoding: avro`, which cannot change"));
}

INSTANTIATE_TEST_SUITE_P(Debezium, DebeziumAvroKeys, testing::Values(true));

}  // namespace
}  // namespace connectors
