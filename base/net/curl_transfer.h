#pragma once

#include <curl/curl.h>

#include "base/net/http_client.h"

/// What the HTTP and SMTP clients do alike with one of libcurl's transfers.
namespace base {

void use_tls_files(CURL* easy, const TlsFiles& tls);

/// Of a transfer that has ended.
std::chrono::microseconds transfer_time(CURL* easy);

/// For a transfer that ended with the error `code`. libcurl's own detailed messages name the host, so they are not
/// used.
HttpReply failed_transfer(CURL* easy, CURLcode code, Millis timeout);

}  // namespace base
