#pragma once

#include <deque>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/files/descriptor.h"
#include "base/net/address.h"
#include "broker/protocol/codec.h"

namespace broker {

/// A blocking connection that speaks the protocol one message at a time, by default in the newest version served.
class WireClient {
 public:
  explicit WireClient(const base::Address& loopback);

  /// With its size.
  template <typename Request>
  static std::string encode(const Request& request, int16_t version = Request::kApi.max_version, int32_t id = 0) {
    Encoder encoder(version, version >= Request::kApi.first_flexible_version);
    encoder(Request::kApi.key, version, id);
    encoder.classic_string("test");
    encoder.end_tagged_fields();
    encoder(request);
    return std::move(encoder).finish().at(0).bytes;
  }

  template <typename Request>
  void send(const Request& request, int16_t version = Request::kApi.max_version) {
    send_bytes(encode(request, version, sent_++));
  }

  /// The response to the oldest request that send() sent. Its records last as long as this client.
  template <typename Request>
  typename Request::Response receive(int16_t version = Request::kApi.max_version) {
    constexpr int16_t kApiVersionsKey = 18;
    Decoder decoder(frames_.emplace_back(receive_frame().value()), version,
                    version >= Request::kApi.first_flexible_version);
    int32_t id = -1;
    decoder(id);
    if (Request::kApi.key != kApiVersionsKey) decoder.skip_tagged_fields();
    typename Request::Response response;
    decoder(response);
    if (!decoder.ok() || !decoder.rest().empty() || id != received_++) throw std::runtime_error("a bad response");
    return response;
  }

  template <typename Request>
  typename Request::Response call(const Request& request, int16_t version = Request::kApi.max_version) {
    send(request, version);
    return receive<Request>(version);
  }

  void send_bytes(std::string_view bytes);
  /// Without its size. Nothing if the broker has closed the connection.
  std::optional<std::string> receive_frame();
  [[nodiscard]] bool has_input() const;
  /// Tells the broker that nothing more will come.
  void hang_up();

 private:
  std::optional<std::string> read(size_t size);

  base::Descriptor socket_;
  int32_t sent_ = 0;
  int32_t received_ = 0;
  std::deque<std::string> frames_;
};

}  // namespace broker
