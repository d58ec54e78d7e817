#include <gmock/gmock.h>

#include "app/pipeline/revision.h"
#include "app/pipeline/secrets.h"
#include "base/files/whole_file.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace app {
namespace {

Revision parse_search_pipeline(const std::string& text) {
  const auto environment = [](const std::string& name) {
    return name == "SHOP_URL" ? "postgresql:///shop" : name == "KEY" ? "id:key" : "http://localhost:9200";
  };
  return support::must(Revision::parse(text, "shop.yaml", environment));
}

TEST(SearchPipeline, TheExampleLoads) {
  const Revision revision =
      parse_search_pipeline(support::must(base::read_file(support::source_path("examples/search.yaml"))));
  EXPECT_EQ(revision.pipeline.sinks.at(0).kind->name(), "opensearch");
  EXPECT_THAT(plaintext_secrets(revision.written), testing::IsEmpty());
}

TEST(SearchPipeline, MayNotSpellOutAPasswordOrAnApiKey) {
  const Revision revision = parse_search_pipeline(R"(
sources: {shop: {postgres: "${SHOP_URL}"}}
sinks:
  a: {from: shop, opensearch: "https://me:secret@localhost"}
  b: {from: shop, elasticsearch: {url: "https://me:secret@localhost"}}
  c: {from: shop, elasticsearch: {url: "https://localhost", api_key: "id:key"}}
  d: {from: shop, elasticsearch: {url: "https://localhost", api_key: "${KEY}"}}
)");
  EXPECT_THAT(plaintext_secrets(revision.written),
              testing::ElementsAre("sinks.a.opensearch", "sinks.b.elasticsearch.url", "sinks.c.elasticsearch.api_key"));
}

}  // namespace
}  // namespace app
