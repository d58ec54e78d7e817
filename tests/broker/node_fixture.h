#pragma once

#include <gmock/gmock.h>

#include "base/files/temp_dir.h"
#include "broker/node.h"
#include "broker/protocol/admin_messages.h"
#include "broker/protocol/cluster_messages.h"
#include "broker/protocol/record_messages.h"
#include "tests/broker/batches.h"
#include "tests/broker/gated_disk.h"
#include "tests/broker/wire_client.h"
#include "tests/support/expect.h"

namespace broker {

using support::error_of;
using support::eventually;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

/// A real node on a free port, and a connection to it.
class NodeFixture : public testing::Test {
 protected:
  NodeFixture() { restart(); }
  ~NodeFixture() override { disk.release_syncs(); }

  /// Stops the node if it runs, and starts it with `options`.
  void restart();
  /// Starts again from a copy of the data folder, which is what kill -9 would leave. No sync may be under way.
  void restart_as_if_killed();

  /// Throws if it is refused.
  void create_topic(const std::string& name, int32_t partitions = 1, std::vector<ConfigValue> configs = {});

  /// These are all about partition 0, unless they say otherwise.
  static ProduceRequest produce_request(const std::string& topic, const std::string& batch, int16_t acks = -1);
  static FetchRequest fetch_request(const std::string& topic, int64_t offset, int32_t max_wait_ms = 0);
  static ListOffsetsRequest offset_request(const std::string& topic, int64_t timestamp);
  ProduceResponse::Partition produce(const std::string& topic, const std::string& batch);
  FetchResponse::Partition fetch(const std::string& topic, int64_t offset);
  int64_t offset_at(const std::string& topic, int64_t timestamp);

  template <typename Response>
  static auto only_partition(const Response& response) {
    return response.topics.at(0).partitions.at(0);
  }

  base::TempDir folder = must(base::TempDir::create("broker"));
  GatedDisk disk;
  NodeOptions options{
      .data_dir = folder.path() / "data", .listen = must(base::reserve_loopback_address()), .disk = &disk};
  std::unique_ptr<Node> node;
  std::optional<WireClient> client;
};

}  // namespace broker
