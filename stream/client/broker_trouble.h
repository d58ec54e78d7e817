#pragma once

#include <functional>
#include <optional>

#include "base/result.h"

/// Why a request to the brokers went unanswered. A process that is itself a node can look, where others can only guess.
namespace stream {

/// While it lives, this process is a node, and `diagnose` says what is wrong with it or its cluster, if anything is. It
/// is called on any thread, one at a time, and must return soon.
class OwnNode {
 public:
  using Diagnose = std::function<std::optional<base::Error>()>;

  explicit OwnNode(Diagnose diagnose);
  ~OwnNode();
  OwnNode(const OwnNode&) = delete;
  OwnNode& operator=(const OwnNode&) = delete;

 private:
  const Diagnose diagnose_;
};

/// Nothing unless this process is a node, and it finds a fault.
std::optional<base::Error> find_own_node_fault();

/// That fault, or else what can be said without one. A message stays the same for as long as its cause does.
base::Error why_brokers_are_slow();

}  // namespace stream
