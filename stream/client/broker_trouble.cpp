#include "stream/client/broker_trouble.h"

#include <mutex>
#include <utility>

namespace stream {
namespace {

struct OwnNodeSlot {
  std::mutex mutex;
  const OwnNode::Diagnose* diagnose = nullptr;
};

OwnNodeSlot& own_node_slot() {
  static OwnNodeSlot slot;
  return slot;
}

bool has_own_node() {
  const std::scoped_lock lock(own_node_slot().mutex);
  return own_node_slot().diagnose != nullptr;
}

}  // namespace

OwnNode::OwnNode(Diagnose diagnose) : diagnose_(std::move(diagnose)) {
  const std::scoped_lock lock(own_node_slot().mutex);
  own_node_slot().diagnose = &diagnose_;
}

OwnNode::~OwnNode() {
  const std::scoped_lock lock(own_node_slot().mutex);
  if (own_node_slot().diagnose == &diagnose_) own_node_slot().diagnose = nullptr;
}

std::optional<base::Error> find_own_node_fault() {
  OwnNodeSlot& slot = own_node_slot();
  const std::scoped_lock lock(slot.mutex);
  return slot.diagnose == nullptr ? std::nullopt : (*slot.diagnose)();
}

base::Error why_brokers_are_slow() {
  if (std::optional<base::Error> fault = find_own_node_fault()) return *std::move(fault);
  if (has_own_node()) {
    return base::transient("the log is slow to answer, though this node finds no fault with its disk or its cluster")
        .fix("see whether a node's machine is short of processor time or memory, or was suspended")
        .error();
  }
  return base::transient("the brokers do not answer")
      .fix(
          "check that they are running and have disk space, that this host can reach the addresses of --brokers and "
          "those that the brokers advertise, and whether they need a password or TLS")
      .error();
}

}  // namespace stream
