#pragma once

#include <gmock/gmock.h>

#include "base/files/temp_dir.h"
#include "broker/node.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace stream {

enum class BackendKind { kNative, kRdKafka };

/// A real broker, and a client of it with the backend that is the test's parameter.
class ClientTest : public testing::TestWithParam<BackendKind> {
 protected:
  using Texts = std::vector<std::string>;

  [[nodiscard]] Client connect(BackendKind kind) const {
    return kind == BackendKind::kNative ? support::native_client(address.text())
                                        : support::rdkafka_client({address.text()});
  }

  void start_broker() { node = support::must(broker::Node::start({folder.path(), address})); }

  void create(const std::string& topic, int32_t partitions = 1, Settings config = {}) const {
    const NewTopic wanted{topic, partitions, -1, std::move(config)};
    ASSERT_EQ(support::must(client.create_topics({&wanted, 1})), 1);
  }

  void append(const std::string& topic, const Texts& values, int32_t partition = 0) const {
    std::vector<schemas::Record> records;
    for (const std::string& value : values) records.push_back({.partition = partition, .value = value});
    support::must(client.append(topic, records));
  }

  /// The values of the next `count` records.
  static Texts take(Reader& reader, size_t count) {
    Texts values;
    EXPECT_TRUE(support::eventually([&] {
      while (values.size() < count) {
        const Message message = support::must(reader.next(base::Millis(50)));
        if (!message) return false;
        values.emplace_back(message.value());
      }
      return true;
    }));
    return values;
  }

  const base::TempDir folder = support::must(base::TempDir::create("waltide-client"));
  const base::Address address = support::must(base::reserve_loopback_address());
  std::unique_ptr<broker::Node> node = support::must(broker::Node::start({folder.path(), address}));
  const Client client = connect(GetParam());
};

inline std::string backend_name(const testing::TestParamInfo<BackendKind>& info) {
  return info.param == BackendKind::kNative ? "Native" : "RdKafka";
}

}  // namespace stream
