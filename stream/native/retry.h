#pragma once

#include <thread>

#include "stream/native/engine.h"

/// Blocking requests, for any thread but the loop's.
namespace stream::native {

struct Attempt {
  base::Instant deadline;
  bool is_retry = false;
};

/// Calls `attempt` until it gives an Answer that is a success or is not retriable, or `timeout` has passed.
auto with_retries(base::Millis timeout, const auto& attempt) {
  constexpr base::Millis kFirstPause{5};
  constexpr base::Millis kLongestPause{100};
  // Long enough for a broker to hear of a topic that another has just confirmed.
  constexpr base::Seconds kUnknownTopicTimeout{2};
  const base::Instant began = base::now();
  auto answer = attempt(Attempt{began + timeout});
  for (base::Millis pause = kFirstPause; !answer && is_retriable(answer.error().code);
       pause = std::min(2 * pause, kLongestPause)) {
    const auto waited = base::now() + pause - began;
    if (waited >= timeout) break;
    if (answer.error().code == ErrorCode::kUnknownTopicOrPartition && waited >= kUnknownTopicTimeout) break;
    std::this_thread::sleep_for(pause);
    answer = attempt(Attempt{began + timeout, true});
  }
  return answer;
}

/// Turns an Answer into a Result. `action` completes "cannot ...".
template <typename T>
base::Result<T> result_of(Answer<T> answer, std::string_view action) {
  if (!answer) return failure(answer.error(), action);
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return *std::move(answer);
  }
}

template <typename Request>
Answer<Reply<Request>> ask_broker(Engine& engine, broker::NodeId node, Request request, const Attempt& attempt) {
  return engine.await<Reply<Request>>(
      attempt.deadline, [&cluster = engine.cluster(), node, request = std::move(request)](const auto& done) {
        cluster.send(node, request, done);
      });
}

/// `wait` is as in Connection::send().
template <typename Request>
Answer<Reply<Request>> ask_any(Engine& engine, Request request, const Attempt& attempt, base::Millis wait = {}) {
  return engine.await<Reply<Request>>(
      attempt.deadline, [&cluster = engine.cluster(), request = std::move(request), attempt, wait](const auto& done) {
        cluster.send_to_any(request, attempt.is_retry, done, wait);
      });
}

/// It retries by itself. See Cluster::send_to_coordinator().
template <typename Request>
Answer<Reply<Request>> ask_coordinator(Engine& engine, const std::string& group, const Request& request,
                                       ErrorCode (*error_of)(const typename Request::Response&), base::Millis timeout) {
  return with_retries(timeout, [&](const Attempt& attempt) {
    return engine.await<Reply<Request>>(attempt.deadline,
                                        [&cluster = engine.cluster(), group, request, error_of](const auto& done) {
                                          cluster.send_to_coordinator(group, request, error_of, done);
                                        });
  });
}

}  // namespace stream::native
