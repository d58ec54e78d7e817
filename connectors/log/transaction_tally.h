#pragma once

#include <map>
#include <utility>

#include "schemas/format.h"

namespace connectors {

/// Counts the events of the transaction that is being written, for its boundaries. No I/O.
class TransactionTally {
 public:
  schemas::EventOrder count(const std::string& topic, const schemas::TableName& table) {
    if (last_ >= counts_.size() || counts_[last_].topic != topic || counts_[last_].table != table) {
      last_ = places_.try_emplace({topic, table}, counts_.size()).first->second;
      if (last_ == counts_.size()) counts_.push_back({topic, table});
    }
    return {++total_, ++counts_[last_].events};
  }

  /// In the order of their first events. It then starts on the next transaction.
  std::vector<schemas::EventCount> take() { return std::exchange(*this, {}).counts_; }

 private:
  std::vector<schemas::EventCount> counts_;
  std::map<std::pair<std::string, schemas::TableName>, size_t> places_;
  size_t last_ = 0;
  uint64_t total_ = 0;
};

}  // namespace connectors
