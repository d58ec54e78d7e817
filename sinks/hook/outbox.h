#pragma once

#include <list>
#include <random>
#include <set>
#include <span>
#include <unordered_map>

#include "sinks/hook/delivery.h"
#include "sinks/hook/gate.h"

namespace sinks::hook {

/// A delivery that was given up on.
struct Casualty {
  Delivery delivery;
  int64_t attempts = 0;
  Setback last;
};

/// Holds deliveries until they are accepted, and decides which to send when: many keys at once, each key in order, and
/// a failed one again after a backoff. It does no I/O. The caller bounds how much is added.
class Outbox {
 public:
  /// Names a request that is running.
  using Ticket = uint64_t;
  struct Attempt {
    Ticket ticket = 0;
    const Delivery* delivery = nullptr;  ///< Valid until the attempt's end is reported.
  };

  /// A delivery that has been failing for `give_up_after` comes out of take_overdue().
  Outbox(Gate gate, std::optional<base::Millis> give_up_after, uint64_t seed);

  void add(Delivery delivery);

  /// A request to start now, if there is one. Its end must be reported through one of the next three.
  std::optional<Attempt> next(base::Instant now);
  Delivery succeeded(Ticket ticket);
  void failed(Ticket ticket, Setback setback, base::Instant now);
  /// Only for a partition that was withdrawn.
  void cancelled(Ticket ticket);

  /// Removes one delivery whose time is up, which frees its key.
  std::optional<Casualty> take_overdue(base::Instant now);

  /// Forgets these partitions' deliveries, each running one as soon as it ends.
  void withdraw(std::span<const base::kafka::TopicPartition> partitions);
  /// The running requests of withdrawn partitions.
  [[nodiscard]] const std::set<Ticket>& stragglers() const { return stragglers_; }

  /// When next() or take_overdue() will have something, unless a request ends or a delivery is added first.
  [[nodiscard]] std::optional<base::Instant> wake_at() const;

  /// The latest error among the deliveries that are still failing, or null.
  [[nodiscard]] const base::Error* error() const;

 private:
  /// The deliveries of one key. The other members are about the first.
  struct Lane {
    std::list<std::pair<uint64_t, Delivery>> queue;  ///< With the turn in which each was added.
    bool running = false;
    int64_t failures = 0;
    Setback last;
    uint64_t failure_turn = 0;
    base::Instant retry_at;
    base::Instant give_up_at;
  };
  using Timetable = std::set<std::pair<base::Instant, Ticket>>;

  [[nodiscard]] bool retry_goes_next(base::Instant now) const;
  void unschedule(Ticket ticket, const Lane& lane);
  void end_attempt(Lane& lane);
  Delivery pop(Ticket ticket);
  void remove(Ticket ticket);

  Gate gate_;
  std::optional<base::Millis> give_up_after_;
  std::minstd_rand random_;
  uint64_t turn_ = 0;
  std::unordered_map<Ticket, Lane> lanes_;
  std::unordered_map<std::string, Ticket> lane_of_key_;
  /// A lane that is not running is in untried_, by turn, or else in retries_ and perhaps deadlines_.
  std::map<uint64_t, Ticket> untried_;
  Timetable retries_;
  Timetable deadlines_;
  std::map<uint64_t, Ticket> failing_;  ///< By the turn of the latest failure.
  std::set<Ticket> stragglers_;
  int running_retries_ = 0;
  bool retried_last_ = false;
};

}  // namespace sinks::hook
