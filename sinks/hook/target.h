#pragma once

#include "base/http_client.h"
#include "sinks/hook/options.h"

namespace sinks::hook {

/// An event that has passed the filter.
struct Notice {
  const schemas::TableSchema& table;
  const rules::Change& change;
  std::string_view event;               ///< As JSON.
  const rules::BoundTemplate* message;  ///< The target's template, or null if it has none.
};

/// What differs between kinds of hook: the form of a request, and how fast requests may come. It does no I/O.
class Target {
 public:
  virtual ~Target() = default;

  /// Made once for each event, so that every attempt sends the same bytes.
  virtual base::Result<std::string> body(const Notice& notice) const = 0;

  /// Made for each attempt.
  [[nodiscard]] virtual base::HttpRequest request(const std::string& id, const std::string& body,
                                                  int64_t unix_seconds) const = 0;

  /// If not zero, requests go one at a time and start at least this far apart.
  [[nodiscard]] virtual base::Millis spacing() const = 0;

  /// What a refusal's body says, if that is safe to show. Otherwise empty.
  [[nodiscard]] virtual std::string reason(const base::HttpReply& reply) const = 0;

  /// The settings that must never be stored or shown.
  [[nodiscard]] virtual std::vector<std::string> secrets() const = 0;
};

/// Fails, without repeating a secret, if the target's settings are not valid.
base::Result<std::unique_ptr<Target>> make_target(const HookOptions& options);

}  // namespace sinks::hook
