#include "controller/metadata/topic_config.h"

#include <algorithm>
#include <vector>

#include "base/text/spelling.h"
#include "base/text/text.h"

namespace controller {
namespace {

using enum TopicSetting::Type;
using enum Refusal::Kind;

constexpr std::string_view kNoLimit = "9223372036854775807";
/// In the order of their numbers.
constexpr std::string_view kCodecs[] = {"uncompressed", "gzip", "snappy", "lz4", "zstd"};

constexpr TopicSetting choice(std::string_view name, std::string_view broker_name, TopicSetting::Type type,
                              std::string_view default_value, std::string_view words) {
  return {.name = name, .broker_name = broker_name, .type = type, .default_value = default_value, .words = words};
}

constexpr TopicSetting kSettings[] = {
    choice("cleanup.policy", "log.cleanup.policy", kWordList, "delete", "delete,compact"),
    choice("compression.type", "compression.type", kWord, "producer", "producer,uncompressed,gzip,snappy,lz4,zstd"),
    {"delete.retention.ms", "log.cleaner.delete.retention.ms", kLong, "86400000"},
    {"max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms", kLong, kNoLimit, 1},
    {"max.decompressed.message.bytes", "max.decompressed.message.bytes", kInt, "2147483639", 2147483639, 2147483639},
    {"max.message.bytes", "message.max.bytes", kInt, "1048588", 0, kMaxBatchBytes},
    {"message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms", kLong, "3600000"},
    {"message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms", kLong, kNoLimit},
    choice("message.timestamp.type", "log.message.timestamp.type", kWord, "CreateTime", "CreateTime,LogAppendTime"),
    {"min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", kRatio, "0.5"},
    {"min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms", kLong, "0"},
    {"min.insync.replicas", "min.insync.replicas", kInt, "1", 1, INT32_MAX},
    {"retention.bytes", "log.retention.bytes", kLong, "-1", INT64_MIN},
    {"retention.ms", "", kLong, "604800000", -1},
    {"segment.bytes", "log.segment.bytes", kInt, "1073741824", 1024, INT32_MAX},
    {"segment.ms", "", kLong, "604800000", 1},
    choice(kSyncSetting, "", kBoolean, "true", "true,false"),
    choice("remote.storage.enable", "", kBoolean, "false", "false"),
    choice("unclean.leader.election.enable", "unclean.leader.election.enable", kBoolean, "false", "false"),

    // These tune parts of Kafka that work otherwise here. They are kept, so that tools can set them, and do nothing.
    {"compression.gzip.level", "compression.gzip.level", kInt, "-1", -1, 9},
    {"compression.lz4.level", "compression.lz4.level", kInt, "9", 1, 17},
    {"compression.zstd.level", "compression.zstd.level", kInt, "3", -131072, 22},
    choice("errors.deadletterqueue.group.enable", "", kBoolean, "false", "true,false"),
    {"file.delete.delay.ms", "log.segment.delete.delay.ms", kLong, "60000"},
    {"flush.messages", "log.flush.interval.messages", kLong, kNoLimit, 1},
    {"flush.ms", "", kLong, kNoLimit},
    {"follower.replication.throttled.replicas", "", kReplicaList, ""},
    {"index.interval.bytes", "log.index.interval.bytes", kInt, "4096", 0, INT32_MAX},
    {"leader.replication.throttled.replicas", "", kReplicaList, ""},
    {"local.retention.bytes", "log.local.retention.bytes", kLong, "-2", -2},
    {"local.retention.ms", "log.local.retention.ms", kLong, "-2", -2},
    choice("preallocate", "log.preallocate", kBoolean, "false", "true,false"),
    {"remote.copy.lag.bytes", "log.remote.copy.lag.bytes", kLong, "-1", -1},
    {"remote.copy.lag.ms", "log.remote.copy.lag.ms", kLong, "0", -1},
    choice("remote.log.copy.disable", "", kBoolean, "false", "true,false"),
    choice("remote.log.delete.on.disable", "", kBoolean, "false", "true,false"),
    {"segment.index.bytes", "log.index.size.max.bytes", kInt, "10485760", 4, INT32_MAX},
    {"segment.jitter.ms", "", kLong, "0"},
};

bool is_replica(std::string_view text) {
  const std::vector<std::string_view> numbers = base::split(base::trim(text), ':');
  return numbers.size() == 2 && base::parse_number<uint32_t>(numbers[0]) && base::parse_number<uint32_t>(numbers[1]);
}

bool lists(std::string_view list, std::string_view word) {
  return std::ranges::any_of(base::split(list, ','), [&](std::string_view item) { return base::trim(item) == word; });
}

bool allows(const TopicSetting& setting, std::string_view value) {
  switch (setting.type) {
    case kBoolean:
      return lists(setting.words, base::to_lower(value));
    case kWord:
      return lists(setting.words, value);
    case kWordList:
      return value.empty() || std::ranges::all_of(base::split(value, ','), [&](std::string_view item) {
               return lists(setting.words, base::trim(item));
             });
    case kReplicaList:
      return value.empty() || value == "*" || std::ranges::all_of(base::split(value, ','), is_replica);
    case kRatio: {
      const auto ratio = base::parse_number<double>(value);
      return ratio && *ratio >= 0 && *ratio <= 1;
    }
    case kInt:
    case kLong: {
      const auto number = base::parse_number<int64_t>(value);
      return number && *number >= setting.min && *number <= setting.max;
    }
  }
  return false;
}

std::string expectation(const TopicSetting& setting) {
  if (setting.type == kRatio) return "a number from 0 to 1";
  if (setting.min == setting.max) return fmt::format("{}, its only value here", setting.min);
  if (setting.type == kReplicaList) return "* or a list of PARTITION:BROKER";
  if (setting.words.empty()) return fmt::format("a whole number from {} to {}", setting.min, setting.max);
  return fmt::format("{} of: {}", setting.type == kWordList ? "one or more" : "one", setting.words);
}

}  // namespace

std::span<const TopicSetting> topic_settings() { return kSettings; }

Decided<const TopicSetting*> find_topic_setting(std::string_view name) {
  const auto* found = std::ranges::find(kSettings, name, &TopicSetting::name);
  if (found != std::end(kSettings)) return found;
  std::vector<std::string> names;
  for (const TopicSetting& setting : kSettings) names.emplace_back(setting.name);
  const std::string shown = base::abbreviate(name, 100);
  const auto meant = base::near_miss(shown, names);
  return refuse(kInvalidConfig, "Unknown topic setting '{}'.{}", shown,
                meant ? fmt::format(" The nearest is '{}'.", *meant) : "");
}

std::string_view value_of(const TopicSetting& setting, const ConfigOverrides& overrides) {
  const auto found = overrides.find(setting.name);
  return found == overrides.end() ? setting.default_value : base::trim(found->second);
}

Decided<> validate(const ConfigOverrides& overrides) {
  constexpr size_t kMaxValueBytes = 100;
  for (const auto& [name, value] : overrides) {
    const auto setting = find_topic_setting(name);
    if (!setting) return std::unexpected(setting.error());
    const bool too_long = value.size() > kMaxValueBytes && (*setting)->type != kReplicaList;
    if (too_long || !allows(**setting, base::trim(value))) {
      return refuse(kInvalidConfig, "'{}' is no value for {}. Give {}.", base::abbreviate(value, kMaxValueBytes), name,
                    expectation(**setting));
    }
  }
  const TopicConfig config = TopicConfig::from(overrides);
  if (config.min_compaction_lag_ms > config.max_compaction_lag_ms) {
    return refuse(kInvalidConfig, "min.compaction.lag.ms is above max.compaction.lag.ms. Lower it.");
  }
  return {};
}

int64_t min_in_sync(const ConfigOverrides& overrides, int64_t replication_factor) {
  const auto found = overrides.find(kMinInSyncSetting);
  if (found != overrides.end()) return base::parse_number<int64_t>(base::trim(found->second)).value();
  return replication_factor >= 3 ? 2 : 1;
}

std::string default_of(const TopicSetting& setting, int64_t replication_factor) {
  return setting.name == kMinInSyncSetting ? std::to_string(min_in_sync({}, replication_factor))
                                           : std::string(setting.default_value);
}

TopicConfig TopicConfig::from(const ConfigOverrides& overrides) {
  const auto text = [&](std::string_view name) { return value_of(*find_topic_setting(name).value(), overrides); };
  const auto number = [&](std::string_view name) { return base::parse_number<int64_t>(text(name)).value(); };
  const auto* codec = std::ranges::find(kCodecs, text("compression.type"));
  return {
      .deletes = lists(text("cleanup.policy"), "delete"),
      .compacts = lists(text("cleanup.policy"), "compact"),
      .stamps_append_time = text("message.timestamp.type") == "LogAppendTime",
      .syncs_before_ack = base::to_lower(text(kSyncSetting)) == "true",
      .retention_ms = number("retention.ms"),
      .retention_bytes = number("retention.bytes"),
      .segment_bytes = number("segment.bytes"),
      .segment_ms = number("segment.ms"),
      .max_message_bytes = number("max.message.bytes"),
      .delete_retention_ms = number("delete.retention.ms"),
      .min_compaction_lag_ms = number("min.compaction.lag.ms"),
      .max_compaction_lag_ms = number("max.compaction.lag.ms"),
      .min_cleanable_dirty_ratio = base::parse_number<double>(text("min.cleanable.dirty.ratio")).value(),
      .min_insync_replicas = number("min.insync.replicas"),
      .max_age_ms = number("message.timestamp.before.max.ms"),
      .max_lead_ms = number("message.timestamp.after.max.ms"),
      .codec = codec == std::end(kCodecs) ? std::nullopt : std::optional<uint8_t>(codec - std::begin(kCodecs)),
  };
}

}  // namespace controller
