#include "sinks/hook/deliver/cooldown.h"

#include <algorithm>
#include <ranges>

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
  base::append_hex(row, base::sha256(delivery.shares_key ? delivery.row_id : delivery.key).substr(0, kKeyHashBytes));
  return row;
}

}  // namespace

Result<Cooldown> Cooldown::open(const stream::Client& client, const SinkSpec& spec, const HookOptions& options) {
  Journal journal(client, fmt::format("_waltide.{}.cooldown", spec.full_name()));
  WT_TRY(Journal::create(client, journal.topic(), options.cooldown.value_or(base::Millis()) + kExtraRetention));
  return Cooldown(std::move(journal), options);
}

Result<> Cooldown::load(std::span<const TopicPartition> partitions) {
  WT_TRY(flush());
  partitions_.clear();
  places_.clear();
  own_ = {partitions.begin(), partitions.end()};
  journal_read_to_ = 0;
  return read_journal(true);
}

Result<> Cooldown::catch_up() { return read_journal(false); }

Result<> Cooldown::read_journal(bool own_partitions_too) {
  if (!journal_) return {};
  const auto visit = [&](const stream::Message& message) -> Result<> {
    journal_read_to_ = message.offset() + 1;
    WT_ASSIGN(const Json entry, schemas::parse_versioned(message.value(), "a record of a cooldown", kCooldownFormat));
    const Place place{{entry["topic"].text(), static_cast<int32_t>(entry["partition"].integer())},
                      std::string(message.key())};
    const bool is_own = own_.contains(place.first);
    if (is_own && !own_partitions_too) return {};
    sweep(place.first, entry["ms"].integer());
    const Firing firing{entry["ms"].integer(), entry["offset"].integer(), entry["silenced_offset"].integer(),
                        entry.has("owed_offset") ? entry["owed_offset"].integer() : -1, entry["row"].text()};
    if (!firing.row_id.empty()) {
      Place& known = places_.try_emplace(firing.row_id, place).first->second;
      Firing& earlier = partitions_[known.first].by_key[known.second];
      // A worker may still record the end of a deferred delivery where the row was.
      if (firing.offset < 0 || firing.ms > earlier.ms) {
        earlier.deferred_offset = -1;
        known = place;
      }
    }
    Rows& rows = partitions_[place.first];
    rows.by_key[place.second] = firing;
    if (is_own && firing.deferred_offset >= 0) rows.due.emplace(due_ms(firing), place.second);
    return {};
  };
  return Journal::scan(journal_->client(), journal_->topic(), visit, journal_read_to_);
}

void Cooldown::sweep(const TopicPartition& partition, int64_t ms) {
  Rows& rows = partitions_[partition];
  if (rows.by_key.size() < std::max(rows.sweep_at, kRowsBeforeFirstSweep)) return;
  std::erase_if(rows.by_key, [&](const auto& row) {
    const auto& [key, firing] = row;
    if (firing.ms + length_ms_ > ms || firing.deferred_offset >= 0) return false;
    const auto place = places_.find(firing.row_id);
    if (place != places_.end() && place->second == Place(partition, key)) places_.erase(place);
    return true;
  });
  rows.sweep_at = 2 * rows.by_key.size();
}

Result<> Cooldown::follow_row(const Delivery& delivery, const Place& place, int64_t ms) {
  const auto found = places_.find(delivery.row_id);
  if (found == places_.end() || found->second == place) return {};
  const auto [partition, key] = Place(found->second);
  Firing& earlier = partitions_[partition].by_key[key];
  // A record that is read again is not silenced by what came after it.
  if (ms <= earlier.ms && !delivery.resolves) return {};
  // Whatever becomes of this change, it takes the place of a deferred one.
  const bool was_deferred = std::exchange(earlier.deferred_offset, -1) >= 0;
  const Firing moved{earlier.ms, -1, std::min<int64_t>(earlier.silenced_offset, 0), -1, delivery.row_id};
  WT_TRY(record(place.first, place.second, partitions_[place.first].by_key[place.second] = moved));
  return was_deferred && !own_.contains(partition) ? flush() : Result<>();
}

Result<bool> Cooldown::admit(const Delivery& delivery, int64_t ms) {
  const std::string key = row_of(delivery);
  Rows& rows = partitions_[delivery.partition];
  rows.read_to_ms = std::max(rows.read_to_ms, ms);
  sweep(delivery.partition, ms);
  WT_TRY(follow_row(delivery, {delivery.partition, key}, ms));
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
    WT_TRY(record(delivery.partition, key, rows.by_key[key] = {ms, delivery.offset, -1, -1, delivery.row_id}));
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
  const auto has_due = [&](const Rows& rows) {
    return !rows.due.empty() && rows.due.begin()->first <= now_ms.value_or(rows.read_to_ms);
  };
  // Another worker may have had a later change of the row, in the partition where it goes on.
  if (std::ranges::any_of(partitions_ | std::views::values, has_due)) WT_TRY(catch_up());
  for (auto& [partition, rows] : partitions_) {
    while (has_due(rows)) {
      const auto [ms, key] = rows.due.extract(rows.due.begin()).value();
      const auto row = rows.by_key.find(key);
      if (row == rows.by_key.end() || row->second.deferred_offset < 0 || due_ms(row->second) != ms) continue;
      const int64_t offset = row->second.deferred_offset;
      WT_TRY(record(partition, key, row->second = {ms, offset, -1, offset, row->second.row_id}));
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
  if (!firing.row_id.empty()) places_[firing.row_id] = {partition, key};
  if (!journal_) return {};
  return journal_->append(key, Json::object({{"format", kCooldownFormat},
                                             {"topic", partition.topic},
                                             {"partition", partition.partition},
                                             {"ms", firing.ms},
                                             {"offset", firing.offset},
                                             {"silenced_offset", firing.silenced_offset},
                                             {"owed_offset", firing.deferred_offset},
                                             {"row", firing.row_id}})
                                   .dump());
}

}  // namespace sinks::hook
