#include "broker/server/peer_network.h"

#include <cstring>

#include "base/bytes.h"
#include "base/logging/log.h"
#include "broker/server/disconnect_log.h"

namespace broker {
namespace {

constexpr size_t kMessageSizeBytes = sizeof(uint32_t);
/// The largest batch, and the rest of its ReplicaFetchResponse.
constexpr size_t kMaxMessageBytes = (size_t{1} << 30) + (16 << 20);
/// Every message begins with this, so a client of another protocol on this port is detected at once.
constexpr char kEnvelopeVersion = 1;
constexpr size_t kMaxQueuedBytes = 32 << 20;
constexpr size_t kRestingBufferBytes = 64 << 10;
constexpr size_t kMaxKeptBufferBytes = 8 << 20;
constexpr base::Millis kPauseAfterFailure{50};
constexpr base::Seconds kLongestConnect{2};
constexpr base::Seconds kLongestHandshake{5};
constexpr size_t kMaxInbound = 4096;

}  // namespace

class TcpNetwork::Link : public std::enable_shared_from_this<Link> {
 public:
  Link(base::EventLoop& loop, const Security& security, std::string address)
      : loop_(loop), security_(security), address_(std::move(address)) {}

  void send(std::string bytes) {
    if (queued_bytes_ > kMaxQueuedBytes) return;
    queued_bytes_ += bytes.size();
    base::append_be(queue_.emplace_back(), static_cast<uint32_t>(bytes.size()));
    queue_.push_back(std::move(bytes));
    if (socket_) return write();
    if (std::exchange(dialling_, true)) return;
    timer_ = loop_.at(failed_at_ + kPauseAfterFailure, [this] { dial(); });
  }

 private:
  void dial() {
    const base::Result<base::Address> address = base::Address::parse(address_);
    if (!address) return fail(address.error());
    base::dial(loop_, *address, [weak = weak_from_this()](base::Result<base::Socket> socket) {
      if (const auto self = weak.lock()) self->begin(std::move(socket));
    });
  }

  void begin(base::Result<base::Socket> socket) {
    if (!socket) return fail(socket.error());
    const std::string host = socket->peer_host();
    base::Result<PeerSocket> peer = PeerSocket::open(*std::move(socket), security_, host);
    if (!peer) return fail(peer.error());
    dialling_ = false;
    blocked_ = true;
    socket_ = *std::move(peer);
    timer_ = loop_.at(loop_.now() + kLongestConnect,
                      [this] { fail(base::transient("{} does not answer", address_).error()); });
    (*socket_)->when_writable([this] { establish(); });
  }

  void establish() {
    const base::Result<bool> established = socket_->establish([this] { establish(); });
    if (!established) {
      if (established.error().kind != base::ErrorKind::kTransient)
        log_disconnect("to", address_, established.error().text());
      return fail(established.error());
    }
    if (!*established) return;
    // The other end sends nothing after the handshake, so a readable socket means that the connection has closed.
    (*socket_)->when_readable([this] { fail(base::transient("the connection to {} has closed", address_).error()); });
    timer_.reset();
    blocked_ = false;
    write();
  }

  void await_room() {
    blocked_ = true;
    (*socket_)->when_writable([this] {
      blocked_ = false;
      write();
    });
  }

  void write() {
    while (!blocked_ && !queue_.empty()) {
      const std::string& first = queue_.front();
      const std::optional<size_t> count = (*socket_)->write(std::string_view(first).substr(sent_), queue_.size() > 1);
      if (!count) return fail(base::transient("the connection to {} has failed", address_).error());
      if (*count == 0) return await_room();
      sent_ += *count;
      if (sent_ < first.size()) continue;
      // The queue alternates between size prefixes and messages.
      if (queue_.size() % 2 == 1) queued_bytes_ -= first.size();
      sent_ = 0;
      queue_.pop_front();
    }
  }

  void fail(const base::Error& error) {
    base::log_debug("{}", error.message);
    failed_at_ = loop_.now();
    queue_.clear();
    queued_bytes_ = sent_ = 0;
    dialling_ = blocked_ = false;
    timer_.reset();
    socket_.reset();
  }

  base::EventLoop& loop_;
  const Security& security_;
  std::string address_;
  std::optional<PeerSocket> socket_;
  std::unique_ptr<base::Scheduler::Timer> timer_;
  std::deque<std::string> queue_;
  size_t queued_bytes_ = 0;
  size_t sent_ = 0;  ///< Of the first in the queue.
  bool dialling_ = false;
  bool blocked_ = false;
  base::Instant failed_at_;
};

TcpNetwork::TcpNetwork(base::EventLoop& loop, Security security) : loop_(loop), security_(std::move(security)) {}

TcpNetwork::~TcpNetwork() = default;

void TcpNetwork::send(const std::string& address, Channel channel, std::string bytes) {
  std::shared_ptr<Link>& link = links_[{address, channel}];
  if (!link) link = std::make_shared<Link>(loop_, security_, address);
  link->send(std::move(bytes));
}

PeerServer::PeerServer(base::Scheduler& scheduler, base::Listener listener, Security security, Receive receive,
                       Closed closed)
    : scheduler_(scheduler),
      security_(std::move(security)),
      receive_(std::move(receive)),
      closed_(std::move(closed)),
      acceptor_(scheduler, std::move(listener), [this](base::Socket socket) { add_connection(std::move(socket)); }) {}

void PeerServer::add_connection(base::Socket socket) {
  if (connections_.size() >= kMaxInbound)
    return log_disconnect("from", socket.peer_host(), "too many nodes are connected");
  base::Result<PeerSocket> peer = PeerSocket::open(std::move(socket), security_);
  if (!peer) return base::log_warn("{}", peer.error().text());
  auto inbound = std::make_unique<Inbound>(*std::move(peer));
  Inbound& added = *inbound;
  connections_[&added] = std::move(inbound);
  added.deadline = scheduler_.at(scheduler_.now() + kLongestHandshake, [this, &added] { connections_.erase(&added); });
  establish(added);
}

void PeerServer::establish(Inbound& inbound) {
  const base::Result<bool> established = inbound.socket.establish([this, &inbound] { establish(inbound); });
  if (!established) {
    if (established.error().kind != base::ErrorKind::kTransient) {
      log_disconnect("from", inbound.socket->peer_host(), established.error().text());
    }
    connections_.erase(&inbound);
  } else if (*established) {
    inbound.deadline.reset();
    read(inbound);
  }
}

void PeerServer::read(Inbound& inbound) {
  std::optional<size_t> count;
  base::Result<> taken;
  do {
    // The buffer grows with the bytes that arrive, never with a size that is claimed.
    if (inbound.filled == inbound.buffer.size())
      inbound.buffer.resize(std::max(2 * inbound.filled, kRestingBufferBytes));
    count = inbound.socket->read(std::span(inbound.buffer).subspan(inbound.filled));
    inbound.filled += count.value_or(0);
    taken = take_messages(inbound);
  } while (count && taken && inbound.socket->has_decrypted());
  if (count && taken) return inbound.socket->when_readable([this, &inbound] { read(inbound); });
  if (!taken) log_disconnect("from", inbound.socket->peer_host(), taken.error().text());
  const std::optional<NodeId> sender = inbound.sender;
  connections_.erase(&inbound);
  if (sender) closed_(*sender);
}

base::Result<> PeerServer::take_messages(Inbound& inbound) {
  std::string_view rest(inbound.buffer.data(), inbound.filled);
  while (rest.size() > kMessageSizeBytes) {
    const size_t size = base::load_be<uint32_t>(rest.data());
    if (size > kMaxMessageBytes || rest[kMessageSizeBytes] != kEnvelopeVersion) {
      return base::fail("it does not speak the cluster protocol")
          .fix("point Kafka clients at the --listen address, and give TLS and --secret-file to all nodes or none");
    }
    if (rest.size() < kMessageSizeBytes + size) break;
    WT_ASSIGN(inbound.sender, receive_(rest.substr(kMessageSizeBytes, size)));
    rest.remove_prefix(kMessageSizeBytes + size);
  }
  if (rest.size() < inbound.filled) std::memmove(inbound.buffer.data(), rest.data(), rest.size());
  inbound.filled = rest.size();
  if (rest.empty() && inbound.buffer.size() > kMaxKeptBufferBytes) {
    inbound.buffer.clear();
    inbound.buffer.shrink_to_fit();
  }
  return {};
}

}  // namespace broker
