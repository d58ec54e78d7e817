#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "controller/metadata/refusal.h"

namespace controller {

/// The settings in which a topic differs from the defaults, under Kafka's names.
using ConfigOverrides = std::map<std::string, std::string, std::less<>>;

/// The highest value of max.message.bytes.
inline constexpr int64_t kMaxBatchBytes = int64_t{1} << 30;

struct TopicSetting {
  enum class Type { kBoolean, kWord, kInt, kLong, kRatio, kWordList, kReplicaList };

  std::string_view name;
  std::string_view broker_name;  ///< The name of the Kafka broker setting that holds its default, if there is one.
  Type type;
  std::string_view default_value;
  int64_t min = 0;
  int64_t max = INT64_MAX;
  std::string_view words;  ///< The allowed values, separated by commas.
};

std::span<const TopicSetting> topic_settings();
/// Refuses an unknown name, with the nearest known one.
Decided<const TopicSetting*> find_topic_setting(std::string_view name);
/// The override, or else the default.
std::string_view value_of(const TopicSetting& setting, const ConfigOverrides& overrides);

Decided<> validate(const ConfigOverrides& overrides);

/// Kafka has no such setting, so it is listed only where it is set.
inline constexpr std::string_view kSyncSetting = "sync.before.ack";
inline constexpr std::string_view kMinInSyncSetting = "min.insync.replicas";
/// The topic's own min.insync.replicas, or else 2 for three replicas and more, and 1 for fewer.
int64_t min_in_sync(const ConfigOverrides& overrides, int64_t replication_factor);

/// A setting's default in a topic with that many replicas.
std::string default_of(const TopicSetting& setting, int64_t replication_factor);

/// A topic's settings in the form that brokers act on. A negative retention means no limit.
struct TopicConfig {
  /// `overrides` must have passed validate().
  static TopicConfig from(const ConfigOverrides& overrides);

  bool deletes;
  bool compacts;
  bool stamps_append_time;
  bool syncs_before_ack;
  int64_t retention_ms;
  int64_t retention_bytes;
  int64_t segment_bytes;
  int64_t segment_ms;
  int64_t max_message_bytes;
  int64_t delete_retention_ms;
  int64_t min_compaction_lag_ms;
  int64_t max_compaction_lag_ms;
  double min_cleanable_dirty_ratio;
  int64_t min_insync_replicas;
  /// How far a record's own timestamp may lie before and after the broker's clock.
  int64_t max_age_ms;
  int64_t max_lead_ms;
  /// The codec that batches are stored in, as a batch's attributes number it. Nothing for the one that they came in.
  std::optional<uint8_t> codec;
};

}  // namespace controller
