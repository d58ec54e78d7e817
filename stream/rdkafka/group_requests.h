#pragma once

#include <mutex>

#include "stream/rdkafka/handle.h"

namespace stream::rdkafka {

/// Asks about consumer groups and changes them, as Backend describes. Any thread may call it, and calls take turns.
///
/// It has a handle of its own, to keep clear of two crashes in librdkafka. That follows a null pointer if a broker
/// answers NOT_COORDINATOR to a handle that has no group, so this one names a group, which it never joins. And it trips
/// an assertion if a coordinator turns up after a request for it has timed out, so the handle goes after any failure.
class GroupRequests {
 public:
  /// `endpoint` must outlive it.
  explicit GroupRequests(const Endpoint& endpoint) : endpoint_(endpoint) {}

  base::Result<std::vector<GroupSummary>> list(base::Millis timeout);
  base::Result<GroupDescription> describe(const std::string& group, base::Millis timeout);
  base::Result<Commits> committed(const std::string& group, base::Millis timeout);
  base::Result<> set_offsets(const std::string& group, const Offsets& offsets, base::Millis timeout);
  base::Result<> remove(const std::string& group, base::Millis timeout);

 private:
  template <typename T, typename... Arguments>
  base::Result<T> call(base::Millis timeout, base::Result<T> (*request)(rd_kafka_t*, base::Millis, const Arguments&...),
                       const Arguments&... arguments);

  const Endpoint& endpoint_;
  std::mutex mutex_;
  Owned<rd_kafka_t> handle_;
};

}  // namespace stream::rdkafka
