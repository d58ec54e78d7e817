#include "tests/sim/transaction_history.h"

#include <fmt/format.h>

#include <algorithm>

namespace sim {

int64_t TransactionHistory::begin(int64_t writer, std::set<std::string> places) {
  transactions_.push_back({writer, std::move(places)});
  return std::ssize(transactions_) - 1;
}

void TransactionHistory::commit_acknowledged(int64_t serial) { transactions_.at(serial).acknowledged = true; }

void TransactionHistory::commit_refused(int64_t serial) {
  Transaction& transaction = transactions_.at(serial);
  transaction.may_commit = false;
  if (transaction.seen) seen("a reader", serial);
}

void TransactionHistory::seen(std::string_view reader, int64_t serial) {
  Transaction& transaction = transactions_.at(serial);
  transaction.seen = true;
  if (transaction.may_commit) return;
  throw Violation(fmt::format("an aborted read: {} has transaction {}, which was not committed", reader, serial));
}

void TransactionHistory::seen_latest(std::string_view reader, int64_t serial, int64_t at_least) {
  if (serial < at_least) {
    throw Violation(
        fmt::format("a commit is lost: {} has transaction {}, after {} was committed", reader, serial, at_least));
  }
  if (serial >= 0) seen(reader, serial);
}

int64_t TransactionHistory::last_acknowledged(int64_t writer, const std::string& place) const {
  const auto found = std::find_if(transactions_.rbegin(), transactions_.rend(), [&](const Transaction& transaction) {
    return transaction.writer == writer && transaction.acknowledged && transaction.places.contains(place);
  });
  return transactions_.rend() - found - 1;
}

void TransactionHistory::check_place(std::string_view reader, const std::string& place,
                                     const std::vector<int64_t>& serials, bool compacted) const {
  const std::set<int64_t> held(serials.begin(), serials.end());
  if (held.size() < serials.size())
    throw Violation(fmt::format("a record is repeated: {} has one twice in {}", reader, place));
  std::set<int64_t> settled_writers;
  for (int64_t serial = std::ssize(transactions_) - 1; serial >= 0; --serial) {
    const Transaction& transaction = transactions_[serial];
    if (!transaction.places.contains(place) || !(transaction.acknowledged || transaction.seen)) continue;
    if (compacted && !settled_writers.insert(transaction.writer).second) continue;
    if (held.contains(serial)) continue;
    throw Violation(fmt::format("{}: {} lacks transaction {} in {}",
                                transaction.seen ? "a transaction is torn" : "a commit is lost", reader, serial,
                                place));
  }
}

size_t TransactionHistory::commits() const { return std::ranges::count_if(transactions_, &Transaction::acknowledged); }

}  // namespace sim
