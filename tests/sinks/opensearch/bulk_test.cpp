#include <gmock/gmock.h>

#include "base/text/text.h"
#include "sinks/opensearch/bulk_reply.h"
#include "sinks/opensearch/bulk_writer.h"
#include "tests/support/endpoint.h"
#include "tests/support/expect.h"
#include "tests/support/tables.h"

namespace sinks::opensearch {
namespace {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kDone = R"({"index": {"status": 201}})";

std::string failed_item(int status, const std::string& type, const std::string& reason = "why") {
  return fmt::format(R"({{"index": {{"status": {}, "error": {{"type": "{}", "reason": "{}"}}}}}})", status, type,
                     reason);
}

support::Endpoint::Reply items(const std::vector<std::string>& each) {
  return {.body = R"({"items": [)" + base::join(each, ",") + "]}"};
}

TEST(SearchBulkReply, MustTellOfEachAction) {
  EXPECT_TRUE(must(read_bulk_reply(items({kDone, R"({"delete": {"status": 404}})"}).body, 2)).empty());
  EXPECT_EQ(must(read_bulk_reply(items({kDone, R"({"index": {"status": 404}})"}).body, 2)).at(0).place, 1);
  for (const std::string& body :
       {std::string(), std::string("<html>"), std::string(R"({"errors": false})"), items({}).body,
        items({kDone, kDone}).body, items({"{}"}).body, items({R"({"index": {}})"}).body}) {
    EXPECT_THAT(error_of(read_bulk_reply(body, 1)), HasSubstr("what became of each document")) << body;
  }
}

TEST(SearchVersions, RiseWithTheWritesAndFitTheServers) {
  const uint64_t edge = uint64_t{1} << 50;
  EXPECT_GT(external_version(3), external_version(2) + 1000);
  EXPECT_LT(external_version(edge - 1), external_version(edge));
  EXPECT_LT(external_version(edge), external_version(edge + 1));
  EXPECT_LT(external_version((uint64_t{1} << 62) - 1), 9'200'000'000'000'000'000U);
}

/// A server that gives these replies in turn.
class SearchBulkWriter : public testing::Test {
 protected:
  /// Each row is as support::small_row() takes it. One with an unknown value is a removal.
  base::Result<std::vector<keyed::Rejection>> write(const std::vector<std::string_view>& texts,
                                                    std::vector<support::Endpoint::Reply> replies) {
    server_.script([replies = std::move(replies), at = size_t{0}](const auto&) mutable {
      return at < replies.size() ? replies[at++] : support::Endpoint::Reply{418};
    });
    std::vector<std::vector<schemas::Cell>> rows;
    writes_.writes.clear();
    for (const std::string_view text : texts)
      writes_.writes.push_back({.version = rows.size() + 1,
                                .removes = text.contains('?'),
                                .row = rows.emplace_back(support::small_row(text))});
    Client client = must(Client::open({"Search", server_.url("")}, {}));
    DocumentCodec codec(copy_.shape, {});
    return BulkWriter(client).write({{&writes_, &codec, "alias"}});
  }

  /// The actions of each request, as in "index 1 v3".
  [[nodiscard]] std::vector<std::string> sent() const {
    std::vector<std::string> requests;
    for (const support::Endpoint::Request& request : server_.requests()) {
      EXPECT_THAT(request.target, testing::StartsWith("/alias/_bulk?require_alias=true"));
      std::vector<std::string> actions;
      for (const std::string_view line : base::split(base::trim(request.body), '\n')) {
        const base::Json json = must(base::Json::parse(line));
        const base::Json& action = json.items().at(0);
        if (action.has("_id")) {
          actions.push_back(fmt::format("{} {} v{}", json.keys()[0], action["_id"].text(),
                                        action["version"].unsigned_integer() / external_version(1)));
        }
      }
      requests.push_back(base::join(actions, ", "));
    }
    return requests;
  }

 private:
  support::Endpoint server_;
  keyed::Copy copy_{"00000000000a", support::small_table(), {"t"}};
  keyed::CopyWrites writes_{&copy_};
};

TEST_F(SearchBulkWriter, SendsTheLastWriteOfEachDocument) {
  EXPECT_TRUE(must(write({"111", "222", "1??", "2??", "233"}, {items({kDone, kDone})})).empty());
  EXPECT_THAT(sent(), ElementsAre("delete 1 v3, index 2 v5"));
}

TEST_F(SearchBulkWriter, JudgesEachItem) {
  const auto rejected = must(write({"111", "222", "333", "444", "555"},
                                   {{.status = 429},
                                    {.status = 502, .body = "<html>"},
                                    items({kDone, failed_item(429, "rejected_execution_exception"),
                                           failed_item(409, "version_conflict_engine_exception"),
                                           failed_item(400, "mapper_parsing_exception", "failed to parse field [b]"),
                                           failed_item(503, "unavailable_shards_exception")}),
                                    items({kDone, failed_item(429, "circuit_breaking_exception"), kDone}),
                                    items({kDone})}));
  const std::string all = "index 1 v1, index 2 v2, index 3 v3, index 4 v4, index 5 v5";
  EXPECT_THAT(sent(), ElementsAre(all, all, all, "index 2 v2, delete 4 v4, index 5 v5", "delete 4 v4"));
  ASSERT_EQ(rejected.size(), 1);
  EXPECT_EQ(rejected[0].write->version, 4);
  EXPECT_EQ(rejected[0].column, "b");
}

TEST_F(SearchBulkWriter, DoesNotBlameARowForWhatIsWrongWithTheIndex) {
  const std::vector<support::Endpoint::Reply> replies = {
      items({failed_item(429, "cluster_block_exception", "disk usage exceeded flood-stage watermark")}),
      items({failed_item(403, "security_exception")}),
      items({failed_item(400, "index_closed_exception")}),
      items({failed_item(404, "index_not_found_exception")}),
      items({failed_item(400, "routing_missing_exception")}),
      items({failed_item(400, "illegal_argument_exception", "pipeline with id [p] does not exist")}),
      {.status = 400, .body = R"({"error": {"type": "illegal_argument_exception", "reason": "Malformed action"}})"},
      {.status = 401}};
  for (const support::Endpoint::Reply& reply : replies)
    EXPECT_FALSE(write({"111"}, {reply, items({kDone})})) << reply.body;
  EXPECT_EQ(sent().size(), replies.size());
}

}  // namespace
}  // namespace sinks::opensearch
