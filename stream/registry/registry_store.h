#pragma once

#include <mutex>
#include <shared_mutex>

#include "schemas/registry/reads.h"
#include "stream/client/client.h"

namespace stream {

/// One partition, which is kept for ever.
inline constexpr const char* kRegistryTopic = "_waltide.registry";

/// The built-in schema registry: its topic, and a copy of its state in memory. Any number of processes may have one.
///
/// A call first reads to the topic's end, so it sees every write that has been answered anywhere. Between calls it
/// holds no reader or thread. Thread-safe.
class RegistryStore {
 public:
  using Answer = schemas::registry::Refusable<base::Json>;

  /// A broker that is behind may not know a new topic. Only trying to create it proves that the registry is empty.
  enum class Creation { kOnAnyCall, kOnWrite };

  RegistryStore(Client client, Creation creation) : client_(std::move(client)), creation_(creation) {}

  /// A schema that is in memory is given by its id even while the brokers are away.
  base::Result<Answer> read(const schemas::registry::Call& call, const schemas::registry::IsVisible& is_visible);
  /// `before_change` is called before each change that it appends. After an error, the change may still take effect.
  base::Result<Answer> write(const schemas::registry::Call& call, const std::function<void()>& before_change = {});
  /// Also a schema that has been deleted permanently, since topics may still have its records.
  base::Result<std::optional<std::string>> schema_text(int32_t id);
  /// Whether the subject has versions, or had some that were deleted.
  base::Result<bool> has_had_subject(const std::string& name);

 private:
  base::Result<> catch_up(bool creates_topic);
  /// For an id that is in memory: catches up only now and then, and only if that is quick.
  base::Result<> catch_up_for(int32_t id);
  /// These three need `topic_mutex_`.
  base::Result<> read_topic(const Client& client, bool creates_topic);
  base::Result<> replay(const Message& message);
  void forget_all();
  /// False if the change was void.
  base::Result<bool> propose(const schemas::registry::Change& change);

  const Client client_;
  const Creation creation_;

  std::timed_mutex write_mutex_;  ///< Two writes at once to one subject would only make one void.

  std::timed_mutex topic_mutex_;
  bool has_topic_ = false;
  int64_t end_ = 0;
  int64_t newest_ms_ = 0;      ///< The highest timestamp below `end_`.
  base::Instant complete_at_;  ///< It has all that was written before then.
  base::Instant tried_at_;

  std::shared_mutex state_mutex_;  ///< Never held during I/O.
  schemas::registry::State state_;
  std::string proposed_key_;
  bool is_proposal_applied_ = false;
};

}  // namespace stream
