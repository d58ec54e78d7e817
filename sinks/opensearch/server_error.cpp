#include "sinks/opensearch/server_error.h"

#include "base/net/http_status.h"
#include "base/text/text.h"

namespace sinks::opensearch {
namespace {

constexpr size_t kMaxReasonBytes = 600;
constexpr int kRequestTimedOut = 408;

}  // namespace

ServerError ServerError::of(int status, const base::Json& error) {
  std::string reason = error.text();
  for (const base::Json* cause = &error; cause->has("reason"); cause = &(*cause)["caused_by"]) {
    const std::string& more = (*cause)["reason"].text();
    if (!reason.contains(more)) reason += (reason.empty() ? "" : ": ") + base::abbreviate(more, kMaxReasonBytes / 2);
  }
  return {status, error["type"].text(), base::abbreviate(reason, kMaxReasonBytes)};
}

ServerError ServerError::of_document(const base::Json& error) {
  return of(error["type"].text() == "security_exception" ? base::http::kForbidden : base::http::kUnavailable, error);
}

ServerError::Cause ServerError::cause() const {
  namespace http = base::http;
  // A block has any of several statuses, among them 429 when a disk is full.
  if (type == "cluster_block_exception" || type == "index_closed_exception") return Cause::kBlocked;
  // The second is what a delete gets through a write alias that is gone.
  if (type == "index_not_found_exception" || type == "aliases_not_found_exception" ||
      (type == "invalid_index_name_exception" && reason.contains("must be lowercase"))) {
    return Cause::kMissing;
  }
  if (status == http::kTooManyRequests || status == kRequestTimedOut || status >= http::kInternalError)
    return Cause::kBusy;
  if (status == http::kUnauthorised) return Cause::kLogin;
  if (status == http::kForbidden) return Cause::kRights;
  if (type == "version_conflict_engine_exception") return Cause::kConflict;
  // These have status 400 too, but any other document would get the same.
  const bool is_of_index = type == "routing_missing_exception" || type == "invalid_index_name_exception" ||
                           reason.starts_with("pipeline with id [") || reason.starts_with("no write index is defined");
  return status == http::kBadRequest && !type.empty() && !is_of_index ? Cause::kContent : Cause::kOther;
}

base::Failure ServerError::failure(std::string_view title, std::string_view action) const {
  const std::string text = fmt::format("{} would not {}: {}", title, action,
                                       reason.empty() ? fmt::format("HTTP status {}", status) : reason);
  switch (cause()) {
    case Cause::kBusy:
      return base::transient("{}", text).fix("see how busy and how healthy its cluster is");
    case Cause::kMissing:
    case Cause::kConflict:
      return base::transient("{}", text);
    case Cause::kBlocked:
      return base::transient("{}", text).fix("open the index or lift the block, which a full disk also sets");
    case Cause::kLogin:
      return base::fail("{} does not accept the login", title)
          .fix("check the sink's user and password, or its API key");
    case Cause::kRights:
      return base::fail("{}", text)
          .fix("let the login manage, read and write `waltide-*`, and each table's NAME and `NAME-*`");
    case Cause::kContent:
    case Cause::kOther:
      break;
  }
  if (!type.empty()) return base::fail("{}", text);
  return base::fail("{}", text).fix("check that the URL is that of its REST API, usually on port 9200");
}

}  // namespace sinks::opensearch
