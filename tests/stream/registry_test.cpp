#include <future>

#include "stream/registry/builtin_registry.h"
#include "stream/registry/registry_store.h"
#include "tests/stream/client_fixture.h"

namespace stream {
namespace {

using support::error_of;
using support::must;
using testing::HasSubstr;

class RegistryTopic : public ClientTest {
 protected:
  static std::string fixed_named(const std::string& name) {
    return fmt::format(R"({{"type":"fixed","name":"{}","size":1}})", name);
  }

  const std::shared_ptr<schemas::registry::SchemaRegistry> one = open_builtin_registry(client);
  const std::shared_ptr<schemas::registry::SchemaRegistry> other = open_builtin_registry(connect(GetParam()));
};

TEST_P(RegistryTopic, EachCopySeesWhatAnotherHasRegistered) {
  EXPECT_EQ(must(other->schema_by_id(1)), std::nullopt);
  EXPECT_EQ(must(other->latest_version("s")), std::nullopt);
  EXPECT_FALSE(must(client.has_topic(kRegistryTopic)));

  EXPECT_EQ(must(one->register_schema("s", R"("int")")), 1);
  EXPECT_EQ(must(other->schema_by_id(1)), R"("int")");
  EXPECT_EQ(must(other->register_schema("s", R"("long")")), 2);
  EXPECT_EQ(must(one->latest_version("s")), (schemas::registry::SubjectVersion{2, 2, R"("long")"}));
  EXPECT_EQ(must(one->register_schema("s", R"("int")")), 1);
  EXPECT_THAT(error_of(one->register_schema("s", R"("string")")), HasSubstr("/registry/config/s"));
  EXPECT_EQ(must(client.offset_at({kRegistryTopic, 0}, kLatest)), 2) << "only changes are written";
  EXPECT_FALSE(client.delete_records_before({kRegistryTopic, 0}, 1));
}

TEST_P(RegistryTopic, OfTwoIncompatibleSchemasAtOnceOneWins) {
  for (int round = 0; round < 5; ++round) {
    const std::string subject = std::to_string(round);
    auto rival = std::async([&] { return other->register_schema(subject, fixed_named("A" + subject)); });
    const base::Result<int32_t> own = one->register_schema(subject, fixed_named("B" + subject));
    const base::Result<int32_t> theirs = rival.get();
    EXPECT_THAT(error_of(own ? theirs : own), HasSubstr("incompatible"));
    EXPECT_EQ(must(own ? own : theirs), round + 1);
  }
}

TEST_P(RegistryTopic, AKnownIdIsGivenWhileTheBrokersAreAway) {
  must(one->register_schema("s", R"("int")"));
  node.reset();
  const base::Instant until = base::now() + base::Millis(1200);
  EXPECT_TRUE(support::eventually([&] { return must(one->schema_by_id(1)) == R"("int")" && base::now() > until; }));
}

TEST_P(RegistryTopic, ATopicThatIsMadeAnewIsReadAgain) {
  must(one->register_schema("s", R"("int")"));
  const int64_t written_ms = base::unix_ms();
  must(client.delete_topic(kRegistryTopic));
  ASSERT_TRUE(support::eventually([&] { return base::unix_ms() > written_ms; }));
  must(other->register_schema("t", R"("string")"));
  EXPECT_EQ(must(one->latest_version("s")), std::nullopt);
  EXPECT_EQ(must(one->schema_by_id(1)), R"("string")");
}

TEST_P(RegistryTopic, SkipsAForeignRecordAndStopsAtANewerOne) {
  create(kRegistryTopic);
  append(kRegistryTopic, {"hello"});
  EXPECT_EQ(must(one->register_schema("s", R"("int")")), 1);
  append(kRegistryTopic, {R"({"format":2})"});
  EXPECT_THAT(error_of(one->register_schema("t", R"("long")")), HasSubstr("run the newer Waltide"));
}

TEST_P(RegistryTopic, GivesNoIdsOnceARecordIsLost) {
  create(kRegistryTopic);
  must(one->register_schema("s", R"("int")"));
  must(one->register_schema("t", R"("long")"));
  must(client.delete_records_before({kRegistryTopic, 0}, 1));
  EXPECT_THAT(error_of(other->schema_by_id(1)), HasSubstr("has lost its record at offset 0"));
}

INSTANTIATE_TEST_SUITE_P(Each, RegistryTopic, testing::Values(BackendKind::kNative, BackendKind::kRdKafka),
                         backend_name);

}  // namespace
}  // namespace stream
