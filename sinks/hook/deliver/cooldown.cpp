#include "sinks/hook/deliver/cooldown.h"

#include "base/text/encoding.h"
#include "schemas/versioned.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;
using stream::TopicPartition;

constexpr int64_t kCooldownFormat = 1;
constexpr size_t kKeyHashBytes = 16;
constexpr size_t kRowsBeforeFirstSweep = 1024;
/// Keeps the state for a sink that was stopped with deferred records, or with unread records inside a cooldown.
constexpr std::chrono::days kExtraRetention{7};

std::string row_of(const Delivery& delivery) {
  std::string row;
  base::append_hex(row, base::sha256(delivery.key).substr(0, kKeyHashBytes));
  return row;
}

}  // namespace

Result<Cooldown> Cooldown::open(const stream::Client& client, const SinkSpec& spec, base::Millis length, bool defers) {
  Journal journal(client, fmt::format("_waltide.{}.cooldown", spec.full_name()));
  WT_TRY(Journal::create(client, journal.topic(), length + kExtraRetention));
  return Cooldown(std::move(journal), length, defers);
}

Result<> Cooldown::load(std::span<const TopicPartition> partitions) {
  WT_TRY(flush());
  partitions_.clear();
  for (const TopicPartition& partition : partitions) partitions_[partition] = {};
  return Journal::scan(journal_.client(), journal_.topic(), [&](const stream::Message& message) -> Result<> {
    WT_ASSIGN(const Json entry, schemas::parse_versioned(message.value(), "a record of a cooldown", kCooldownFormat));
    const auto rows = partitions_.find({entry["topic"].text(), static_cast<int32_t>(entry["partition"].integer())});
    if (rows == partitions_.end()) return {};
    sweep(rows->second, entry["ms"].integer());
    const Firing firing{entry["ms"].integer(), entry["offset"].integer(), entry["silenced_offset"].integer(),
                        entry.has("owed_offset") ? entry["owed_offset"].integer() : -1};
    rows->second.by_key[std::string(message.key())] = firing;
    if (firing.deferred_offset >= 0) rows->second.due.emplace(due_ms(firing), message.key());
    return {};
  });
}

void Cooldown::sweep(Rows& rows, int64_t ms) const {
  if (rows.by_key.size() < std::max(rows.sweep_at, kRowsBeforeFirstSweep)) return;
  std::erase_if(rows.by_key,
                [&](const auto& row) { return row.second.ms + length_ms_ <= ms && row.second.deferred_offset < 0; });
  rows.sweep_at = 2 * rows.by_key.size();
}

Result<bool> Cooldown::admit(const Delivery& delivery, int64_t ms) {
  const std::string key = row_of(delivery);
  Rows& rows = partitions_[delivery.partition];
  rows.read_to_ms = std::max(rows.read_to_ms, ms);
  sweep(rows, ms);
  const auto found = rows.by_key.find(key);
  Firing* last = found == rows.by_key.end() ? nullptr : &found->second;
  if (delivery.resolves) {
    if (last == nullptr) return true;
    if (last->deferred_offset >= 0 && last->deferred_offset < delivery.offset) {
      last->deferred_offset = -1;
      WT_TRY(record(delivery.partition, key, *last));
    }
    return last->silenced_offset < 0 || last->silenced_offset > delivery.offset;
  }
  // A record that is read again is not silenced by itself, or by what came after it.
  if (last == nullptr || last->offset >= delivery.offset || ms >= last->ms + length_ms_) {
    WT_TRY(record(delivery.partition, key, rows.by_key[key] = {ms, delivery.offset}));
    return true;
  }
  if (last->silenced_offset >= 0 && !defers_) return false;
  if (last->silenced_offset < 0) last->silenced_offset = delivery.offset;
  if (defers_) {
    last->deferred_offset = std::max(last->deferred_offset, delivery.offset);
    rows.due.emplace(due_ms(*last), key);
  }
  WT_TRY(record(delivery.partition, key, *last));
  return false;
}

Result<std::optional<Cooldown::DeferredRecord>> Cooldown::take_due(std::optional<int64_t> now_ms) {
  for (auto& [partition, rows] : partitions_) {
    while (!rows.due.empty() && rows.due.begin()->first <= now_ms.value_or(rows.read_to_ms)) {
      const auto [ms, key] = rows.due.extract(rows.due.begin()).value();
      const auto row = rows.by_key.find(key);
      if (row == rows.by_key.end() || row->second.deferred_offset < 0 || due_ms(row->second) != ms) continue;
      const int64_t offset = row->second.deferred_offset;
      WT_TRY(record(partition, key, row->second = {ms, offset, -1, offset}));
      return DeferredRecord{partition, offset, key};
    }
  }
  return std::nullopt;
}

Result<> Cooldown::complete(const DeferredRecord& deferred_record) {
  Rows& rows = partitions_[deferred_record.partition];
  const auto row = rows.by_key.find(deferred_record.row);
  if (row == rows.by_key.end() || row->second.deferred_offset != deferred_record.offset) return {};
  row->second.deferred_offset = -1;
  return record(deferred_record.partition, deferred_record.row, row->second);
}

Cooldown::DeferredRecord Cooldown::deferred_record_of(const Delivery& delivery) {
  return {delivery.partition, delivery.offset, row_of(delivery)};
}

Result<> Cooldown::record(const TopicPartition& partition, const std::string& key, const Firing& firing) {
  return journal_.append(key, Json::object({{"format", kCooldownFormat},
                                            {"topic", partition.topic},
                                            {"partition", partition.partition},
                                            {"ms", firing.ms},
                                            {"offset", firing.offset},
                                            {"silenced_offset", firing.silenced_offset},
                                            {"owed_offset", firing.deferred_offset}})
                                  .dump());
}

}  // namespace sinks::hook
