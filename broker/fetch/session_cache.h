#pragma once

#include <random>
#include <unordered_map>

#include "base/clock.h"
#include "broker/fetch/fetch_session.h"

namespace broker {

/// A broker's fetch sessions, within a limit on their memory. A session is known only to the user that opened it.
/// Losing one costs its client a full fetch, and no more. No I/O.
class FetchSessionCache {
 public:
  static constexpr size_t kMaxBytes = 128 << 20;
  /// A session that has had no request for this long gives way to a new one, if room is needed.
  static constexpr base::Seconds kEvictableAfter{10};
  /// And after this long it goes in any case. It is longer than a fetch may wait.
  static constexpr base::Seconds kExpiresAfter{120};

  explicit FetchSessionCache(uint64_t seed, size_t max_bytes = kMaxBytes) : random_(seed), max_bytes_(max_bytes) {}

  /// Starts a session with a full fetch. Null if there is no room, and the client must do without.
  std::shared_ptr<FetchSession> open(const std::string& user, const FetchRequest& request, base::Instant now);
  /// Gives an incremental fetch to its session. Null if that leaves it without partitions, which closes it.
  Answer<std::shared_ptr<FetchSession>> resume(const std::string& user, const FetchRequest& request, base::Instant now);
  /// Does nothing unless the user has such a session.
  void close(const std::string& user, int32_t id);

  void expire(base::Instant now);
  /// Has every session look at all its partitions again, as after a change of rights.
  void wake_all();

  [[nodiscard]] size_t size() const { return sessions_.size(); }
  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// How often a session was refused or closed for lack of room.
  [[nodiscard]] uint64_t evictions() const { return evictions_; }

 private:
  struct Held {
    std::shared_ptr<FetchSession> session;
    size_t bytes = 0;
    base::Instant used_at;
  };
  struct Owner {
    std::list<Held> sessions;  ///< The least recently used first.
    size_t bytes = 0;
  };

  void insert(std::shared_ptr<FetchSession> session, base::Instant now);
  /// Takes a session out. Null if the user has no such session.
  std::shared_ptr<FetchSession> extract(const std::string& user, int32_t id);
  /// Evicts idle sessions, and then those of the user that holds the most, if that is more than `user` would. Sessions
  /// in use are otherwise left alone, or more clients than fit would evict each other in turn.
  bool make_room(const std::string& user, size_t bytes, base::Instant now);

  std::mt19937_64 random_;
  size_t max_bytes_;
  std::map<std::string, Owner> owners_;
  std::unordered_map<int32_t, std::list<Held>::iterator> sessions_;
  size_t bytes_ = 0;
  uint64_t evictions_ = 0;
};

}  // namespace broker
