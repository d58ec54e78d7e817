#include "broker/cluster/messenger.h"

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kClusterIdVersion = 1;

}  // namespace

base::Result<> ClusterId::load() {
  WT_ASSIGN(const std::vector<std::string> names, disk_.list(base::parent_of(path_)));
  if (std::ranges::count(names, "cluster") == 0) return {};
  WT_ASSIGN(const std::string bytes, disk_.read_whole(path_));
  base::Result<Uuid> id = base::decode_stored<Uuid>(kClusterIdVersion, bytes, path_);
  if (!id && id.error().fix.empty()) id.error().fix = "empty the data folder, and the node refills it from the others";
  WT_ASSIGN(id_, std::move(id));
  return {};
}

Uuid ClusterId::get() const {
  const std::lock_guard lock(mutex_);
  return id_;
}

base::Result<> ClusterId::adopt(Uuid id) {
  const std::lock_guard lock(mutex_);
  if (id_ == id) return {};
  if (id_ != Uuid()) {
    return base::fail("the data folder belongs to cluster {}, and its metadata to cluster {}", id_.text(), id.text())
        .fix("empty the data folder, or restore all of it from one backup");
  }
  WT_TRY(disk_.replace(path_, base::encode_stored(kClusterIdVersion, id)));
  id_ = id;
  return {};
}

void Messenger::send(const std::string& address, Message message) {
  Envelope envelope{.cluster = cluster_.get(), .sender = self_, .message = std::move(message)};
  if (std::holds_alternative<TransactionMessage>(envelope.message)) envelope.protocol = 2;
  if (address == self_.address) return deliver_here_(std::move(envelope));
  if (network_ == nullptr || address.empty()) return;
  const bool has_records = std::holds_alternative<ReplicaFetchResponse>(envelope.message);
  network_->send(address, has_records ? Network::Channel::kRecords : Network::Channel::kControl, envelope.encode());
}

}  // namespace broker
