#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/http/http_server.h"
#include "base/text/json.h"

namespace app {

/// One attempt to change something. No I/O.
struct AuditEntry {
  /// What a request asks for. Of its text, only the keys that are known to hold no secret are kept, so a new route's
  /// keys are left out until they are listed.
  static AuditEntry of_request(std::string_view path, const base::Json& request);
  /// Sets the outcome, and adds what the answer tells of what was done.
  void finish(const HttpServer::Reply& reply);

  static base::Result<AuditEntry> decode(std::string_view record);
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] base::Json to_json() const;

  std::string id;
  int64_t time_ms = 0;
  std::string user;  ///< Empty without authentication, and for a caller that is not known.
  std::string host;
  std::string forwarded_for;  ///< As the request claimed.
  std::string node;
  std::string action;  ///< The route's path after /v1/, as in dead/retry.
  std::string subject;
  base::Json details = base::Json::object();
  std::string outcome = "unknown";  ///< Or done, refused or failed.
  std::string error;
};

/// Selects the entries that have every one of some words, in any case. A word such as user:ann asks for just that
/// value.
class AuditFilter {
 public:
  explicit AuditFilter(std::string_view text);

  [[nodiscard]] bool selects(const AuditEntry& entry) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace app
