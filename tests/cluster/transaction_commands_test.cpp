#include <gmock/gmock.h>

#include "broker/protocol/cluster_messages.h"
#include "broker/protocol/record_messages.h"
#include "broker/protocol/transaction_messages.h"
#include "tests/broker/batches.h"
#include "tests/broker/wire_client.h"
#include "tests/cluster_rig/local_cluster.h"

namespace rig {
namespace {

using broker::ErrorCode;
using testing::ContainsRegex;
using testing::HasSubstr;

class TransactionCommands : public testing::Test {
 protected:
  TransactionCommands() {
    cluster.start();
    cluster.create_topic({"carts", 3});
    cluster.await_rest();
  }

  /// Sends the request to each running node in turn, until one accepts it.
  template <typename Request>
  typename Request::Response ask(const Request& request, const auto& error_of,
                                 int16_t version = Request::kApi.max_version) {
    typename Request::Response response;
    const auto accepts = [&](const Node& node) {
      if (!node.launched()) return false;
      response = broker::WireClient(must(base::Address::parse(node.brokers()))).call(request, version);
      return error_of(response) == ErrorCode::kNone;
    };
    if (!eventually([&] { return std::ranges::any_of(cluster.nodes, accepts); })) throw std::runtime_error("refused");
    return response;
  }

  /// Opens a transaction that includes the partitions, and writes to them if it is told to.
  broker::ProducerEpoch begin(const std::string& id, const std::vector<int32_t>& partitions, bool writes = true) {
    const auto whole = [](const auto& response) { return response.error; };
    const auto first = [](const auto& response) { return response.topics.at(0).partitions.at(0).error; };
    ask(broker::FindCoordinatorRequest{id, broker::FindCoordinatorRequest::KeyType::kTransaction}, whole, 3);
    const auto started = ask(broker::InitProducerIdRequest{id, 600'000}, whole);
    const broker::ProducerEpoch producer{started.producer_id, started.producer_epoch};
    ask(broker::AddPartitionsToTxnRequest{id, producer, {{"carts", partitions}}}, first);
    const std::string batch = broker::transactional_batch({"a"}, producer, 0);
    for (const int32_t index : partitions) {
      if (writes) ask(broker::ProduceRequest{.transactional_id = id, .topics = {{"carts", {{index, {batch}}}}}}, first);
    }
    return producer;
  }

  std::string run(int node, Words words) {
    words.insert(words.end(), {"--server", cluster[node].server()});
    const base::Finished finished = support::run_waltide(words);
    return finished.output + finished.errors;
  }

  LocalCluster cluster{3};
};

TEST_F(TransactionCommands, ListAndAbortAcrossTheCluster) {
  EXPECT_EQ(run(1, {"transaction", "list", "--json"}), "{\"transactions\":[],\"partial\":false}\n");
  const broker::ProducerEpoch billing = begin("billing", {0, 1, 2});
  begin("idle", {1}, false);
  EXPECT_THAT(run(2, {"transaction", "list"}),
              ContainsRegex("\nbilling +ongoing +[0-9]+ .* carts:0,1,2 *\nidle +ongoing .* carts:1 *\n$"));
  EXPECT_THAT(run(2, {"transaction", "list", "--topic", "other"}), testing::Not(HasSubstr("billing")));
  int open = 0;
  for (const Node& node : cluster.nodes) {
    constexpr std::string_view kGauge = "\nwaltide_broker_open_transactions ";
    const std::string metrics = node.get("/metrics").second;
    open += std::stoi(metrics.substr(metrics.find(kGauge) + kGauge.size()));
  }
  EXPECT_EQ(open, 2);

  EXPECT_THAT(run(3, {"transaction", "abort", "billing"}), HasSubstr("pass --yes"));
  EXPECT_THAT(run(3, {"transaction", "abort", "biling", "--yes"}), HasSubstr("no open transaction 'biling'"));
  EXPECT_THAT(run(3, {"transaction", "abort", "--producer-id", std::to_string(billing.id), "--yes"}),
              HasSubstr("no hanging transaction"));
  EXPECT_THAT(run(3, {"transaction", "abort", "--yes"}), HasSubstr("must name one transaction"));
  EXPECT_EQ(run(3, {"transaction", "abort", "idle", "--yes"}), "Aborted transaction idle\n");
  EXPECT_THAT(run(3, {"audit", "action:transactions/abort", "subject:idle", "outcome:done"}), HasSubstr("idle"));

  cluster[1].end(SIGKILL);
  EXPECT_TRUE(eventually([&] {
    const std::string listed = run(2, {"transaction", "list"});
    EXPECT_THAT(listed, testing::Not(HasSubstr("hanging")));
    return listed.contains("billing") && !listed.contains("may be missing");
  }));
  EXPECT_EQ(run(2, {"transaction", "abort", "billing", "--yes"}), "Aborted transaction billing\n");
  EXPECT_TRUE(
      eventually([&] { return run(3, {"transaction", "list", "--json"}).starts_with("{\"transactions\":[],"); }));
  ask(broker::EndTxnRequest{"billing", billing, true}, [](const auto& response) {
    EXPECT_NE(response.error, ErrorCode::kNone);
    return response.error == ErrorCode::kProducerFenced ? ErrorCode::kNone : response.error;
  });
}

}  // namespace
}  // namespace rig
