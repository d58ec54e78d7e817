#include "tests/support/clients.h"

#include "base/text/text.h"
#include "stream/connect.h"
#include "stream/native/native_backend.h"
#include "tests/support/expect.h"

namespace support {
namespace {

/// True if there were none left.
bool delete_groups_and_topics(const stream::Client& client) {
  const auto groups = client.list_groups();
  const auto topics = client.topics();
  if (!groups || !topics) return false;
  bool empty = groups->empty();
  for (const stream::GroupSummary& group : *groups) std::ignore = client.delete_group(group.name);
  for (const auto& [topic, info] : *topics) {
    if (topic.starts_with("__")) continue;
    empty = false;
    std::ignore = client.delete_topic(topic);
  }
  return empty;
}

}  // namespace

stream::Client rdkafka_client(const BrokerList& list, stream::Settings more) {
  more.insert(list.settings.begin(), list.settings.end());
  return stream::outside_client(list.brokers, std::move(more));
}

stream::Client native_client(const std::string& brokers, const std::string& instance) {
  std::vector<base::Address> seeds;
  for (const std::string_view address : base::split(brokers, ',')) seeds.push_back(must(base::Address::parse(address)));
  return stream::Client(must(stream::native::make_backend({[seeds] { return seeds; }})), instance);
}

void empty_cluster(const stream::Client& client) {
  if (!eventually([&] { return delete_groups_and_topics(client); }, base::Seconds(120))) {
    throw std::runtime_error("the cluster still has topics or groups");
  }
}

}  // namespace support
