#pragma once

#include "stream/client/client.h"
#include "tests/sim/pipeline/memory_groups.h"

namespace sim::pipeline {

/// A cluster in memory that keeps the promises of stream::Backend and no more. A write may land long after it was sent,
/// even after its producer is gone, and each reader sees records late by a time of its own.
class MemoryLog {
 public:
  struct Entry {
    stream::Message message;
    base::Instant appended_at;
  };
  struct Topic {
    stream::Settings settings;
    std::vector<std::vector<Entry>> partitions;
  };

  explicit MemoryLog(World& world) : world_(world), groups_(world) {}

  /// A client for the process that calls it.
  stream::Client connect();

  [[nodiscard]] const std::map<std::string, Topic>& topics() const { return topics_; }

 private:
  class Backend;
  class Reader;
  class Sender;
  class Member;

  /// Gives the offset of the first record.
  int64_t append(const stream::BatchSender::Batch& batch);

  World& world_;
  MemoryGroups groups_;
  std::map<std::string, Topic> topics_;
  std::list<Reader*> readers_;
};

}  // namespace sim::pipeline
