#include "app/cli/cluster/audit.h"

#include <algorithm>
#include <set>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "base/net/url.h"
#include "base/text/text.h"
#include "base/text/time_text.h"

namespace app {
namespace {

using base::Json;

constexpr int64_t kAuditPageEntries = 1000;
constexpr size_t kShownDetailBytes = 400;

struct AuditListing {
  std::vector<Json> entries;
  std::set<std::string> warnings;
  bool has_more = false;
};

base::Result<AuditListing> fetch_audit_entries(const AuditArguments& arguments) {
  std::string filter;
  base::append_percent_encoded(filter, base::join(arguments.words, " "));
  AuditListing listing;
  std::string cursor;
  do {
    const int64_t limit = std::min(arguments.limit - std::ssize(listing.entries), kAuditPageEntries);
    WT_ASSIGN(const std::string body,
              http_get(arguments.server, fmt::format("/v1/audit?filter={}&limit={}{}", filter, limit, cursor)));
    WT_ASSIGN(const Json page, Json::parse(body));
    listing.entries.insert(listing.entries.end(), page["entries"].items().begin(), page["entries"].items().end());
    for (const std::string& warning : page["warnings"].texts()) listing.warnings.insert(warning);
    listing.has_more = !page["next"].is_null();
    cursor = "&cursor=" + page["next"].text();
  } while (listing.has_more && std::ssize(listing.entries) < arguments.limit);
  if (std::ssize(listing.entries) > arguments.limit) {
    listing.entries.resize(arguments.limit);
    listing.has_more = true;
  }
  return listing;
}

std::string detail_text(const std::string& key, const Json& value) {
  if (key.ends_with("_ms") && value.type() == Json::Type::kNumber) return base::time_text(value.integer());
  if (value.type() == Json::Type::kObject) {
    if (value.has("text")) return value["text"].text();
    return value.has("id") ? value["id"].text() : value.dump();
  }
  if (value.type() != Json::Type::kArray) return value.text();
  std::vector<std::string> items;
  items.reserve(value.items().size());
  for (const Json& item : value.items()) items.push_back(detail_text("", item));
  return base::join(items, ", ");
}

std::string details_text(const Json& entry) {
  std::vector<std::string> parts;
  if (!entry["error"].is_null()) parts.push_back(entry["error"].text());
  for (const std::string& key : entry["details"].keys()) {
    const std::string text = base::abbreviate(detail_text(key, entry["details"][key]), kShownDetailBytes);
    if (!text.empty()) parts.push_back(fmt::format("{}: {}", key.substr(0, key.rfind("_ms")), text));
  }
  if (!entry["forwarded_for"].is_null()) parts.push_back("forwarded for " + entry["forwarded_for"].text());
  return base::join(parts, "; ");
}

std::vector<std::string> audit_row(const Json& entry) {
  std::vector<std::string> row = {base::time_text(entry["time_ms"].integer())};
  for (const char* key : {"user", "host", "node", "action", "subject", "outcome"})
    row.push_back(entry[key].is_null() ? "-" : entry[key].text());
  row.push_back(details_text(entry));
  // A line break in a request's text must not pass for an entry of its own.
  for (std::string& cell : row) std::ranges::replace(cell, '\n', ' ');
  return row;
}

}  // namespace

base::Result<> audit_command(const AuditArguments& arguments) {
  WT_ASSIGN(const AuditListing listing, fetch_audit_entries(arguments));
  for (const std::string& warning : listing.warnings) fmt::print(stderr, "warning: {}\n", printable(warning));
  if (arguments.json) {
    print_line(Json::object({{"entries", Json::array(listing.entries)},
                             {"more", listing.has_more},
                             {"warnings", Json::array_of(listing.warnings)}})
                   .dump());
    return {};
  }
  if (listing.entries.empty()) {
    print_line(arguments.words.empty() ? "Nothing has been recorded yet." : "No entry matches.");
    return {};
  }
  std::vector<std::vector<std::string>> rows = {
      {"TIME", "USER", "FROM", "NODE", "ACTION", "SUBJECT", "OUTCOME", "DETAILS"}};
  rows.reserve(listing.entries.size() + 1);
  for (const Json& entry : listing.entries) rows.push_back(audit_row(entry));
  print_line(printable(format_table(rows)));
  if (listing.has_more) fmt::print(stderr, "The log goes further back. See more with a higher --limit.\n");
  return {};
}

}  // namespace app
