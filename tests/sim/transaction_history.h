#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/history.h"

namespace sim {

/// What the transactional producers did and were told, and what `read_committed` readers saw. Each transaction writes
/// its serial number once to each of some places. Each call throws a Violation if what it is told does not fit the
/// rest.
class TransactionHistory {
 public:
  /// Gives its serial number. Those of one writer commit in this order, if at all.
  int64_t begin(int64_t writer, std::set<std::string> places);
  void commit_sent(int64_t serial) { transactions_.at(serial).may_commit = true; }
  void commit_acknowledged(int64_t serial);
  /// The only commit that was ever sent got a final error.
  void commit_refused(int64_t serial);

  /// A reader was given a record of the transaction.
  void seen(std::string_view reader, int64_t serial);
  /// A reader was given this as the latest that the writer has committed to a place. -1 stands for none. `at_least` is
  /// last_acknowledged() from before it asked.
  void seen_latest(std::string_view reader, int64_t serial, int64_t at_least);
  [[nodiscard]] int64_t last_acknowledged(int64_t writer, const std::string& place) const;

  /// Checks all that a place holds once every transaction has ended. A compacted one needs only each writer's last.
  void check_place(std::string_view reader, const std::string& place, const std::vector<int64_t>& serials,
                   bool compacted) const;

  [[nodiscard]] size_t count() const { return transactions_.size(); }
  [[nodiscard]] size_t commits() const;

 private:
  struct Transaction {
    int64_t writer = 0;
    std::set<std::string> places;
    bool may_commit = false;
    bool acknowledged = false;
    bool seen = false;
  };

  std::vector<Transaction> transactions_;
};

}  // namespace sim
