#include <gmock/gmock.h>

#include "app/pipeline/from_debezium/from_debezium.h"
#include "app/pipeline/pipeline_file.h"
#include "app/pipeline/revision.h"
#include "app/pipeline/secrets.h"
#include "app/preview/concealment.h"
#include "sinks/hook/kind/kind.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using support::error_of;
using support::must;
using testing::HasSubstr;

base::Result<Pipeline> with_variables(const std::string& text) {
  return parse_pipeline(text, "store.yaml", [](const std::string& name) { return "value-of-" + name; });
}

base::Result<Pipeline> with_source_keys(const std::string& keys, const std::string& rest = "") {
  return with_variables(fmt::format("sources:\n  shop: {{postgres: dbname=shop, {}}}\n{}", keys, rest));
}

base::Result<Translation> avro_connector(const std::string& more) {
  return translate_connector(R"({"connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "topic.prefix": "eu-shop", "database.dbname": "shop", "plugin.name": "pgoutput",
    "key.converter": "io.confluent.connect.avro.AvroConverter",
    "value.converter": "io.confluent.connect.avro.AvroConverter", )" +
                             more + "}");
}

TEST(AvroSettings, ThatCannotWorkAreRefused) {
  const std::pair<const char*, const char*> examples[] = {
      {"encoding: protobuf", "'protobuf' is not supported"},
      {"registry: 'http://r'", "a registry needs `encoding: avro`"},
      {"encoding: avro, registry: 'r:8081'", "http"},
      {"encoding: avro, registry: {user: a, password: b}", "registry.url"},
      {"encoding: avro, registry: {url: 'http://r', user: a}", "registry.password"},
      {"encoding: avro, registry: {url: 'http://a:b@r', token: c}", "more than one login"},
      {"encoding: avro, registry: {url: 'http://r', tls: {ca: missing.pem}}", "cannot read that file"},
      {"encoding: avro, format: debezium, debezium: {key.converter.schemas.enable: true}", "in the registry"},
      {"format: debezium, debezium: {field.name.adjustment.mode: avro}", "needs `encoding: avro`"},
  };
  for (const auto& [keys, error] : examples) EXPECT_THAT(error_of(with_source_keys(keys)), HasSubstr(error)) << keys;
}

TEST(AvroSettings, GiveAHookOnAPlainTopicTheSourcesRegistryUnlessItHasOne) {
  const std::string keys = "encoding: avro, registry: 'http://shared'";
  const auto registry_of = [&](const std::string& sink, const std::string& other_source = "") {
    const auto pipeline =
        with_source_keys(keys, fmt::format("{}sinks:\n  h: {{webhook: 'http://h', {}}}", other_source, sink));
    return pipeline ? sinks::hook::HookConfig::of(pipeline->sinks.at(0))->options().registry.url
                    : pipeline.error().text();
  };
  const std::string built_in = "  crm: {postgres: dbname=crm, encoding: avro}\n";
  EXPECT_EQ(registry_of("from: 'topic:carts'"), "http://shared");
  EXPECT_EQ(registry_of("from: 'topic:carts', registry: 'http://own'", built_in), "http://own");
  EXPECT_THAT(registry_of("from: 'topic:carts'", built_in),
              HasSubstr("sources shop and crm have different registries"));
  EXPECT_THAT(registry_of("from: shop, registry: 'http://own'"), HasSubstr("only for plain topics"));
}

TEST(AvroSettings, KeepARegistrysLoginSecret) {
  const base::Json written = must(written_form(R"(
sources:
  a: {registry: 'http://ann:hunter2@r'}
  b: {registry: {url: 'http://r', user: ann, password: hunter2}}
  c: {registry: {url: 'http://ann:${PASSWORD}@r'}}
sinks:
  d: {webhook: 'http://h', registry: {url: 'http://ann:hunter2@r', token: hunter2}}
)",
                                               "f.yaml"));
  EXPECT_THAT(plaintext_secrets(written), testing::ElementsAre("sources.a.registry", "sources.b.registry.password",
                                                               "sinks.d.registry.url", "sinks.d.registry.token"));
  EXPECT_THAT(conceal_all(written["sinks"]["d"]).dump(), testing::Not(HasSubstr("hunter2")));
}

TEST(AvroSettings, ComeFromADebeziumConnectorWithoutItsSecrets) {
  const Translation translation = must(avro_connector(R"(
    "key.converter.schema.registry.url": "https://a:8081,https://b:8081",
    "value.converter.schema.registry.url": "https://a:8081,https://b:8081",
    "value.converter.basic.auth.credentials.source": "USER_INFO", "value.converter.basic.auth.user.info": "ann:hunter2",
    "value.converter.schema.registry.ssl.truststore.password": "hunter2", "key.converter.schemas.enable": "true",
    "value.converter.value.subject.name.strategy": "io.confluent.kafka.serializers.subject.TopicNameStrategy",
    "schema.name.adjustment.mode": "none", "field.name.adjustment.mode": "avro_unicode")"));
  EXPECT_THAT(translation.pipeline_file, testing::Not(HasSubstr("hunter2")));
  EXPECT_THAT(translation.pipeline_file, HasSubstr("field.name.adjustment.mode: avro_unicode"));
  EXPECT_THAT(translation.remarks,
              testing::ElementsAre(HasSubstr("REGISTRY_PASSWORD"), HasSubstr("`tls`"), HasSubstr("first URL")));
  const connectors::SourceSpec spec = must(with_variables(translation.pipeline_file)).sources.at(0).spec;
  EXPECT_TRUE(spec.writes_avro);
  EXPECT_EQ(spec.registry.url, "https://a:8081");
  EXPECT_EQ(spec.registry.password, "value-of-REGISTRY_PASSWORD");
  EXPECT_THAT(must(avro_connector(R"("value.converter.schema.registry.url": "http://ann:hunter2@r")")).pipeline_file,
              testing::Not(HasSubstr("hunter2")));

  for (const char* other :
       {R"("key.converter.schema.registry.url": "http://a", "value.converter.schema.registry.url": "http://b")",
        R"("value.converter.value.subject.name.strategy": "x.RecordNameStrategy")",
        R"("value.converter.use.latest.version": "true")"}) {
    EXPECT_THAT(error_of(avro_connector(other)), HasSubstr("would not be those that its consumers read")) << other;
  }
}

}  // namespace
}  // namespace app
