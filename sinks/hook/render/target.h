#pragma once

#include "sinks/hook/delivery.h"
#include "sinks/hook/policy.h"
#include "sinks/hook/render/bound_hook.h"

namespace sinks::hook {

/// An event that has passed the filter.
struct MatchedEvent {
  const schemas::TableSchema& table;
  const rules::Change& change;
  std::string_view event;  ///< As JSON.
  const BoundHook& plan;
  bool plain = false;  ///< It is a record of a plain topic.
};

/// What differs between kinds of hook: the form of a request, and how fast requests may come. It does no I/O.
class Target {
 public:
  virtual ~Target() = default;

  /// Made once for each event, so that every attempt sends the same bytes.
  virtual base::Result<Content> content(const MatchedEvent& matched) const = 0;

  /// Made for each attempt, of as many events as the policy lets go together.
  [[nodiscard]] virtual base::HttpRequest request(std::span<const Delivery* const> deliveries,
                                                  int64_t unix_seconds) const = 0;

  /// The same request as a preview shows it, without the encodings that people cannot read.
  [[nodiscard]] virtual base::HttpRequest readable_request(std::span<const Delivery* const> deliveries,
                                                           int64_t unix_seconds) const {
    return request(deliveries, unix_seconds);
  }

  /// A request that tests the endpoint and delivers nothing, if its protocol has one.
  [[nodiscard]] virtual std::optional<base::HttpRequest> probe() const { return std::nullopt; }

  /// Nothing if the reply says that the request was accepted. By default it is judged as HTTP's.
  [[nodiscard]] virtual std::optional<FailedAttempt> failure_of(base::HttpReply reply) const;

  /// Brings what the settings ask for within the target's own limits.
  virtual void apply_limits(Policy& /*policy*/) const {}

  /// Whether rows go to URLs of their own.
  [[nodiscard]] virtual bool url_varies() const { return false; }

  /// Whether the method depends on the event, so that the endpoint can be told to forget a row.
  [[nodiscard]] virtual bool method_varies() const { return false; }

  /// A sentence on how its own limits change requests when many events wait. Empty if they do not.
  [[nodiscard]] virtual std::string burst_note() const { return {}; }

  /// Whether a reply with a success status reports in its body that nothing was delivered.
  [[nodiscard]] virtual bool body_reports_failure(const base::HttpReply& /*reply*/) const { return false; }

  /// What a refusal's body says, if that is safe to show. Otherwise empty, since an error page can hold anything.
  [[nodiscard]] virtual std::string reason(const base::HttpReply& /*reply*/) const { return {}; }

  /// The settings that must never be stored or shown.
  [[nodiscard]] virtual std::vector<std::string> secrets() const = 0;
};

/// Fails, without repeating a secret, if the target's settings are not valid.
base::Result<std::unique_ptr<Target>> make_target(const HookOptions& options);

Policy policy_of(const HookOptions& options, const Target& target);

/// An event's own id, or one that depends only on the events in a batch.
std::string request_id(std::span<const Delivery* const> deliveries);

}  // namespace sinks::hook
