#include "stream/leader_offsets.h"

#include <algorithm>
#include <future>

namespace stream {
namespace {

base::Result<LeaderOffsets> ask_one_leader(const Client& client, const std::set<TopicPartition>& partitions) {
  const auto look_up = [&](int64_t time) {
    Offsets times;
    for (const TopicPartition& partition : partitions) times[partition] = time;
    return client.offsets_at(times);
  };
  // Only the ends need a leader that is confirmed, so asking for them first fails soonest.
  const base::Result<Offsets> ends = look_up(kLatest);
  const base::Result<Offsets> firsts = ends ? look_up(kEarliest) : ends;
  LeaderOffsets answer;
  if (!firsts) {
    if (firsts.error().kind != base::ErrorKind::kTransient) return base::Failure(firsts.error());
    answer.unanswered = partitions;
    return answer;
  }
  for (const auto& [partition, first] : *firsts)
    answer.ranges[partition] = {first, std::max(first, ends->at(partition))};
  return answer;
}

}  // namespace

base::Result<LeaderOffsets> read_leader_offsets(const Client& client, const Metadata& metadata) {
  std::map<int32_t, std::set<TopicPartition>> led;
  for (const auto& [topic, partitions] : metadata.topics) {
    for (int32_t index = 0; index < std::ssize(partitions); ++index) {
      if (const std::optional<int32_t> leader = partitions[index].leader) led[*leader].insert({topic, index});
    }
  }
  std::vector<std::future<base::Result<LeaderOffsets>>> answers;
  answers.reserve(led.size());
  for (const auto& [leader, partitions] : led) {
    const std::launch where = answers.empty() ? std::launch::deferred : std::launch::async;
    answers.push_back(std::async(where, ask_one_leader, std::cref(client), std::cref(partitions)));
  }
  LeaderOffsets all;
  for (auto& answer : answers) {
    WT_ASSIGN(LeaderOffsets one, answer.get());
    all.ranges.merge(one.ranges);
    all.unanswered.merge(one.unanswered);
  }
  return all;
}

}  // namespace stream
