#include "tests/broker/node_fixture.h"

namespace broker {

void NodeFixture::restart() {
  node.reset();
  node = must(Node::start(options));
  client.emplace(options.listen);
}

void NodeFixture::restart_as_if_killed() {
  const std::filesystem::path copy = options.data_dir.string() + "-copy";
  std::filesystem::copy(options.data_dir, copy, std::filesystem::copy_options::recursive);
  options.data_dir = copy;
  restart();
}

void NodeFixture::create_topic(const std::string& name, int32_t partitions, std::vector<ConfigValue> configs) {
  const CreateTopicsRequest request{{{.name = name, .partitions = partitions, .configs = std::move(configs)}}};
  const CreateTopicsResponse::Topic created = client->call(request).topics.at(0);
  if (created.error != ErrorCode::kNone) throw std::runtime_error(created.message.value());
}

ProduceRequest NodeFixture::produce_request(const std::string& topic, const std::string& batch, int16_t acks) {
  return {.acks = acks, .topics = {{topic, {{0, {batch}}}}}};
}

FetchRequest NodeFixture::fetch_request(const std::string& topic, int64_t offset, int32_t max_wait_ms) {
  return {.max_wait_ms = max_wait_ms,
          .min_bytes = 1,
          .topics = {{topic, {{.fetch_offset = Offset(offset), .max_bytes = 1 << 20}}}}};
}

ListOffsetsRequest NodeFixture::offset_request(const std::string& topic, int64_t timestamp) {
  return {.topics = {{topic, {{.timestamp = timestamp}}}}};
}

ProduceResponse::Partition NodeFixture::produce(const std::string& topic, const std::string& batch) {
  return only_partition(client->call(produce_request(topic, batch)));
}

FetchResponse::Partition NodeFixture::fetch(const std::string& topic, int64_t offset) {
  return only_partition(client->call(fetch_request(topic, offset)));
}

int64_t NodeFixture::offset_at(const std::string& topic, int64_t timestamp) {
  return only_partition(client->call(offset_request(topic, timestamp))).offset.value;
}

}  // namespace broker
