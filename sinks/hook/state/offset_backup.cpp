#include "sinks/hook/state/offset_backup.h"

#include "base/logging/log.h"

namespace sinks::hook {
namespace {

using base::Json;
using stream::TopicPartition;

/// After a crash and then the loss of its offsets, a hook repeats at most this much.
constexpr base::Seconds kBackupInterval{30};

std::string backup_key(const SinkSpec& spec, const TopicPartition& partition) {
  return fmt::format("offset/{}/{}/{}", spec.full_name(), partition.topic, partition.partition);
}

}  // namespace

void OffsetBackup::take(const stream::Commits& commits) {
  for (const auto& [partition, committed] : commits) {
    const auto saved = find(catalog_.control(), catalog_.spec(), partition);
    const bool counts_against_endpoint =
        unsaved_.contains(partition) ||
        (saved ? saved->offset != committed.offset || saved->metadata != committed.metadata : committed.offset > 0);
    if (counts_against_endpoint) unsaved_[partition] = committed;
  }
}

void OffsetBackup::save(base::Instant now, bool at_once) {
  if (unsaved_.empty() || (now < due_ && !at_once)) return;
  due_ = now + kBackupInterval;
  std::vector<Json::Member> control_records;
  for (const auto& [partition, committed] : unsaved_) {
    control_records.emplace_back(
        backup_key(catalog_.spec(), partition),
        Json::object({{"offset", committed.offset}, {"metadata", committed.metadata}, {"ms", base::unix_ms()}}));
  }
  if (const base::Result<int64_t> written = stream::write_control_records(catalog_.client(), control_records); !written)
    return base::log_warn("sink {}: cannot back up its offsets: {}", catalog_.spec().name, written.error().text());
  unsaved_.clear();
}

std::optional<stream::Committed> OffsetBackup::find(const stream::ControlLog& control, const SinkSpec& spec,
                                                    const TopicPartition& partition) {
  const stream::ControlRecord* control_record = control.find(backup_key(spec, partition));
  if (control_record == nullptr) return std::nullopt;
  return stream::Committed{control_record->body["offset"].integer(), control_record->body["metadata"].text()};
}

base::Result<> OffsetBackup::reset_outdated(std::span<const TopicPartition> partitions, stream::Commits& commits) {
  stream::Offsets after_saving;
  for (const TopicPartition& partition : partitions) {
    const auto topic = catalog_.topics().find(partition.topic);
    const stream::ControlRecord* control_record = catalog_.control().find(backup_key(catalog_.spec(), partition));
    const bool is_plain = topic != catalog_.topics().end() && topic->second.source.empty();
    if (is_plain && control_record != nullptr && !commits.contains(partition))
      after_saving[partition] = control_record->body["ms"].integer() + 1;
  }
  if (after_saving.empty()) return {};
  // The records before a backup's offset are older than the backup, unless the topic was recreated since.
  WT_ASSIGN(const stream::Offsets newer, catalog_.client().offsets_at(after_saving));
  for (const auto& [partition, offset] : newer) {
    if (offset < find(catalog_.control(), catalog_.spec(), partition)->offset) commits[partition] = {};
  }
  return {};
}

}  // namespace sinks::hook
