#include "app/preview/concealment.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "app/pipeline/secrets.h"
#include "base/text/text.h"
#include "rules/lexer.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/registry/registry.h"

namespace app {
namespace {

using base::Json;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::array<std::string_view, 3> kPublicHeaders = {"content-type", "accept", "user-agent"};

/// The size of the placeholder that `text` starts with, or zero.
size_t placeholder_size(std::string_view text) {
  if (!text.starts_with("{{")) return 0;
  // A string in it may hold the closing braces. The lexer does not know variables, which end in a brace too.
  const auto tokens = rules::tokenize(text, 2);
  if (tokens && !tokens->back().text.empty()) return tokens->back().at + 2;
  for (size_t at = 2; at < text.size(); ++at) {
    if (text.substr(at).starts_with("}}")) return at + 2;
    if (text.substr(at).starts_with("${")) at = std::min(text.find('}', at), text.size());
  }
  return 0;
}

/// The same for a variable.
size_t variable_size(std::string_view text) {
  const size_t end = text.starts_with("${") ? text.find('}') : kNowhere;
  return end == kNowhere ? 0 : end + 1;
}

/// Keeps the characters that give a URL its structure next to a placeholder, so that it is still checked alike.
std::string concealed_literal(std::string_view literal, std::string_view marker) {
  constexpr std::string_view kSeparators = "/?&=-_.:, ";
  const size_t first = literal.find_first_not_of(kSeparators);
  if (first == kNowhere) return std::string(literal);
  const size_t end = literal.find_last_not_of(kSeparators) + 1;
  const bool starts_query = literal.substr(first, end - first).contains('?');
  return fmt::format("{}{}{}{}{}", literal.substr(0, first), marker, starts_query ? "?" : "",
                     starts_query ? marker : "", literal.substr(end));
}

/// The scheme and the host, without any login, and all that follows them.
std::pair<std::string, std::string_view> split_at_path(std::string_view url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == kNowhere || url.substr(0, scheme_end).contains('{')) return {"", url};
  const size_t host = scheme_end + 3;
  const size_t path = std::min(url.find_first_of("/?#", host), url.size());
  const size_t login_end = url.substr(0, path).rfind('@');
  if (login_end == kNowhere) return {std::string(url.substr(0, path)), url.substr(path)};
  return {
      fmt::format("{}{}{}", url.substr(0, host), without_literals(url.substr(host, login_end - host), kHiddenVariable),
                  url.substr(login_end, path - login_end)),
      url.substr(path)};
}

/// `value` with each of its texts changed.
Json with_texts(const Json& value, std::string (*change)(std::string_view)) {
  if (value.type() == Json::Type::kString) return change(value.text());
  std::vector<Json> items(value.items().size());
  std::ranges::transform(value.items(), items.begin(), [&](const Json& item) { return with_texts(item, change); });
  if (value.type() == Json::Type::kObject) return Json::object(value.keys(), std::move(items));
  return value.type() == Json::Type::kArray ? Json::array(std::move(items)) : value;
}

Json all_hidden(const Json& value) {
  return with_texts(value, [](std::string_view text) { return without_literals(text, kHiddenVariable); });
}

/// `conceal_url` gets the URL. `is_secret` gets a header's name.
Json concealed_sink(Json sink, const std::function<Json(const Json&)>& conceal_url,
                    const std::function<bool(const std::string&)>& is_secret) {
  for (const char* key : {"tls", "registry"}) {
    if (sink.has(key)) sink.set(key, all_hidden(sink[key]));
  }
  Json lookups = sink["lookups"];
  for (const std::string& name : sink["lookups"].keys()) {
    Json lookup = lookups[name];
    if (lookup.has("postgres")) lookup.set("postgres", all_hidden(lookup["postgres"]));
    lookups.set(name, std::move(lookup));
  }
  if (sink.has("lookups")) sink.set("lookups", std::move(lookups));
  const std::string kind = hook_key_of(sink);
  if (kind.empty()) return sink;
  Json target = sink[kind];
  if (target.type() != Json::Type::kObject) target = conceal_url(target);
  if (target.has("url")) target.set("url", conceal_url(target["url"]));
  for (const char* key : {"secret", "tls", "user", "password"}) {
    if (target.has(key)) target.set(key, all_hidden(target[key]));
  }
  if (target.has("headers")) {
    Json headers = target["headers"].keys().empty() ? all_hidden(target["headers"]) : target["headers"];
    for (const std::string& name : target["headers"].keys()) {
      if (is_secret(name)) headers.set(name, all_hidden(headers[name]));
    }
    target.set("headers", std::move(headers));
  }
  sink.set(kind, std::move(target));
  return sink;
}

}  // namespace

std::string TextPiece::name() const {
  const std::string_view inside = text.substr(2, text.size() - 3);
  return std::string(inside.substr(0, inside.find(":-")));
}

std::vector<TextPiece> pieces_of(std::string_view text) {
  std::vector<TextPiece> pieces;
  size_t literal_start = 0;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const size_t size = std::max(placeholder_size(rest), variable_size(rest));
    if (size == 0) {
      // Nothing after a placeholder that is never closed counts, and `$${` starts no variable.
      at += rest.starts_with("{{") ? rest.size() : rest.starts_with("$${") ? 2 : 1;
      continue;
    }
    if (at > literal_start)
      pieces.push_back({TextPiece::Kind::kLiteral, text.substr(literal_start, at - literal_start)});
    pieces.push_back(
        {rest[0] == '$' ? TextPiece::Kind::kVariable : TextPiece::Kind::kPlaceholder, rest.substr(0, size)});
    literal_start = at += size;
  }
  if (literal_start < text.size()) pieces.push_back({TextPiece::Kind::kLiteral, text.substr(literal_start)});
  return pieces;
}

std::string without_defaults(std::string_view text) {
  std::string out;
  for (const TextPiece& piece : pieces_of(text))
    out += piece.kind == TextPiece::Kind::kVariable ? fmt::format("${{{}}}", piece.name()) : std::string(piece.text);
  return out;
}

std::string without_literals(std::string_view text, std::string_view marker) {
  std::string out;
  for (const TextPiece& piece : pieces_of(text)) {
    out +=
        piece.kind == TextPiece::Kind::kLiteral ? concealed_literal(piece.text, marker) : without_defaults(piece.text);
  }
  return out;
}

Json conceal_all(const Json& sink) {
  Json shown = sink;
  for (const std::string& key : {hook_key_of(sink), std::string("resolved")}) {
    if (sink.has(key)) shown.set(key, with_texts(sink[key], without_defaults));
  }
  return concealed_sink(std::move(shown), all_hidden, [](const std::string& header) {
    return std::ranges::count(kPublicHeaders, base::to_lower(header)) == 0;
  });
}

Json conceal_likely_secrets(const Json& sink) {
  const std::string target = "sinks.hook." + hook_key_of(sink);
  const std::vector<std::string> found = plaintext_secrets(Json::object({{"sinks", Json::object({{"hook", sink}})}}));
  const auto has_secret = [&](const std::string& path) { return std::ranges::count(found, target + path) > 0; };
  const auto conceal_url = [&](const Json& url) -> Json {
    if (url.type() != Json::Type::kString) return url;
    const auto [origin, rest] = split_at_path(url.text());
    return origin +
           (has_secret("") || has_secret(".url") ? without_literals(rest, kHiddenVariable) : std::string(rest));
  };
  return concealed_sink(sink, conceal_url, [&](const std::string& header) { return has_secret(".headers." + header); });
}

std::string hook_key_of(const Json& sink) {
  const auto found = std::ranges::find_if(sink.keys(), [](const std::string& key) {
    const sinks::Kind* kind = sinks::find_kind(key);
    return kind != nullptr && sinks::hook::is_hook_kind(*kind);
  });
  return found == sink.keys().end() ? "" : *found;
}

}  // namespace app
