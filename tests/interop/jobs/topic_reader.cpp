#include "tests/interop/jobs/topic_reader.h"

#include <algorithm>

#include "base/text/text.h"

namespace interop {
namespace {

Words kcat_command(const std::string& brokers, const std::string& topic, Isolation isolation, Words flags) {
  const std::string level = isolation == Isolation::kReadCommitted ? "read_committed" : "read_uncommitted";
  flags.insert(flags.begin(),
               {"kcat", "-Cqu", "-obeginning", R"(-f%p\t%o\t%k\t%s\n)", "-b" + brokers, "-t" + topic,
                "-Xisolation.level=" + level, "-Xauto.offset.reset=error", "-Xreconnect.backoff.max.ms=500"});
  return flags;
}

template <typename Lines>
TextRecords parse_kcat_lines(const Lines& lines) {
  std::map<int32_t, TextRecords> by_partition;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    const std::vector<std::string_view> fields = base::split(line, '\t');
    const int32_t partition = base::parse_number<int32_t>(fields.at(0)).value();
    by_partition[partition].push_back({partition, base::parse_number<int64_t>(fields.at(1)).value(),
                                       std::string(fields.at(2)), std::string(fields.at(3))});
  }
  TextRecords records;
  for (const auto& [partition, some] : by_partition) records.insert(records.end(), some.begin(), some.end());
  return records;
}

}  // namespace

TextRecords read_text_topic(const std::string& brokers, const std::string& topic, Isolation isolation) {
  // It takes an empty answer for the end, so it must not wait for the next record of a busy topic.
  const Words command = kcat_command(brokers, topic, isolation, {"-e", "-Xfetch.wait.max.ms=1"});
  const base::Finished read = support::must(base::run_command({command}, {}, kJobTimeout));
  if (read.status != 0) throw std::runtime_error(fmt::format("cannot read {}: {}", topic, read.errors));
  return parse_kcat_lines(base::split(read.output, '\n'));
}

TopicFollower::TopicFollower(std::string brokers, std::string topic)
    : brokers_(std::move(brokers)),
      topic_(std::move(topic)),
      kcat_(kcat_command(brokers_, topic_, Isolation::kReadCommitted, {"-E"})) {}

TextRecords TopicFollower::records() const { return parse_kcat_lines(kcat_.lines()); }

void TopicFollower::await_more(Job& writer, size_t count) const {
  // Each partition must move, or one that hangs would go unnoticed.
  const auto counts = [this] {
    std::map<int32_t, size_t> by_partition;
    for (const TextRecord& record : records()) ++by_partition[record.partition];
    return by_partition;
  };
  std::map<int32_t, size_t> before = counts();
  writer.await("more committed records in " + topic_, [&] {
    const std::map<int32_t, size_t> now = counts();
    return now.size() == 3 &&
           std::ranges::all_of(now, [&](const auto& entry) { return entry.second >= before[entry.first] + count; });
  });
}

TextRecords TopicFollower::final_records() {
  TextRecords stored = read_text_topic(brokers_, topic_);
  kcat_.await("the end of " + topic_, [&] { return records().size() >= stored.size(); });
  EXPECT_EQ(records(), stored) << "A reader that followed " << topic_ << " got other records than a later one.";
  return stored;
}

}  // namespace interop
