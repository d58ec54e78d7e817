#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "base/files/disk.h"
#include "broker/cluster/envelope.h"

namespace broker {

/// Sends bytes to other nodes, from one thread. A message may be lost without notice.
class Network {
 public:
  /// Each channel has a connection of its own, so that heartbeats never wait behind records.
  enum class Channel { kControl, kRecords };

  virtual ~Network() = default;
  virtual void send(const std::string& address, Channel channel, std::string bytes) = 0;
};

/// The cluster that a data folder belongs to. It is learnt once, and kept in a file. Any thread may call it.
class ClusterId {
 public:
  ClusterId(base::Disk& disk, const std::string& data_folder) : disk_(disk), path_(data_folder + "/cluster") {}

  base::Result<> load();
  /// Zero until it is known.
  [[nodiscard]] Uuid get() const;
  /// Returns once the id is durable. Fails if the folder has another.
  base::Result<> adopt(Uuid id);

 private:
  base::Disk& disk_;
  std::string path_;
  mutable std::mutex mutex_;
  Uuid id_;
};

/// Wraps one thread's messages in envelopes and sends them. Messages to this node skip the network, and are never lost.
class Messenger {
 public:
  using Deliver = std::function<void(Envelope)>;

  /// A standalone node has no network, and an empty address.
  Messenger(controller::Peer self, const ClusterId& cluster, Network* network, Deliver deliver_here)
      : self_(std::move(self)), cluster_(cluster), network_(network), deliver_here_(std::move(deliver_here)) {}

  void send(const std::string& address, Message message);

  [[nodiscard]] const controller::Peer& self() const { return self_; }
  [[nodiscard]] bool clustered() const { return network_ != nullptr; }

 private:
  controller::Peer self_;
  const ClusterId& cluster_;
  Network* network_;
  Deliver deliver_here_;
};

}  // namespace broker
