#pragma once

#include <functional>
#include <memory>
#include <string>

#include "broker/protocol/codec.h"
#include "broker/protocol/errors.h"
#include "controller/metadata/access.h"

namespace broker {

class Login;
using controller::Operation;

/// The way back to a client for one request, which takes exactly one of these calls. They never run other requests.
class ReplySlot {
 public:
  virtual ~ReplySlot() = default;
  /// An empty frame stands for no response.
  virtual void send(Frame frame) = 0;
  virtual void disconnect(std::string_view reason) = 0;

  /// These three apply the caller's quotas, and may come before that one call.
  /// The most bytes of records that a response should have.
  [[nodiscard]] virtual int64_t fetch_allowance() const { return INT64_MAX; }
  virtual void charge_fetched(int64_t /*bytes*/) {}
  /// How long the client's next request will have to wait.
  [[nodiscard]] virtual int32_t throttle_time_ms() const { return 0; }

  /// Set by a request that waits although it could be answered now. The connection calls it when an ApiVersions
  /// request arrives behind that one, which is how Waltide's own client ends a fetch that lacks a partition.
  std::function<void()> end_wait;
};

/// A request in progress. Copies share its one reply, and may outlive the connection.
struct Call {
  int16_t version = 0;
  bool flexible = false;
  bool flexible_header = false;  ///< Of the response.
  int32_t correlation_id = 0;
  std::string client_id;
  controller::Caller caller;
  const controller::Access* access = nullptr;  ///< Null while authentication is off, and everyone may do anything.
  std::shared_ptr<ReplySlot> slot;
  std::shared_ptr<Login> login;  ///< Null on the controller.

  /// Whether the caller may do that.
  [[nodiscard]] Answer<> check_topic(Operation operation, std::string_view topic) const;
  [[nodiscard]] Answer<> check_group(Operation operation, std::string_view group) const;
  [[nodiscard]] Answer<> check_transactional_id(Operation operation, std::string_view id) const;
  [[nodiscard]] Answer<> check_cluster(Operation operation) const;
  /// Those of `operations` that it may do, as the bits that Kafka numbers them by.
  [[nodiscard]] int32_t allowed_of(int32_t operations, controller::Resource resource, std::string_view name) const;

  void reply(const auto& response) const {
    Encoder encoder(version, flexible);
    encoder(correlation_id);
    if (flexible_header) encoder.end_tagged_fields();
    encoder(response);
    slot->send(std::move(encoder).finish());
  }
};

/// A response whose parts finish at different times. Its handler counts as one part.
template <typename Response>
class PendingResponse {
 public:
  explicit PendingResponse(Call call) : call_(std::move(call)) {}

  [[nodiscard]] const Call& call() const { return call_; }
  void expect_part() { ++unfinished_; }
  void finish_part() {
    if (--unfinished_ > 0) return;
    if constexpr (requires { response.throttle_time_ms; }) response.throttle_time_ms = call_.slot->throttle_time_ms();
    call_.reply(response);
  }

  Response response;

 private:
  Call call_;
  size_t unfinished_ = 1;
};

/// Gives `outcome` to each partition of a response that has no error of its own.
template <typename Response>
Response with_outcome(Response response, ErrorCode outcome) {
  for (auto& topic : response.topics) {
    for (auto& answer : topic.partitions) {
      if (answer.error == ErrorCode::kNone) answer.error = outcome;
    }
  }
  return response;
}

/// Lays out a response with the topics and partition indexes of `asked`, and then visits each pair. The references
/// stay valid for as long as `answered` does.
template <typename Question, typename Reply>
void for_each_partition(const std::vector<PerTopic<Question>>& asked, std::vector<PerTopic<Reply>>& answered,
                        const auto& visit) {
  answered.assign(asked.size(), {});
  for (size_t t = 0; t < asked.size(); ++t) {
    answered[t].name = asked[t].name;
    answered[t].partitions.resize(asked[t].partitions.size());
    for (size_t p = 0; p < asked[t].partitions.size(); ++p) {
      if constexpr (std::integral<Question>) {
        answered[t].partitions[p].index = asked[t].partitions[p];
      } else {
        answered[t].partitions[p].index = asked[t].partitions[p].index;
      }
      visit(asked[t].name, asked[t].partitions[p], answered[t].partitions[p]);
    }
  }
}

}  // namespace broker
