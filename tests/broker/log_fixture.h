#pragma once

#include <gmock/gmock.h>

#include "broker/log/recovery.h"
#include "tests/broker/batches.h"
#include "tests/broker/fake_disk.h"
#include "tests/support/expect.h"

namespace broker {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;

/// A log on a fake disk, with the work that its partition would do for it.
class LogFixture : public testing::Test {
 protected:
  static constexpr const char* kFolder = "logs/t-0";

  void configure(const controller::ConfigOverrides& overrides) {
    config = controller::TopicConfig::from(overrides);
    log->configure(config);
  }

  Answer<Placement> append(const std::string& batch) { return log->append(batch, LeaderEpoch(0), now_ms); }

  void add(const Lines& records) {
    const Answer<Placement> placed = append(batch_of(records, now_ms));
    if (!placed) throw std::runtime_error(placed.error().message);
  }

  void flush() {
    Flush job = log->begin_flush();
    job.run();
    log->finish_flush(job);
    for (const std::string& path : job.garbage()) std::ignore = disk.remove(path);
  }

  void checkpoint() {
    log->request_checkpoint();
    flush();
  }

  void maintain() {
    log->maintain(log->durable_offset(), now_ms);
    flush();
  }

  /// Whether a pass was due.
  bool compact(size_t key_table_bytes = Compaction::kKeyTableBytes) {
    std::optional<Compaction> pass = log->begin_compaction(log->durable_offset(), now_ms);
    if (!pass) return false;
    pass->run({}, key_table_bytes);
    log->finish_compaction(*pass);
    flush();
    return true;
  }

  /// Starts again on what the disk has, as after the process was killed.
  base::Result<> recover() {
    log.reset();
    WT_ASSIGN(Log recovered, recover_log(disk, kFolder, config, now_ms));
    log.emplace(std::move(recovered));
    return {};
  }

  /// All that is durable, as a consumer would read it.
  Lines contents() {
    Lines lines;
    for (Offset next = log->start_offset(); next < log->durable_offset();) {
      const base::FileRange range = must(log->read(next, log->durable_offset(), 4096, true));
      if (range.size == 0) throw std::runtime_error(fmt::format("a reader is stuck at offset {}", next.value));
      next = describe_batches(must(range.read()), lines);
    }
    return lines;
  }

  FakeDisk disk;
  int64_t now_ms = 1'000'000;
  controller::TopicConfig config = controller::TopicConfig::from({});
  std::optional<Log> log{std::in_place, disk, kFolder, config};
};

}  // namespace broker
