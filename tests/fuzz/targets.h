#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

/// What libFuzzer runs. Each target gives any bytes to one of our parsers, and to the code that uses what it read.
namespace fuzz {

struct Target {
  std::string_view name;
  /// Aborts if the code breaks a promise.
  void (*run)(std::string_view input);
  /// Sound inputs to start from.
  std::vector<std::string> (*seeds)();
};

/// Each is defined in the file of its name.
extern const Target kRequests, kBatches, kMessages, kRecovery, kPgOutput, kCopyText, kConsumerSubscriptions, kRules,
    kTemplates, kAvroValues, kAvroSchemas, kRegistry, kClickHouseValues, kMarkers, kRedisKeys, kSearchReplies;

inline constexpr std::array kTargets = {
    &kRequests,  &kBatches,      &kMessages,    &kRecovery, &kPgOutput,   &kCopyText,         &kConsumerSubscriptions,
    &kRules,     &kTemplates,    &kAvroSchemas, &kRegistry, &kAvroValues, &kClickHouseValues, &kMarkers,
    &kRedisKeys, &kSearchReplies};

}  // namespace fuzz
