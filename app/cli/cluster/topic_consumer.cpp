#include "app/cli/cluster/topic_consumer.h"

namespace app {
namespace {

constexpr base::Seconds kConsumerCommitInterval{1};

}  // namespace

stream::ReadOptions TopicConsumer::read_options() {
  return {.read_committed = true,
          .at_end = [this](const stream::TopicPartition& partition, int64_t /*end*/) { unfinished_.erase(partition); }};
}

base::Result<> TopicConsumer::read(const stream::Offsets& starts) {
  for (const auto& [partition, offset] : starts) unfinished_.insert(partition);
  has_partitions_ = true;
  WT_ASSIGN(reader_, client_.read(starts, read_options()));
  return {};
}

base::Result<> TopicConsumer::join(const std::string& group, const std::string& topic, int64_t start) {
  const auto revoked = [this](std::span<const stream::TopicPartition> /*partitions*/, bool lost) {
    // If this fails, the next reader repeats some records.
    if (!lost) std::ignore = commit();
    uncommitted_.clear();
    unfinished_.clear();
    has_partitions_ = false;
  };
  WT_ASSIGN(member_,
            client_.join({.group = group,
                          .topics = {topic},
                          .assignor = stream::Assignor::kRange,
                          .reading = read_options(),
                          .assigned = [this, start](auto partitions) { return take_partitions(partitions, start); },
                          .revoked = revoked}));
  return {};
}

base::Result<stream::Offsets> TopicConsumer::take_partitions(std::span<const stream::TopicPartition> partitions,
                                                             int64_t start) {
  WT_ASSIGN(const stream::Commits commits, member_->committed(partitions, stream::Client::kDefaultTimeout));
  stream::Offsets earliest;
  stream::Offsets latest;
  for (const stream::TopicPartition& partition : partitions) {
    earliest[partition] = stream::kEarliest;
    latest[partition] = stream::kLatest;
  }
  WT_ASSIGN(const stream::Offsets firsts, client_.offsets_at(earliest));
  WT_ASSIGN(const stream::Offsets ends, client_.offsets_at(latest));
  stream::Offsets starts = start == stream::kEarliest ? firsts : ends;
  for (const auto& [partition, committed] : commits) {
    // An offset that the partition no longer holds counts as none.
    if (committed.offset >= firsts.at(partition) && committed.offset <= ends.at(partition))
      starts[partition] = committed.offset;
  }
  unfinished_.insert(partitions.begin(), partitions.end());
  has_partitions_ = true;
  return starts;
}

base::Result<bool> TopicConsumer::next(base::Millis timeout, const Visit& visit) {
  if (member_ && base::now() >= commit_at_) {
    commit_at_ = base::now() + kConsumerCommitInterval;
    // The next commit makes up for one that fails.
    std::ignore = commit();
  }
  WT_ASSIGN(const stream::Message message, member_ ? member_->poll(timeout) : reader_->next(timeout));
  if (!message) return false;
  WT_TRY(visit(message.record()));
  if (member_) uncommitted_[{std::string(message.topic()), message.partition()}] = {message.offset() + 1};
  return true;
}

bool TopicConsumer::has_seen_all() const { return has_partitions_ && unfinished_.empty(); }

base::Result<> TopicConsumer::commit() {
  if (member_) WT_TRY(member_->commit(uncommitted_, stream::Client::kDefaultTimeout));
  uncommitted_.clear();
  return {};
}

}  // namespace app
