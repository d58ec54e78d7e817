#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "broker/protocol/record_messages.h"

namespace broker {

/// What a broker remembers of one client's fetches (KIP-227): the partitions that it reads, and what it has been told
/// of each. So requests and responses carry only what has changed.
///
/// The broker's work follows the changes too. A fetch looks only at the *pending* partitions. One that the client has
/// read to its end leaves them, until its waker is called or the client asks for something else. No I/O.
class FetchSession {
 public:
  using Topics = std::vector<PerTopic<FetchResponse::Partition>>;
  using Waker = std::function<void()>;

  static constexpr int32_t kOpeningEpoch = 0;
  static constexpr int32_t kClosingEpoch = -1;

  /// One partition of the session.
  class Entry {
   public:
    [[nodiscard]] const std::string& topic() const { return *topic_; }
    [[nodiscard]] const FetchRequest::Partition& asked() const { return asked_; }

   private:
    friend FetchSession;

    /// A partition's high watermark, last stable offset and log start offset.
    using Offsets = std::array<Offset, 3>;
    static constexpr Offsets kNothingTold = {kNoOffset, kNoOffset, kNoOffset};

    const std::string* topic_ = nullptr;
    FetchRequest::Partition asked_;
    Offsets told_ = kNothingTold;
    std::optional<std::list<Entry*>::iterator> pending_at_;
    std::shared_ptr<Waker> waker_;
    std::weak_ptr<const void> watched_;
  };

  /// Fills in a partition's answer. Returns whether that answer will hold until the entry's waker is called.
  using Read = std::function<bool(Entry& entry, FetchResponse::Partition& answer)>;

  FetchSession(int32_t id, std::string user, const FetchRequest& request);
  FetchSession(const FetchSession&) = delete;
  FetchSession& operator=(const FetchSession&) = delete;

  /// Takes in the next request: its partitions are added or changed, and its forgotten ones removed.
  void advance(const FetchRequest& request);
  /// Reads the pending partitions, and gives the answers that would tell the client something new.
  Topics collect(const Read& read);
  /// Records what was sent. Partitions that had records go behind the others, so that all get their turn.
  void sent(const Topics& topics);

  /// A new waker for the entry, which `source` is to call when the partition changes. Null if it has one already. It
  /// expires with the entry.
  std::shared_ptr<Waker> waker_for(Entry& entry, const std::shared_ptr<const void>& source);
  /// Makes every partition pending.
  void wake_all();
  /// Is called after any waker, for as long as it lives.
  void watch(std::weak_ptr<Waker> on_wake) { on_wake_ = std::move(on_wake); }

  void for_each_pending(const std::function<void(const Entry&)>& visit) const;

  /// An estimate of the memory that a session takes.
  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// At most what a session for this request would take.
  static size_t bytes_for(const FetchRequest& request);

  [[nodiscard]] int32_t id() const { return id_; }
  [[nodiscard]] const std::string& user() const { return user_; }
  /// The epoch that the next request must have.
  [[nodiscard]] int32_t next_epoch() const { return next_epoch_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  static Entry::Offsets offsets_of(const FetchResponse::Partition& answer);
  void put(const std::string& topic, const FetchRequest::Partition& asked);
  void forget(const std::string& topic, int32_t index);
  Entry* find(const std::string& topic, int32_t index);
  void make_pending(Entry& entry);
  void settle(Entry& entry);
  void notify() const;

  const int32_t id_;
  const std::string user_;
  int32_t next_epoch_ = kOpeningEpoch;
  Isolation isolation_level_{};
  std::map<std::string, std::map<int32_t, Entry>> topics_;
  std::list<Entry*> pending_;  ///< In the order in which they are read.
  std::weak_ptr<Waker> on_wake_;
  size_t size_ = 0;
  size_t bytes_;
};

}  // namespace broker
