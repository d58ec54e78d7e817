#include "stream/client/errors.h"

#include <cstdlib>

#include "base/text/text.h"
#include "stream/client/broker_trouble.h"

namespace stream {

base::Millis broker_timeout() {
  constexpr int64_t kDefaultMs = 5000;
  const char* text = std::getenv("WALTIDE_BROKER_TIMEOUT_MS");
  return base::Millis(base::parse_number<int64_t>(text == nullptr ? "" : text).value_or(kDefaultMs));
}

base::Failure no_answer(std::string_view action) { return base::within(why_brokers_are_slow(), "cannot {}", action); }

base::Failure offset_out_of_range(const TopicPartition& partition) {
  return base::fail("partition {} of topic {} no longer holds the next record to read, so going on would skip events",
                    partition.partition, partition.topic);
}

std::optional<base::Error> group_change_error(broker::ErrorCode code, std::string_view action) {
  using enum broker::ErrorCode;
  switch (code) {
    case kNonEmptyGroup:
    case kUnknownMemberId:
    case kRebalanceInProgress:
      return base::fail("cannot {}: it has members", action).fix("stop its consumers first").error();
    case kGroupIdNotFound:
      return base::fail("cannot {}: there is no such group", action).error();
    case kInvalidGroupId:
      return base::fail("cannot {}: that is no name for a group", action).error();
    default:
      return std::nullopt;
  }
}

bool is_permanent(broker::ErrorCode code) {
  using enum broker::ErrorCode;
  return code == kMessageTooLarge || code == kTopicAuthorizationFailed || code == kGroupAuthorizationFailed ||
         code == kClusterAuthorizationFailed || code == kFencedInstanceId;
}

}  // namespace stream
