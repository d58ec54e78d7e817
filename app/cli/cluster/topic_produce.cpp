#include <poll.h>
#include <unistd.h>

#include "app/cli/cluster/topic_catalog.h"
#include "app/cli/cluster/topic_commands.h"
#include "app/cli/common/output.h"
#include "base/text/text.h"
#include "stream/client/client.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::Producer;

constexpr base::Millis kProduceWait{50};
constexpr size_t kReadBytes = 64 << 10;

/// Makes a record of each line, and counts those that the cluster has acknowledged.
class LineWriter {
 public:
  LineWriter(const ProduceArguments& arguments, std::vector<schemas::Header> headers, int32_t partitions)
      : arguments_(arguments), headers_(std::move(headers)), partitions_(partitions) {}

  Result<> open(const stream::Client& client, const std::string& topic) {
    WT_ASSIGN(producer_, client.produce([this](uintptr_t /*tag*/, int64_t /*offset*/) {
      ++written_;
      progress_at_ = base::now();
    }));
    topic_ = producer_->topic(topic);
    return {};
  }

  Result<> write(std::string_view line) {
    ++lines_;
    if (line.empty()) return {};
    schemas::Record record{.key = arguments_.key, .value = line, .headers = headers_};
    if (const std::string& separator = arguments_.key_separator; !separator.empty()) {
      const size_t at = line.find(separator);
      if (at == std::string_view::npos) return base::fail("line {} has no '{}' after its key", lines_, separator);
      record.key = line.substr(0, at);
      record.value = line.substr(at + separator.size());
    }
    record.partition =
        arguments_.partition.value_or(record.key.empty() ? static_cast<int32_t>(sent_ % partitions_)
                                                         : schemas::partition_for(record.key, partitions_));
    if (written_ == sent_) progress_at_ = base::now();
    for (;;) {
      WT_ASSIGN(const bool queued, producer_->send(topic_, record, 0));
      if (queued) break;
      WT_TRY(poll(kProduceWait));
    }
    ++sent_;
    return {};
  }

  /// The producer itself would try for ever.
  Result<> poll(base::Millis timeout) {
    WT_TRY(producer_->poll(timeout));
    if (written_ == sent_ || base::now() - progress_at_ < kChangeTimeout) return {};
    return base::fail("no record has been acknowledged for {} s", kChangeTimeout.count())
        .fix("check that the topic's partitions have leaders and enough replicas in sync");
  }

  Result<> flush() {
    while (written_ < sent_) WT_TRY(poll(kProduceWait));
    return {};
  }

  [[nodiscard]] uint64_t written() const { return written_; }

 private:
  const ProduceArguments& arguments_;
  std::vector<schemas::Header> headers_;
  int32_t partitions_;
  uint64_t lines_ = 0;
  uint64_t sent_ = 0;
  uint64_t written_ = 0;
  base::Instant progress_at_;
  std::unique_ptr<Producer> producer_;
  Producer::Topic topic_ = nullptr;
};

/// Lines go out as they come, so that a person who types them sees them arrive.
Result<> copy_input(LineWriter& writer) {
  std::string unfinished;
  for (std::string buffer(kReadBytes, '\0');;) {
    WT_TRY(writer.poll({}));
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (::poll(&input, 1, static_cast<int>(kProduceWait.count())) <= 0) continue;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0) return base::fail("cannot read standard input: {}", base::errno_text(errno));
    if (count == 0) return writer.write(unfinished);
    std::string_view rest(buffer.data(), count);
    for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      WT_TRY(writer.write(unfinished.append(rest.substr(0, end))));
      unfinished.clear();
      rest.remove_prefix(end + 1);
    }
    unfinished += rest;
  }
}

}  // namespace

Result<> topic_produce_command(const TopicOptions& arguments, const ProduceArguments& produce) {
  WT_ASSIGN(const auto pairs, parse_pairs("--header", produce.headers));
  std::vector<schemas::Header> headers;
  headers.reserve(pairs.size());
  for (const auto& [name, value] : pairs) headers.push_back({name, value});
  WT_ASSIGN(const TopicCatalog catalog, TopicCatalog::fetch(arguments.brokers));
  WT_ASSIGN(const auto places, catalog.select(arguments.name, produce.partition));
  if (!arguments.force) WT_TRY(catalog.check_not_pipeline_owned(arguments.name, "other records would stop its sinks"));

  LineWriter writer(produce, std::move(headers), static_cast<int32_t>(places.size()));
  WT_TRY(writer.open(catalog.client(), arguments.name));
  const Result<> copied = copy_input(writer);
  // Also after a bad line, so that all before it is written.
  const Result<> flushed = writer.flush();
  if (const Result<>& outcome = copied ? flushed : copied; !outcome) {
    return base::within(outcome.error(), "stopped with {} records acknowledged", writer.written());
  }
  print_line(arguments.json ? Json::object({{"topic", arguments.name}, {"records", writer.written()}}).dump()
                            : fmt::format("Wrote {} record{} to topic {}", writer.written(),
                                          writer.written() == 1 ? "" : "s", arguments.name));
  return {};
}

}  // namespace app
