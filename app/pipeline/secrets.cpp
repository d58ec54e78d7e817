#include "app/pipeline/secrets.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "sinks/registry/registry.h"

namespace app {
namespace {

using base::Json;
using sinks::SecretKey;

/// Stands for what a variable will hold.
constexpr char kUnknown = '\1';

/// The text with each default in place of its variable, since a default is stored too.
std::string as_stored(std::string_view text) {
  std::string stored;
  for (size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
    const size_t end = text.find('}', start);
    if (end == std::string_view::npos) break;
    const std::string_view inside = text.substr(start, end - start);
    const size_t mark = inside.find(":-");
    const std::string_view fallback = mark == std::string_view::npos ? "" : inside.substr(mark + 2);
    stored += text.substr(0, start);
    stored += fallback.empty() ? std::string_view(&kUnknown, 1) : fallback;
    text.remove_prefix(end + 1);
  }
  return stored.append(text);
}

bool is_secret_name(std::string_view name) {
  constexpr std::array kParts = {"password", "passwd",    "secret", "token",     "authorization",
                                 "cookie",   "signature", "apikey", "credential"};
  constexpr std::array<std::string_view, 7> kLastWords = {"key", "sig", "code", "auth", "pass", "pwd", "jwt"};
  return std::ranges::count(kLastWords, name.substr(name.find_last_of("-_") + 1)) > 0 ||
         std::ranges::any_of(kParts, [&](const char* part) { return name.contains(part); });
}

bool is_plaintext(std::string_view value) { return !value.empty() && !value.contains(kUnknown); }

/// Whether the text has a run of characters that looks randomly generated.
bool has_a_token(std::string_view text) {
  constexpr size_t kLeastTokenBytes = 16;
  constexpr int kLeastKindChanges = 5;
  const auto kind_of = [](unsigned char letter) {
    return std::isdigit(letter) != 0 ? 1 : std::isupper(letter) != 0 ? 2 : 3;
  };
  size_t size = 0;
  int changes = 0;
  int last_kind = 0;
  for (const char letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      const int kind = kind_of(letter);
      // A capital and the small letters after it are one word.
      if (last_kind != 0 && kind != last_kind && (last_kind != 2 || kind != 3)) ++changes;
      last_kind = kind;
    } else if (!std::string_view("-_+%").contains(letter)) {
      size = changes = last_kind = 0;
      continue;
    }
    if (++size >= kLeastTokenBytes && changes >= kLeastKindChanges) return true;
  }
  return false;
}

/// Looks in the path and the query. Some services use short tokens, and the URL is their only credential.
bool has_a_token_in_url(std::string_view url) {
  constexpr std::array kServices = {"://hooks.slack.com/", "://hooks.zapier.com/", "://discord.com/api/webhooks/"};
  const size_t host = url.find("://");
  const size_t path = url.find_first_of("/?", host == std::string_view::npos ? 0 : host + 3);
  return (path != std::string_view::npos && has_a_token(url.substr(path))) ||
         (is_plaintext(url) && std::ranges::any_of(kServices, [&](const char* start) { return url.contains(start); }));
}

/// The text with each template placeholder replaced by kUnknown, as a variable is.
std::string without_placeholders(std::string text) {
  for (size_t start = text.find("{{"); start != std::string::npos; start = text.find("{{", start)) {
    const size_t end = text.find("}}", start);
    if (end == std::string::npos) break;
    text.replace(start, end + 2 - start, 1, kUnknown);
  }
  return text;
}

/// In a URL's login or query, or among libpq's settings.
bool holds_a_secret(std::string_view text) {
  for (size_t equals = text.find('='); equals != std::string_view::npos; equals = text.find('=', equals + 1)) {
    const std::string_view before = base::trim(text.substr(0, equals));
    const std::string_view after = base::trim(text.substr(equals + 1));
    const std::string name = base::to_lower(before.substr(before.find_last_of("?& ") + 1));
    if (is_secret_name(name) && is_plaintext(after.substr(0, after.find_first_of("& ")))) return true;
  }
  const size_t start = text.find("://");
  const size_t end = text.rfind('@');
  if (start == std::string_view::npos || end == std::string_view::npos || end < start) return false;
  const std::string_view login = text.substr(start + 3, end - start - 3);
  return login.contains(':') && is_plaintext(login.substr(login.find(':') + 1));
}

/// The keys of sources and of `kafka:` that may hold a secret, and those that each kind of sink names. Their paths
/// start at the top of the file.
std::vector<SecretKey> all_secret_keys() {
  using enum SecretKey::Form;
  std::vector<SecretKey> keys = {{"sources.*.postgres", kConnectionString},
                                 {"sinks.*.lookups.*.postgres", kConnectionString},
                                 {"sources.*.hash", kSecret},
                                 {"s*.registry", kConnectionString},
                                 {"s*.registry.url", kConnectionString},
                                 {"s*.registry.password", kSecret},
                                 {"s*.registry.token", kSecret},
                                 {"kafka.ssl.key.pem", kSecret},
                                 {"kafka*.url", kHttpUrl},
                                 {"kafka*.proxy", kConnectionString}};
  for (const sinks::Kind* kind : sinks::registered_kinds()) {
    for (const SecretKey& key : kind->secret_keys()) keys.push_back({"sinks.*." + key.path, key.form});
  }
  return keys;
}

/// `name` is the last word of the value's path, in lower case.
bool has_plaintext_secret(SecretKey::Form form, std::string_view name, const std::string& value) {
  const std::string stored = as_stored(value);
  const std::string fixed = without_placeholders(stored);
  switch (form) {
    case SecretKey::Form::kSecret:
      return is_plaintext(stored);
    case SecretKey::Form::kConnectionString:
      return holds_a_secret(stored);
    case SecretKey::Form::kHttpUrl:
      return holds_a_secret(fixed) || has_a_token_in_url(fixed);
    case SecretKey::Form::kHttpHeader:
      return ((is_secret_name(name) || name == "hash") && is_plaintext(fixed)) || has_a_token(fixed) ||
             ((name == "url" || name == "proxy") && holds_a_secret(fixed));
  }
  return true;
}

void find_secrets(const Json& value, const std::string& path, const std::vector<SecretKey>& keys,
                  std::vector<std::string>& found) {
  for (size_t at = 0; at < value.items().size(); ++at) {
    find_secrets(value.items()[at], value.keys().empty() ? path : path + "." + value.keys()[at], keys, found);
  }
  if (value.type() != Json::Type::kString) return;
  const std::string lower = base::to_lower(path);
  const std::string_view name = std::string_view(lower).substr(lower.rfind('.') + 1);
  const auto is_given_away = [&](const SecretKey& key) {
    return base::matches_glob(key.path, lower) && has_plaintext_secret(key.form, name, value.text());
  };
  const bool is_kafka_secret = lower.starts_with("kafka.") && is_secret_name(name);
  if ((is_kafka_secret && is_plaintext(as_stored(value.text()))) || std::ranges::any_of(keys, is_given_away))
    found.push_back(path);
}

}  // namespace

std::vector<std::string> plaintext_secrets(const Json& written) {
  const std::vector<SecretKey> keys = all_secret_keys();
  std::vector<std::string> found;
  for (const std::string& key : written.keys()) find_secrets(written[key], key, keys, found);
  return found;
}

}  // namespace app
