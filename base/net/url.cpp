#include "base/net/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <cctype>
#include <memory>

#include "base/assert.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace base {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return {};
  return CurlText(text, curl_free).get();
}

std::string url_host(CURLU* url) {
  std::string host = url_part(url, CURLUPART_HOST);
  if (!host.starts_with('[')) return host;
  const std::string zone = url_part(url, CURLUPART_ZONEID);
  return host.substr(1, host.size() - 2) + (zone.empty() ? "" : "%" + zone);
}

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> owner(curl_url(), curl_url_cleanup);
  CURLU* url = owner.get();
  constexpr unsigned kFlags = CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS;
  if (text.contains('\0') || curl_url_set(url, CURLUPART_URL, std::string(text).c_str(), kFlags) != CURLUE_OK)
    return std::nullopt;
  Url parsed{.scheme = url_part(url, CURLUPART_SCHEME),
             .user = url_part(url, CURLUPART_USER),
             .password = url_part(url, CURLUPART_PASSWORD),
             .host = url_host(url),
             .port = parse_number<uint16_t>(url_part(url, CURLUPART_PORT)),
             .path = url_part(url, CURLUPART_PATH),
             .query = url_part(url, CURLUPART_QUERY)};
  if (parsed.host.empty()) return std::nullopt;
  return parsed;
}

Result<> check_http_url(std::string_view url) {
  if (const std::optional<Url> parsed = Url::parse(url); parsed && parsed->is_http()) return {};
  return bad_usage("the URL is not a valid http or https URL").fix("write it like https://host/path, with no spaces");
}

std::string basic_credentials(std::string_view url) {
  const Url parsed = Url::parse(url).value_or(Url());
  std::string encoded;
  if (!parsed.user.empty() || !parsed.password.empty())
    append_base64(encoded, percent_decoded(parsed.user) + ":" + percent_decoded(parsed.password));
  return encoded;
}

bool is_loopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && ::inet_pton(AF_INET, host.c_str(), &address) == 1);
}

void append_percent_encoded(std::string& out, std::string_view text) {
  for (const char letter : text) {
    if (letter > 0 && (std::isalnum(letter) != 0 || std::string_view("-._~").contains(letter))) {
      out += letter;
    } else {
      out += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
}

std::string percent_decoded(std::string_view text) {
  if (!text.contains('%')) return std::string(text);
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  WT_ASSERT(decoded);
  return {decoded.get(), static_cast<size_t>(size)};
}

}  // namespace base
