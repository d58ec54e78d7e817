#include "sinks/hook/failed_attempt.h"

#include <algorithm>
#include <array>

#include "base/net/http_status.h"

namespace sinks::hook {
namespace {

constexpr base::Millis kFirstBackoff{200};
constexpr int64_t kMaxDoublings = 20;
/// A mistaken header must not silence a sink for days.
constexpr base::Seconds kLongestRetryAfter = std::chrono::hours(1);

constexpr base::Seconds kPauseWhenGone{30};

constexpr std::array kOfWholeEndpoint = {base::http::kTooManyRequests, base::http::kBadGateway,
                                         base::http::kUnavailable, base::http::kGatewayTimeout};

base::Error error_of(const base::HttpReply& reply, std::string_view reason, bool endpoint_is_gone) {
  if (reply.status == 0 && reply.cause == base::HttpReply::Cause::kUntrustedServer) {
    return base::transient("nothing was sent to the endpoint: {}", reply.failure)
        .fix(
            "name its authority's PEM file in the sink's `tls: {{ca: FILE}}`, and use a host that the certificate "
            "names")
        .error();
  }
  if (reply.status == 0) {
    return base::transient("no whole reply from the endpoint: {}", reply.failure)
        .fix("check that the service is running, and that the URL and any tls files are right")
        .error();
  }
  base::Error error = base::transient("the endpoint answered {}", reply.status).error();
  if (!reason.empty()) error.message += fmt::format(" ({})", reason);
  if (reply.status / 100 == 3) error.fix = "redirects are not followed, so give the final URL";
  if (endpoint_is_gone) {
    error.kind = base::ErrorKind::kPermanent;
    error.fix = "it wants no more requests, so give the sink another URL or remove it";
  }
  return error;
}

}  // namespace

std::optional<FailedAttempt> failed_attempt_of(base::HttpReply reply, std::string_view reason, bool url_varies,
                                               bool body_reports_failure) {
  if (reply.status / 100 == 2 && !body_reports_failure) return std::nullopt;
  const bool endpoint_is_gone = reply.status == base::http::kGone && !url_varies;
  FailedAttempt failed_attempt{error_of(reply, reason, endpoint_is_gone)};
  failed_attempt.wait = std::min(reply.retry_after.value_or(base::Seconds(0)), kLongestRetryAfter);
  if (endpoint_is_gone) failed_attempt.wait = std::max<base::Millis>(failed_attempt.wait, kPauseWhenGone);
  failed_attempt.whole_endpoint = endpoint_is_gone || std::ranges::count(kOfWholeEndpoint, reply.status) > 0;
  failed_attempt.about_content = reply.status != 0 && !failed_attempt.whole_endpoint;
  failed_attempt.reply = std::move(reply);
  return failed_attempt;
}

base::Millis backoff(int64_t failures, base::Millis longest, double chance) {
  const base::Millis full =
      std::min(kFirstBackoff * (1 << std::clamp<int64_t>(failures - 1, 0, kMaxDoublings)), longest);
  return std::chrono::duration_cast<base::Millis>(full * (1 - chance / 2));
}

}  // namespace sinks::hook
