#pragma once

#include "sinks/redis/handover.h"

namespace sinks::redis {

/// Sends writes as pipelined calls of a script, each with some hundreds of rows of one copy.
class Writer {
 public:
  /// The state must outlive it.
  Writer(State& state, bool replaces_existing) : state_(state), replaces_existing_(replaces_existing) {}

  /// As Target::write(). A stream that has no entry of its copy yet gets the one that begins it, even without writes.
  base::Result<std::vector<keyed::Rejection>> write(std::span<const keyed::CopyWrites> batch);

  /// It lasts until the copy is given in another shape, or is forgotten.
  RowEncoder& encoder_of(const keyed::Copy& copy);
  void forget(const std::string& copy_id) { encoders_.erase(copy_id); }

 private:
  struct Call {
    RowEncoder* encoder = nullptr;
    std::vector<const keyed::Write*> writes;
  };

  base::Result<> send_writes(const keyed::CopyWrites& writes, StoredCopy& stored, const Handover& handover);
  void add_key(RowEncoder& encoder, const keyed::Write& write, bool is_replay);
  void add_entry(RowEncoder& encoder, const keyed::Write& write, bool is_replay);
  base::Result<> send_call(RowEncoder& encoder, const StoredCopy& stored);

  State& state_;
  const bool replaces_existing_;
  std::map<std::string, RowEncoder> encoders_;

  std::vector<Call> sent_;
  std::vector<keyed::Rejection> rejections_;

  // The call that is being made.
  std::vector<const keyed::Write*> writes_;
  std::string ops_;
  Arguments names_;
  Arguments rows_;
  Arguments keys_;
  Arguments arguments_;
  std::string position_;
};

}  // namespace sinks::redis
