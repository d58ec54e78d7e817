#include "base/net/curl_transfer.h"

#include "base/text/text.h"

namespace base {
namespace {

std::string describe_transfer(CURL* easy, CURLcode code, Millis timeout) {
  if (code == CURLE_OPERATION_TIMEDOUT) return fmt::format("timed out after {} ms", timeout.count());
  if (code == CURLE_PEER_FAILED_VERIFICATION) return "its TLS certificate is not trusted, or is for another name";
  long system_error = 0;
  curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &system_error);
  if (code == CURLE_COULDNT_CONNECT && system_error != 0) return errno_text(static_cast<int>(system_error));
  return curl_easy_strerror(code);
}

HttpReply::Cause cause_of_failure(CURL* easy, CURLcode code) {
  using enum HttpReply::Cause;
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) return kUntrustedServer;
  if (code == CURLE_SSL_CERTPROBLEM) return kBadClientCertificate;
  curl_off_t connected_after = 0;
  curl_easy_getinfo(easy, CURLINFO_CONNECT_TIME_T, &connected_after);
  const bool unreachable = code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
                           (code == CURLE_OPERATION_TIMEDOUT && connected_after == 0);
  return unreachable ? kUnreachable : kOther;
}

}  // namespace

void use_tls_files(CURL* easy, const TlsFiles& tls) {
  if (!tls.ca.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, tls.ca.c_str());
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  if (!tls.cert.empty()) curl_easy_setopt(easy, CURLOPT_SSLCERT, tls.cert.c_str());
  if (!tls.key.empty()) curl_easy_setopt(easy, CURLOPT_SSLKEY, tls.key.c_str());
}

std::chrono::microseconds transfer_time(CURL* easy) {
  curl_off_t micros = 0;
  curl_easy_getinfo(easy, CURLINFO_TOTAL_TIME_T, &micros);
  return std::chrono::microseconds(micros);
}

HttpReply failed_transfer(CURL* easy, CURLcode code, Millis timeout) {
  return {.failure = describe_transfer(easy, code, timeout),
          .cause = cause_of_failure(easy, code),
          .elapsed = transfer_time(easy)};
}

}  // namespace base
