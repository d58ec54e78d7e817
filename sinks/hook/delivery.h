#pragma once

#include "base/net/http_client.h"
#include "schemas/event.h"
#include "sinks/hook/failed_attempt.h"
#include "sinks/hook/lookup/request.h"
#include "stream/client/client.h"

namespace sinks::hook {

/// An event as a hook sees it before its rules and templates. A dead letter keeps this.
struct Event {
  stream::TopicPartition partition;
  int64_t offset = 0;
  std::string key;
  std::string value;
  schemas::Op op = schemas::Op::kInsert;
  int32_t schema_version = 0;  ///< Zero for a record of a plain topic.
  int64_t earlier_attempts = 0;
  std::string supplement;   ///< What the value leaves out or rounds, in a format that is not exact.
  std::string transaction;  ///< With `per: transaction`: the part of the event's transaction that is sent, as JSON.
  std::vector<std::string> reached;  ///< The recipients that had its message before it became a dead letter.
};

/// The parts of a request that come from one event.
struct Content {
  std::string body;
  std::string url;                                           ///< Empty unless the URL is a template.
  std::vector<std::pair<std::string, std::string>> headers;  ///< Those that are templates.
  std::string method;  ///< Empty unless it is a template. The events of one request all have the same.
};

/// Orders a change that has several records: a truncate, with one in each partition, or a key change, with one under
/// each key. One record is the leader. It may be sent once nothing before any of the records is unfinished. Whatever
/// follows any of them waits until the leader is finished.
struct Barrier {
  schemas::Position position;
  bool leads = false;
  bool whole_partition = false;  ///< Otherwise it is in order only with its own key.
  /// By partition: the followers of a leader, or the leader of a follower.
  std::vector<std::pair<int32_t, schemas::Position>> partners;
};

/// One record on its way to an endpoint.
struct Delivery {
  stream::TopicPartition partition;  ///< Where it was read, as is the offset.
  int64_t offset = 0;
  std::string key;  ///< Deliveries with the same partition and key go one after another.
  std::string id;
  Content content;
  std::optional<base::Error> render_error;  ///< Why the event could not be rendered.
  Event event;                              ///< Without its value, unless the sink has dead letters.
  std::optional<Barrier> barrier;
  bool silent = false;  ///< It sends nothing, and only acts as a barrier.
  bool resolves = false;
  bool deferred = false;  ///< A cooldown has held it back, so its record counts as finished already.
  base::Instant read_at;
  std::string row_id;  ///< For a cooldown: tells a table's row whatever the table and its key's columns are called.
  bool shares_key = false;           ///< Other rows can have its key, since its table has a `key` of other columns.
  std::optional<int64_t> commit_ms;  ///< Of a change, unless it was copied or is a dead letter.
  /// While this is set, the delivery waits for its lookups and has no content yet.
  std::shared_ptr<LookupRequest> lookup;
  bool is_early = false;    ///< As in schemas::Stamp.
  size_t lookup_bytes = 0;  ///< How much it has grown since it waited for its lookups.

  /// What it takes in memory, roughly.
  [[nodiscard]] size_t bytes() const {
    constexpr size_t kBookkeepingBytes = 1000;
    size_t total = kBookkeepingBytes + 3 * key.size() + content.body.size() + content.url.size() + event.value.size() +
                   event.supplement.size() + event.transaction.size();
    for (const auto& [name, value] : content.headers) total += name.size() + value.size();
    return total;
  }
};

/// A delivery that was given up on.
struct AbandonedDelivery {
  Delivery delivery;
  int64_t attempts = 0;
  FailedAttempt last;
};

}  // namespace sinks::hook
