#include "app/access/audit_entry.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/net/http_status.h"
#include "base/text/text.h"
#include "schemas/versioned.h"

namespace app {
namespace {

using base::Json;

constexpr int64_t kAuditFormat = 1;
constexpr std::string_view kWithheld = "(not recorded)";

/// The keys whose values are kept, at any depth of a request.
constexpr auto kRecordedRequestKeys = std::to_array<std::string_view>(
    {"acls", "below", "confirm", "count",      "fetch",   "file",        "host",   "id",       "ids",
     "name", "node",  "numbers", "operation",  "produce", "producer_id", "remove", "replicas", "resource",
     "role", "shown", "since",   "started_ms", "tables",  "throttle",    "topic",  "user",     "where"});
/// The keys of an answer that tell what was done. They replace the request's.
constexpr auto kRecordedAnswerKeys =
    std::to_array<std::string_view>({"aborted", "accepted_gaps", "applied", "changes", "count", "events", "letters",
                                     "role", "since_ms", "tables", "unconfirmed", "waiting", "was_paused"});
/// Their errors may quote the file.
constexpr auto kActionsOnPipelineFiles = std::to_array<std::string_view>({"apply", "reload"});

constexpr size_t kMostNameBytes = 300;
constexpr size_t kMostTextBytes = 2000;
constexpr size_t kMostDetailBytes = 32 << 10;
constexpr int kMostDetailDepth = 5;

/// Copies JSON until a budget of bytes is spent, and says what it has left out.
class DetailCopier {
 public:
  explicit DetailCopier(bool withholds) : withholds_(withholds) {}

  Json copy(const Json& value, int depth = 0) {
    constexpr size_t kBytesOfAnyValue = 8;
    spent_ += kBytesOfAnyValue + std::min(value.text().size(), kMostTextBytes);
    if (value.text().size() > kMostTextBytes) return base::abbreviate(value.text(), kMostTextBytes);
    if (value.items().empty()) return value;
    if (depth == kMostDetailDepth) return kWithheld;
    return value.type() == Json::Type::kArray ? copy_array(value, depth) : copy_object(value, depth);
  }

 private:
  Json copy_array(const Json& array, int depth) {
    Json kept = Json::array();
    for (const Json& item : array.items()) {
      if (spent_ > kMostDetailBytes) {
        kept.push(fmt::format("and {} more", array.items().size() - kept.items().size()));
        break;
      }
      kept.push(copy(item, depth + 1));
    }
    return kept;
  }

  Json copy_object(const Json& object, int depth) {
    constexpr size_t kMostKeys = 20;
    constexpr size_t kMostKeyBytes = 60;
    Json kept = Json::object();
    for (size_t at = 0; at < std::min(object.keys().size(), kMostKeys); ++at) {
      const std::string key = base::abbreviate(object.keys()[at], kMostKeyBytes);
      const Json& value = object.items()[at];
      // A switch that a request leaves off says nothing.
      if (withholds_ && value == Json(false)) continue;
      const bool is_safe = !withholds_ || value.is_null() || value.type() == Json::Type::kBool ||
                           std::ranges::count(kRecordedRequestKeys, key) > 0;
      spent_ += key.size() + kWithheld.size();
      const bool fits = spent_ <= 2 * kMostDetailBytes;
      kept.set(key, is_safe && fits ? copy(value, depth + 1) : Json(kWithheld));
    }
    return kept;
  }

  bool withholds_;
  size_t spent_ = 0;
};

std::string subject_of_request(const Json& request) {
  for (const char* key : {"name", "remove", "user", "id"}) {
    if (!request[key].text().empty()) return request[key].text();
  }
  if (!request["node"].text().empty()) return "node " + request["node"].text();
  if (!request["producer_id"].text().empty()) return "producer " + request["producer_id"].text();
  std::set<std::string> users;
  for (const Json& acl : request["acls"].items()) users.insert(acl["user"].text());
  return base::join(std::vector(users.begin(), users.end()), ", ");
}

void append_texts(const Json& value, std::string& out) {
  out += value.text() + '\n';
  for (const Json& item : value.items()) append_texts(item, out);
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

AuditEntry AuditEntry::of_request(std::string_view path, const Json& request) {
  AuditEntry entry;
  entry.action = path.substr(path.starts_with("/v1/") ? std::string_view("/v1/").size() : 1);
  if (request.type() != Json::Type::kObject) return entry;
  entry.subject = base::abbreviate(subject_of_request(request), kMostNameBytes);
  const Json kept = DetailCopier(true).copy(request);
  for (const std::string& key : kept.keys()) {
    if (key != "name" && key != "node") entry.details.add(key, kept[key]);
  }
  return entry;
}

void AuditEntry::finish(const HttpServer::Reply& reply) {
  const Json answer = Json::parse(reply.body).value_or(Json());
  if (reply.status != base::http::kOk) {
    outcome = reply.status < base::http::kInternalError ? "refused" : "failed";
    const bool is_about_request = reply.status == base::http::kBadRequest || reply.status == base::http::kConflict;
    const bool may_quote_file = is_about_request && std::ranges::count(kActionsOnPipelineFiles, action) > 0;
    error = may_quote_file ? "the request or the pipeline's file was not accepted"
                           : base::abbreviate(answer[answer.has("error") ? "error" : "message"].text(), kMostTextBytes);
    return;
  }
  outcome = "done";
  if (subject.empty()) subject = base::abbreviate(answer["name"].text(), kMostNameBytes);
  for (const std::string_view key : kRecordedAnswerKeys) {
    if (answer.has(key)) details.set(std::string(key), DetailCopier(false).copy(answer[key]));
  }
}

Json AuditEntry::to_json() const {
  return Json::object({{"id", id},
                       {"time_ms", time_ms},
                       {"user", text_or_null(user)},
                       {"host", text_or_null(host)},
                       {"forwarded_for", text_or_null(forwarded_for)},
                       {"node", node},
                       {"action", action},
                       {"subject", text_or_null(subject)},
                       {"details", details},
                       {"outcome", outcome},
                       {"error", text_or_null(error)}});
}

std::string AuditEntry::encode() const { return Json::object({{"format", kAuditFormat}, {"entry", to_json()}}).dump(); }

base::Result<AuditEntry> AuditEntry::decode(std::string_view record) {
  WT_ASSIGN(const Json stored, schemas::parse_versioned(record, "an entry of the audit log", kAuditFormat));
  const Json& entry = stored["entry"];
  if (entry["id"].text().empty() || entry["details"].type() != Json::Type::kObject)
    return base::fail("an entry of the audit log is damaged");
  return AuditEntry{.id = entry["id"].text(),
                    .time_ms = entry["time_ms"].integer(),
                    .user = entry["user"].text(),
                    .host = entry["host"].text(),
                    .forwarded_for = entry["forwarded_for"].text(),
                    .node = entry["node"].text(),
                    .action = entry["action"].text(),
                    .subject = entry["subject"].text(),
                    .details = entry["details"],
                    .outcome = entry["outcome"].text(),
                    .error = entry["error"].text()};
}

AuditFilter::AuditFilter(std::string_view text) {
  for (const std::string_view word : base::split(text, ' ')) {
    if (!word.empty()) words_.push_back(base::to_lower(word));
  }
}

bool AuditFilter::selects(const AuditEntry& entry) const {
  if (words_.empty()) return true;
  const std::pair<std::string_view, const std::string&> fields[] = {
      {"user:", entry.user},     {"host:", entry.host},       {"node:", entry.node},
      {"action:", entry.action}, {"subject:", entry.subject}, {"outcome:", entry.outcome}};
  std::string all = entry.forwarded_for + '\n' + entry.error + '\n';
  for (const auto& [label, value] : fields) all += value + '\n';
  for (const std::string& key : entry.details.keys()) all += key + '\n';
  append_texts(entry.details, all);
  all = base::to_lower(all);
  return std::ranges::all_of(words_, [&](const std::string& word) {
    for (const auto& [label, value] : fields) {
      if (!word.starts_with(label)) continue;
      const std::string wanted = word.substr(label.size());
      const std::string actual = base::to_lower(value);
      // A request may name a source or sink with or without its pipeline.
      return wanted == actual ||
             (label == "subject:" && (actual.ends_with("." + wanted) || wanted.ends_with("." + actual)));
    }
    return all.contains(word);
  });
}

}  // namespace app
