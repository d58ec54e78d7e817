#include <fmt/format.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text/text.h"
#include "tests/e2e/rig.h"
#include "tests/support/clients.h"

namespace e2e {
namespace {

using testing::AllOf;

/// The commands that read topics, or move a group within them.
class Reading : public Rig {
 protected:
  /// What a command prints, in a terminal whose zone is New York's.
  std::string printed(std::vector<std::string> words) {
    words.insert(words.end(), {"--brokers", node.brokers()});
    const base::Finished finished = support::run_waltide(std::move(words), {"TZ=America/New_York"});
    return finished.output + finished.errors;
  }

  void produce(const std::string& topic, int32_t partition, const std::string& value) {
    const schemas::Record record{partition, "", value};
    must(support::rdkafka_client({node.brokers()}).append(topic, std::span(&record, 1)));
  }
};

TEST_F(Reading, TailShowsValuesAndTruncatesAndCommandsTakePrintedTimesAndOffsets) {
  source("create table items (id int primary key, price numeric(8, 2)); insert into items values (45, 19.99)");
  node.launch({"run", node.write_pipeline(fmt::format("sources:\n  shop: {{postgres: '{}', before: complete, format: "
                                                      "debezium, debezium: {{skipped.operations: none}}}}",
                                                      source_url))});
  node.await_state("shop", "streaming");
  source("update items set price = 20.5");
  source("truncate items");
  EXPECT_THAT(
      printed({"tail", "shop.items", "--since", "2020-12-30 9:00", "--where", "id = 45", "--diff", "--count", "3"}),
      AllOf(HasSubstr("update shop.public.items id=45\n  - price: \"19.99\"\n  + price: \"20.50\"\n"),
            HasSubstr("truncate shop.public.items\n")));

  printed({"topic", "create", "plain", "--partitions", "2"});
  const std::string lookalike = R"({"op":"d","source":{"app":"crm"}})";
  produce("plain", 1, lookalike);
  produce("plain", 1, "second");
  EXPECT_EQ(printed({"tail", "plain", "--from-start", "--diff", "--count", "1"}), lookalike + "\n");
  EXPECT_EQ(printed({"topic", "consume", "plain", "--offset", "1:1", "--to-end"}), "second\n");
  EXPECT_THAT(printed({"topic", "consume", "plain", "--offset", "1:1,000"}), HasSubstr("has no offset 1000"));
  EXPECT_THAT(printed({"topic", "consume", "plain", "--since", "2026-03-08 02:30"}), HasSubstr("were put forward"));

  const auto seek = [&](const char* to) {
    return printed({"group", "seek", "reports", "--topic", "plain", "--to", to, "--dry-run", "--json"});
  };
  EXPECT_EQ(base::trim(seek("1:2")), R"([{"topic":"plain","partition":1,"from":null,"to":2}])");
  EXPECT_THAT(seek("2020-12-30"), HasSubstr(R"("partition":1,"from":null,"to":0})"));
  EXPECT_THAT(seek("1:30"), AllOf(HasSubstr("`--to 1:30:00`"), HasSubstr("`--partition 1 --to 30`")));
  EXPECT_THAT(seek("2026-02-31T00:00:00Z"), HasSubstr("there is no date 2026-02-31"));
}

}  // namespace
}  // namespace e2e
