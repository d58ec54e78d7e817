#include <netinet/in.h>
#include <sys/socket.h>

#include "base/storage/stored.h"
#include "broker/cluster/envelope.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

/// A node that founds a cluster by itself, and a port at which the test plays another.
class Peers : public NodeFixture {
 protected:
  Peers() {
    options.cluster = ClusterOptions{must(base::reserve_loopback_address())};
    restart();
    EXPECT_TRUE(eventually([&] { return node->ready(); }));
    const timeval timeout{.tv_sec = 30};
    const sockaddr_in own{.sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ::setsockopt(listener.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    EXPECT_EQ(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own), 0);
    EXPECT_EQ(::listen(listener.get(), 1), 0);
  }

  Message answer_to(Envelope envelope) {
    envelope.sender = {NodeId(2), address.text()};
    std::string frame;
    base::StoredWriter{frame}(envelope.encode());
    WireClient(options.cluster->listen).send_bytes(frame);
    const base::Descriptor back(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const auto read = [&](size_t size) {
      std::string bytes(size, '\0');
      if (::recv(back.get(), bytes.data(), size, MSG_WAITALL) != std::ssize(bytes))
        throw std::runtime_error("no answer");
      return bytes;
    };
    return must(Envelope::decode(read(base::load_be<uint32_t>(read(sizeof(uint32_t)).data())))).message;
  }

  base::Address address = must(base::reserve_loopback_address());
  base::Descriptor listener{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

TEST_F(Peers, OfAnotherProtocolVersionAreToldSo) {
  EXPECT_THAT(
      std::get<Rejection>(answer_to({.protocol = kNewestProtocol + 1, .message = ReplicaFetchRequest{}})).reason,
      HasSubstr("node 2 speaks version 3 of the cluster protocol, and node 1 version 2"));
}

TEST_F(Peers, OfTheNextReleaseAreAnsweredInTheVersionThatBothSpeak) {
  EXPECT_TRUE(std::get<StartupProbe>(answer_to({.message = StartupProbe{}, .newest = kNewestProtocol + 1})).is_answer);
}

TEST_F(Peers, OfAnotherClusterAreToldSo) {
  EXPECT_THAT(std::get<Rejection>(answer_to({.cluster = {1, 1}, .message = controller::Hello{}})).reason,
              HasSubstr("another cluster"));
  EXPECT_EQ(node->describe_cluster()["nodes"].items().size(), 1);
}

TEST_F(Peers, AreProbedAfterAKafkaClientHasBeenDisconnected) {
  WireClient lost(options.cluster->listen);
  lost.send(ApiVersionsRequest{});
  EXPECT_FALSE(lost.receive_frame());
  EXPECT_TRUE(std::get<StartupProbe>(answer_to({.message = StartupProbe{}})).is_answer);
}

}  // namespace
}  // namespace broker
