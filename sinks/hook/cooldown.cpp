#include "sinks/hook/cooldown.h"

#include "base/encoding.h"
#include "schemas/versioned.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;
using base::kafka::TopicPartition;

constexpr int64_t kCooldownFormat = 1;
constexpr size_t kKeyHashBytes = 16;
constexpr size_t kRowsBeforeFirstSweep = 1024;
/// For a sink that was stopped while records within a cooldown were waiting.
constexpr std::chrono::days kExtraRetention{1};

}  // namespace

Result<Cooldown> Cooldown::open(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                                const base::kafka::Reader& reader, const SinkSpec& spec, base::Millis length) {
  Journal journal(cluster, fmt::format("_waltide.{}.cooldown", spec.full_name()));
  WT_TRY(Journal::create(admin, journal.topic(), length + kExtraRetention));
  return Cooldown(admin, reader, std::move(journal), length);
}

Result<> Cooldown::load(std::span<const TopicPartition> partitions) {
  WT_TRY(flush());
  partitions_.clear();
  for (const TopicPartition& partition : partitions) partitions_[partition] = {};
  return Journal::scan(*admin_, *reader_, journal_.topic(), [&](const base::kafka::Message& message) -> Result<> {
    WT_ASSIGN(const Json note, schemas::parse_versioned(message.value(), "a record of a cooldown", kCooldownFormat));
    const auto rows = partitions_.find({note["topic"].text(), static_cast<int32_t>(note["partition"].integer())});
    if (rows == partitions_.end()) return {};
    sweep(rows->second, note["ms"].integer());
    rows->second.by_key[std::string(message.key())] = {note["ms"].integer(), note["offset"].integer(),
                                                       note["silenced_offset"].integer()};
    return {};
  });
}

void Cooldown::sweep(Rows& rows, int64_t ms) const {
  if (rows.by_key.size() < std::max(rows.sweep_at, kRowsBeforeFirstSweep)) return;
  std::erase_if(rows.by_key, [&](const auto& row) { return row.second.ms + length_ms_ <= ms; });
  rows.sweep_at = 2 * rows.by_key.size();
}

Result<bool> Cooldown::admit(const Delivery& delivery, int64_t ms) {
  std::string key;
  base::append_hex(key, base::sha256(delivery.key).substr(0, kKeyHashBytes));
  Rows& rows = partitions_[delivery.partition];
  sweep(rows, ms);
  const auto last = rows.by_key.find(key);
  // A record that is read again is not silenced by itself, or by what came after it.
  const bool cooling =
      last != rows.by_key.end() && last->second.offset < delivery.offset && ms < last->second.ms + length_ms_;
  if (delivery.resolves) {
    return last == rows.by_key.end() || last->second.silenced_offset < 0 ||
           last->second.silenced_offset > delivery.offset;
  }
  if (!cooling) {
    WT_TRY(record(delivery.partition, key, rows.by_key[key] = {ms, delivery.offset}));
  } else if (last->second.silenced_offset < 0) {
    last->second.silenced_offset = delivery.offset;
    WT_TRY(record(delivery.partition, key, last->second));
  }
  return !cooling;
}

Result<> Cooldown::record(const TopicPartition& partition, const std::string& key, const Firing& firing) {
  return journal_.append(key, Json::object({{"format", kCooldownFormat},
                                            {"topic", partition.topic},
                                            {"partition", partition.partition},
                                            {"ms", firing.ms},
                                            {"offset", firing.offset},
                                            {"silenced_offset", firing.silenced_offset}})
                                  .dump());
}

}  // namespace sinks::hook
