#include <libpq-fe.h>
#include <netdb.h>

#include <algorithm>

#include "base/postgres/connection.h"
#include "base/text/text.h"

namespace base::pg {
namespace {

using Settings = std::vector<std::pair<std::string, std::string>>;

/// A password with a bare / or @ ends up in what libpq takes for the host, port or database, which errors print.
bool has_stray_at(std::string_view url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) return false;
  url.remove_prefix(url.find("://") + 3);
  if (const size_t end = url.find_first_of("@/"); end != std::string_view::npos && url[end] == '@')
    url.remove_prefix(end + 1);
  return url.substr(0, url.find('=', url.find('?'))).contains('@');
}

Settings settings_of(const std::string& url, bool with_secrets) {
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  Settings settings;
  for (const PQconninfoOption* option = options; option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr && (with_secrets || std::string_view(option->dispchar) != "*"))
      settings.emplace_back(option->keyword, option->val);
  }
  PQconninfoFree(options);
  return settings;
}

std::string spell(const Settings& settings) {
  std::vector<std::string> pairs;
  for (const auto& [keyword, value] : settings) {
    std::string& pair = pairs.emplace_back(keyword + (value.empty() ? "=''" : "="));
    for (const char letter : value) {
      if (std::string_view(" \t\r\n\f\v'\\").contains(letter)) pair += '\\';
      pair += letter;
    }
  }
  return join(pairs, " ");
}

}  // namespace

Result<std::string> describe_url(const std::string& url) {
  // libpq's own message can quote the password.
  PQconninfoOption* options = has_stray_at(url) ? nullptr : PQconninfoParse(url.c_str(), nullptr);
  if (options == nullptr) {
    return bad_usage("not a PostgreSQL connection string")
        .fix(
            "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE with odd characters percent-encoded, or "
            "host=HOST dbname=DATABASE");
  }
  const auto value = [&](std::string_view keyword, const char* variable, const char* fallback) -> std::string {
    for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
      if (option->keyword == keyword && option->val != nullptr) return option->val;
    }
    const char* from_environment = std::getenv(variable);
    return from_environment != nullptr ? from_environment : fallback;
  };
  std::string label = fmt::format("{}:{}/{}", value("host", "PGHOST", "local"), value("port", "PGPORT", "5432"),
                                  value("dbname", "PGDATABASE", ""));
  PQconninfoFree(options);
  return label;
}

std::string public_url(const std::string& url) { return spell(settings_of(url, false)); }

std::vector<std::string> split_hosts(const std::string& url) {
  const Settings all = settings_of(url, true);
  size_t count = 0;
  for (const auto& [keyword, value] : all) {
    if (keyword.starts_with("host")) count = std::max(count, split(value, ',').size());
  }
  std::vector<std::string> servers(count);
  for (size_t index = 0; index < count; ++index) {
    Settings own = all;
    for (auto& [keyword, value] : own) {
      const std::vector<std::string_view> list = split(value, ',');
      if ((keyword.starts_with("host") || keyword == "port") && list.size() == count) value = std::string(list[index]);
    }
    servers[index] = spell(own);
  }
  return servers;
}

std::vector<std::string> split_addresses(const std::string& url) {
  const std::string host = setting_in(url, "host");
  const bool is_socket = host.empty() || host.starts_with('/') || host.starts_with('@');
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (is_socket || !setting_in(url, "hostaddr").empty() || ::getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0)
    return {url};
  std::vector<std::string> urls;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    char address[NI_MAXHOST] = "";
    ::getnameinfo(entry->ai_addr, entry->ai_addrlen, address, sizeof address, nullptr, 0, NI_NUMERICHOST);
    Settings settings = settings_of(url, true);
    settings.emplace_back("hostaddr", address);
    if (std::ranges::count(urls, spell(settings)) == 0) urls.push_back(spell(settings));
  }
  ::freeaddrinfo(found);
  return urls.size() < 2 ? std::vector{url} : urls;
}

std::string setting_in(const std::string& url, std::string_view keyword) {
  for (auto& [name, value] : settings_of(url, true)) {
    if (name == keyword) return std::move(value);
  }
  return "";
}

}  // namespace base::pg
