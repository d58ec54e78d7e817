#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"
#include "broker/protocol/codec.h"
#include "broker/protocol/errors.h"

/// The native backend reaches Waltide's own brokers with their own codec, on one event loop. This file has its frames
/// and its errors. A failure is a broker::ApiError until it leaves the backend, so that its code decides on a retry.
namespace stream::native {

using broker::Answer;
using broker::ApiError;
using broker::ErrorCode;

/// Kafka's code for a connection that has failed. The message is empty unless TLS or the login was the cause.
inline constexpr ErrorCode kNetworkError{13};

/// A response, and the frame that its record batches lie in.
template <typename Request>
struct Reply : Request::Response {
  std::shared_ptr<const std::string> frame;
};

template <typename Request>
using OnReply = std::type_identity_t<std::function<void(Answer<Reply<Request>>)>>;

/// The version in which an API is spoken. It is fixed, so that nodes of different releases can share a cluster.
int16_t version_of(const broker::ApiSpec& api);

/// A whole frame, size first. Responses come in order, so no correlation id is needed.
template <typename Request>
std::string encode_request(const Request& request) {
  const int16_t version = version_of(Request::kApi);
  broker::Encoder encoder(version, version >= Request::kApi.first_flexible_version);
  const int32_t correlation_id = 0;
  encoder(Request::kApi.key, version, correlation_id);
  encoder.classic_string("waltide");
  encoder.end_tagged_fields();
  encoder(request);
  return std::move(std::move(encoder).finish().front().bytes);
}

/// `frame` lacks its size.
template <typename Request>
Answer<Reply<Request>> decode_reply(const Answer<std::shared_ptr<const std::string>>& frame) {
  if (!frame) return std::unexpected(frame.error());
  const int16_t version = version_of(Request::kApi);
  broker::Decoder decoder(**frame, version, version >= Request::kApi.first_flexible_version);
  decoder.lift_limits();
  int32_t correlation_id = 0;
  decoder(correlation_id);
  decoder.skip_tagged_fields();
  Reply<Request> reply{{}, *frame};
  decoder(static_cast<typename Request::Response&>(reply));
  if (!decoder.ok()) return broker::reject(ErrorCode::kCorruptMessage, "a broker's response is malformed");
  return reply;
}

/// The entry for a topic at the end of a request's list, which is added unless the last entry is for that topic.
template <typename Partition>
std::vector<Partition>& partitions_in(std::vector<broker::PerTopic<Partition>>& topics, const std::string& topic) {
  if (topics.empty() || topics.back().name != topic) topics.push_back({topic});
  return topics.back().partitions;
}

/// Success for kNone.
Answer<> answer_of(ErrorCode code, const std::optional<std::string>& message = {});

/// Whether the same request may succeed later, or at another broker.
bool is_retriable(ErrorCode code);

/// Whether the group's coordinator has to be looked for again.
bool is_coordinator_error(ErrorCode code);

/// `action` completes "cannot ...".
base::Failure failure(const ApiError& error, std::string_view action);

}  // namespace stream::native
