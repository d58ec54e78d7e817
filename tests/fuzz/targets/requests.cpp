// Kafka requests, each after a length of two bytes, to a simulated node that has a topic with records.

#include "base/assert.h"
#include "broker/protocol/classic_consumer.h"
#include "broker/security/login.h"
#include "tests/broker/batches.h"
#include "tests/broker/every_request.h"
#include "tests/fuzz/targets.h"
#include "tests/sim/cluster.h"

namespace fuzz {
namespace {

using broker::Decoder;

/// Gives every field a value that the node knows, or that is at least in range.
struct Filler {
  void operator()(auto&... values) { (fill(values), ...); }
  void since(int /*first*/, auto&... values) { (*this)(values...); }
  void until(int /*last*/, auto&... values) { (*this)(values...); }
  void between(int /*first*/, int /*last*/, auto&... values) { (*this)(values...); }

  template <typename T>
  void fill(T& value) {
    if constexpr (requires { value.fields(*this); }) value.fields(*this);
  }
  template <typename T>
  void fill(std::vector<T>& items) {
    fill(items.emplace_back());
  }
  template <typename T>
  void fill(std::optional<std::vector<T>>& items) {
    fill(items.emplace());
  }
  static void fill(std::string& text) { text = "t"; }
  static void fill(broker::Records& records) {
    static const std::string kBatch = broker::batch_of({"a=1", "b=2"});
    records.bytes = kBatch;
  }
};

template <typename Request>
std::string framed(const Request& request, int16_t version = Request::kApi.max_version) {
  broker::Encoder encoder(version, version >= Request::kApi.first_flexible_version);
  const int32_t correlation = 0;
  encoder(Request::kApi.key, version, correlation);
  encoder.classic_string("c");
  encoder.end_tagged_fields();
  encoder(request);
  return std::move(encoder).finish().at(0).bytes.substr(sizeof(uint16_t));
}

template <typename Request>
Request filled() {
  Request request;
  Filler()(request);
  return request;
}

bool is_well_formed(std::string_view bytes) {
  int16_t key = -1;
  int16_t version = 0;
  int32_t correlation_id = 0;
  std::string client;
  Decoder header(bytes, 0, false);
  header(key, version, correlation_id, client);
  bool sound = false;
  broker::for_each_request([&]<typename Request>(Request& request) {
    constexpr broker::ApiSpec kSpec = Request::kApi;
    if (key != kSpec.key || version < kSpec.min_version || version > kSpec.max_version) return;
    Decoder body(header.rest(), version, version >= kSpec.first_flexible_version);
    body.skip_tagged_fields();
    body(request);
    sound = header.ok() && body.ok();
  });
  return sound;
}

class Slot final : public broker::ReplySlot {
 public:
  void send(broker::Frame frame) override {
    WT_ASSERT(!std::exchange(answered_, true));
    for (const broker::Chunk& chunk : frame) {
      const auto records = chunk.range.read();
      WT_ASSERT(records);
      response += chunk.bytes + *records;
    }
  }
  void disconnect(std::string_view /*reason*/) override { WT_ASSERT(!std::exchange(answered_, true)); }

  std::string response;

 private:
  bool answered_ = false;
};

class Node {
 public:
  Node() {
    machine_.options.self.address.clear();
    machine_.start();
    WT_ASSERT(world_.run_until([&] { return machine_.services() != nullptr; }, base::Seconds(5)));
    take(framed(broker::CreateTopicsRequest{.topics = {{.name = "t", .partitions = 2}}}).substr(sizeof(uint16_t)));
    take(framed(filled<broker::ProduceRequest>()).substr(sizeof(uint16_t)));
    take(framed(filled<broker::FindCoordinatorRequest>()).substr(sizeof(uint16_t)));
  }

  void take(std::string_view request) {
    machine_.broker.post([&] { dispatch(*machine_.services(), request, login_, slot_ = std::make_shared<Slot>()); });
    world_.run_for(base::Millis(50));
  }

  template <typename Request>
  typename Request::Response call(const Request& request) {
    take(framed(request).substr(sizeof(uint16_t)));
    Decoder decoder(slot_->response, Request::kApi.max_version, true);
    int32_t size = 0;
    int32_t correlation_id = 0;
    decoder(size, correlation_id);
    decoder.skip_tagged_fields();
    typename Request::Response response;
    decoder(response);
    return response;
  }

  /// Lets timers and maintenance act on what the requests left, which must then open again.
  void finish() {
    world_.run_for(base::Millis(400));
    machine_.crash(sim::Machine::Crash::kProcess);
    machine_.start();
    WT_ASSERT(world_.run_until([&] { return machine_.services() != nullptr; }, base::Seconds(5)));
  }

 private:
  sim::World world_{1};
  sim::Cluster cluster_{world_};
  sim::Machine& machine_ = cluster_.add({.maintenance_interval = base::Millis(300)}, true, 1, {});
  std::shared_ptr<Slot> slot_;
  std::shared_ptr<broker::Login> login_ = std::make_shared<broker::Login>("client");
};

void run(std::string_view input) {
  // Most inputs are malformed, and a node takes far longer to start than they do to refuse.
  std::optional<Node> node;
  for (base::ByteReader in(input); !in.rest().empty() && in.ok();) {
    const size_t size = in.read<uint16_t>();
    const std::string_view request = in.take(std::min(size, in.rest().size()));
    if (!node && !is_well_formed(request)) return;
    if (!node) node.emplace();
    node->take(request);
  }
  if (node) node->finish();
}

/// A transaction with a record and an offset. Producer ids are the same in each run.
std::string transaction_seed() {
  Node node;
  std::string seed;
  const auto call = [&](const auto& request) {
    seed += framed(request);
    return node.call(request);
  };
  call(broker::FindCoordinatorRequest{"x", broker::FindCoordinatorRequest::KeyType::kTransaction});
  const broker::InitProducerIdResponse started = call(broker::InitProducerIdRequest{"x", 1000});
  const broker::ProducerEpoch producer{started.producer_id, started.producer_epoch};
  const std::string batch = broker::transactional_batch({"a=1"}, producer, 0);
  call(broker::AddPartitionsToTxnRequest{"x", producer, {{"t", {1}}}});
  call(broker::ProduceRequest{.transactional_id = "x", .topics = {{"t", {{0, {batch}}}}}});
  call(broker::TxnOffsetCommitRequest{"x", "t", producer, {}, {{"t", {{0, broker::Offset(1)}}}}});
  WT_ASSERT(call(broker::EndTxnRequest{"x", producer, true}).error == broker::ErrorCode::kNone);
  return seed;
}

std::vector<std::string> seeds() {
  std::vector<std::string> all = {transaction_seed()};
  broker::for_each_request([&]<typename Request>(const Request&) {
    all.push_back(framed(filled<Request>(), Request::kApi.min_version));
    all.push_back(framed(filled<Request>()));
  });
  // A session's id is random, but the same in each run.
  broker::FetchRequest fetch = filled<broker::FetchRequest>();
  fetch.session_epoch = 0;
  const std::string opening = framed(fetch);
  fetch.session_id = Node().call(fetch).session_id;
  WT_ASSERT(fetch.session_id != 0);
  fetch.session_epoch = 1;
  const std::string forgetting = framed(fetch);
  fetch.forgotten_topics.clear();
  all.push_back(opening + forgetting);
  all.push_back(opening + framed(fetch) + framed(filled<broker::ProduceRequest>()));
  // A classic group that a member of the consumer protocol joins and leaves.
  const broker::GroupProtocol range{"range", broker::ClassicSubscription{{"t"}}.encode()};
  broker::ConsumerGroupHeartbeatRequest joining{
      .group_id = "t", .member_id = "m", .rebalance_timeout_ms = 200, .regex = "t.*"};
  joining.owned.emplace();
  all.push_back(framed(broker::JoinGroupRequest{"t", 1000, 200, "", "i", "consumer", {range}}) + framed(joining) +
                framed(broker::ConsumerGroupDescribeRequest{{"t"}}) +
                framed(broker::ConsumerGroupHeartbeatRequest{"t", "m", -1}));
  return all;
}

}  // namespace

const Target kRequests{"requests", run, seeds};

}  // namespace fuzz
