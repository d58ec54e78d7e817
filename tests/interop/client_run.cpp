#include "tests/interop/client_run.h"

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "broker/log/batch.h"
#include "broker/protocol/cluster_messages.h"
#include "broker/protocol/record_messages.h"
#include "tests/broker/wire_client.h"
#include "tests/support/expect.h"

namespace interop {

using support::must;

ClientRun::ClientRun(Words driver, const std::string& command, const Words& operands)
    : folder_(must(base::TempDir::create("waltide-client"))) {
  driver.insert(driver.end(), {command, folder_.path() / "stop"});
  driver.insert(driver.end(), operands.begin(), operands.end());
  process_.emplace(must(base::Process::start({driver, {}, {}, folder_.path() / "out", folder_.path() / "errors"})));
}

ClientRun::~ClientRun() {
  if (!testing::Test::HasFailure() && std::uncaught_exceptions() == 0) return;
  std::puts(base::abbreviate(base::read_file(folder_.path() / "errors").value_or(""), 10'000).c_str());
}

std::vector<Words> ClientRun::lines() {
  if (!stopped_ && process_->wait({})) throw std::runtime_error("a client has ended early");
  const std::string text = base::read_file(folder_.path() / "out").value_or("");
  std::vector<Words> lines;
  for (const std::string_view line : base::split(std::string_view(text).substr(0, text.rfind('\n') + 1), '\n')) {
    const std::vector<std::string_view> words = base::split(base::trim(line), ' ');
    if (!words.empty()) lines.emplace_back(words.begin(), words.end());
  }
  return lines;
}

std::vector<std::pair<Place, std::string>> ClientRun::records() {
  std::vector<std::pair<Place, std::string>> records;
  for (const Words& words : lines()) {
    if (words[0] != "acked" && words[0] != "read") continue;
    records.emplace_back(Place(std::stoi(words.at(1)), std::stoll(words.at(2))), words.at(3));
  }
  return records;
}

std::set<int32_t> ClientRun::assigned() {
  std::set<int32_t> partitions;
  for (const Words& words : lines()) {
    if (words[0] != "assigned") continue;
    partitions.clear();
    for (size_t at = 1; at < words.size(); ++at) partitions.insert(std::stoi(words[at]));
  }
  return partitions;
}

std::optional<int> ClientRun::stop() {
  stopped_ = true;
  must(base::write_file(folder_.path() / "stop", ""));
  return process_->wait(base::Seconds(120));
}

std::map<Place, StoredRecord> stored_records(const base::Address& node, const std::string& topic) {
  using namespace broker;
  constexpr const char* kCodecs[] = {"none", "gzip", "snappy", "lz4", "zstd"};
  const MetadataResponse metadata = WireClient(node).call(MetadataRequest{.topics = {{{.name = topic}}}});
  std::map<Place, StoredRecord> stored;
  for (const MetadataResponse::Partition& partition : metadata.topics.at(0).partitions) {
    const auto leader = std::ranges::find(metadata.brokers, partition.leader, &MetadataResponse::Broker::id);
    if (leader == metadata.brokers.end()) throw std::runtime_error("a partition has no leader");
    WireClient client({leader->host, static_cast<uint16_t>(leader->port)});
    const FetchRequest request{.topics = {{topic, {{.index = partition.index, .max_bytes = INT32_MAX}}}}};
    const FetchResponse::Partition fetched = client.call(request).topics.at(0).partitions.at(0);
    for (std::string_view rest = fetched.records.bytes; !rest.empty();) {
      const Batch batch = Batch::parse(rest).value();
      for_each_record(batch, [&](const Record& record) {
        stored[{partition.index, record.offset.value}] = {
            std::string(record.key.value_or("")), std::string(record.value.value_or("")), record.timestamp,
            kCodecs[std::to_underlying(batch.header.compression())], batch.header.producer_id >= 0};
      }).value();
      rest.remove_prefix(batch.header.total_bytes());
    }
    if (!stored.contains({partition.index, fetched.high_watermark.value - 1})) {
      throw std::runtime_error("a partition does not fit one fetch");
    }
  }
  return stored;
}

}  // namespace interop
