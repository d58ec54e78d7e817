#pragma once

#include <functional>
#include <future>
#include <list>
#include <thread>

#include "base/files/descriptor.h"
#include "base/net/address.h"

namespace rig {

/// Stands in front of a node's cluster port on loopback, and drops the messages of the senders that are cut off.
class LinkProxy {
 public:
  /// `passes` is called on many threads.
  LinkProxy(const base::Address& listen, const base::Address& node, std::function<bool(int sender)> passes);

 private:
  void accept(const std::stop_token& stop);
  void relay(const std::stop_token& stop, const base::Descriptor& from) const;

  base::Descriptor listener_;
  base::Address node_;
  std::function<bool(int)> passes_;
  std::list<std::future<void>> relays_;
  std::jthread acceptor_;
};

}  // namespace rig
