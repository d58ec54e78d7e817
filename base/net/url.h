#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

/// The wrapper around libcurl's URL parser. No error repeats any part of a URL, since a URL can be a secret.
namespace base {

/// SCHEME://USER:PASSWORD@HOST:PORT/PATH?QUERY. A part that is missing is empty. The user, password, path and query
/// stay percent-encoded.
struct Url {
  std::string scheme;  ///< In lower case.
  std::string user;
  std::string password;
  std::string host;  ///< An IPv6 address has no brackets.
  std::optional<uint16_t> port;
  std::string path;  ///< At least a slash. Segments such as .. are kept.
  std::string query;

  /// Takes any scheme. Nothing if `text` is malformed, has a bare space, or lacks a scheme or a host.
  static std::optional<Url> parse(std::string_view text);

  [[nodiscard]] bool is_http() const { return scheme == "http" || scheme == "https"; }
};

/// Checks that `url` is a whole http or https URL.
Result<> check_http_url(std::string_view url);

/// The base64 that goes into an Authorization header if `url` has a user and password. Otherwise empty.
std::string basic_credentials(std::string_view url);

/// Whether a host's name or address means this machine to every resolver.
bool is_loopback(const std::string& host);

/// Appends `text` with all but letters, digits and -._~ percent-encoded.
void append_percent_encoded(std::string& out, std::string_view text);

/// A % that two hexadecimal digits do not follow stands for itself.
std::string percent_decoded(std::string_view text);

}  // namespace base
