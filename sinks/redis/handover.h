#pragma once

#include <unordered_set>

#include "sinks/redis/row_encoder.h"
#include "sinks/redis/state.h"

namespace sinks::redis {

/// After `key` has changed, a table has copies at two places, whose patterns may give some of the same names. This sees
/// to it that only the newer copy writes such a name. One is for one batch.
class Handover {
 public:
  /// The state must outlive it.
  explicit Handover(State& state) : state_(state) {}

  /// Call it for each copy of the batch, from the newest to the oldest, before any write is sent. It records the keys
  /// of older copies that the writes are about to change as this copy's too.
  base::Result<> prepare(const keyed::CopyWrites& writes, RowEncoder& encoder);
  /// Whether the write is not to be sent, since a newer copy has its name.
  [[nodiscard]] bool leaves_out(const keyed::Write& write) const { return left_out_.contains(&write); }

 private:
  /// What the table's copies at other places have to do with a name.
  struct Claims {
    bool older_owns = false;
    bool newer_owns = false;
    bool newer_writes = false;  ///< In this batch.
  };

  /// The highest serial number at each other place of the table's that may have the same names.
  [[nodiscard]] std::map<std::string, int64_t> related_places(const StoredCopy& copy) const;
  base::Result<std::vector<Claims>> find_claims(const std::map<std::string, int64_t>& places, int64_t serial,
                                                std::span<const std::string> names);

  State& state_;
  std::map<std::string, std::unordered_set<std::string>> written_;  ///< Names, by place.
  std::unordered_set<const keyed::Write*> left_out_;
};

}  // namespace sinks::redis
