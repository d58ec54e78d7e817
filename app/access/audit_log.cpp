#include "app/access/audit_log.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/logging/log.h"

namespace app {
namespace {

constexpr base::Seconds kAuditReadTimeout{3};
constexpr base::Millis kAuditRetention = std::chrono::days(400);
constexpr int64_t kAuditRetentionBytes = 256 << 20;
constexpr base::Millis kAuditSegmentAge = std::chrono::days(30);
constexpr int64_t kAuditSegmentBytes = 16 << 20;

/// The topic is read backwards in steps of this many records, up to a bound for each query.
constexpr int64_t kAuditStepRecords = 500;
constexpr int64_t kAuditQueryRecords = 20'000;

stream::NewTopic audit_topic() {
  return {kAuditTopic,
          1,
          -1,
          {{"cleanup.policy", "delete"},
           {"retention.ms", std::to_string(kAuditRetention.count())},
           {"retention.bytes", std::to_string(kAuditRetentionBytes)},
           {"segment.ms", std::to_string(kAuditSegmentAge.count())},
           {"segment.bytes", std::to_string(kAuditSegmentBytes)}}};
}

void warn_once(AuditLog::Page& page, std::string warning) {
  if (std::ranges::count(page.warnings, warning) == 0) page.warnings.push_back(std::move(warning));
}

void order_newest_first(std::vector<AuditEntry>& entries) {
  std::ranges::sort(entries, std::greater(), [](const AuditEntry& entry) { return std::tie(entry.time_ms, entry.id); });
}

}  // namespace

AuditEntry audit_entry_of(std::string_view path, const base::Json& request, const std::string& user,
                          const HttpServer::Credentials& sender) {
  constexpr size_t kMostForwardedBytes = 200;
  AuditEntry entry = AuditEntry::of_request(path, request);
  entry.user = user;
  entry.host = sender.host;
  entry.forwarded_for = sender.forwarded_for.substr(0, kMostForwardedBytes);
  // A header can hold any bytes, and JSON cannot.
  std::ranges::replace_if(entry.forwarded_for, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return entry;
}

AuditLog::AuditLog(const stream::Client& client, const std::string& data_dir, std::string node)
    : client_(client.with_timeout(kAuditReadTimeout)),
      node_(std::move(node)),
      outbox_(client, audit_topic(), data_dir + "/outbox/audit") {}

void AuditLog::stamp(AuditEntry& entry) const {
  entry.id = Outbox::new_key();
  entry.time_ms = base::unix_ms();
  entry.node = node_;
}

AuditEntry AuditLog::begin(AuditEntry entry) {
  stamp(entry);
  outbox_.hold({entry.id, entry.encode()});
  return entry;
}

void AuditLog::finish(AuditEntry entry, const HttpServer::Reply& reply) {
  entry.finish(reply);
  base::log_info(
      "audit: {}{}{}{}: {}", entry.action, entry.subject.empty() ? "" : " " + base::Json(entry.subject).dump(),
      entry.user.empty() ? "" : " by " + entry.user, entry.host.empty() ? "" : " from " + entry.host, entry.outcome);
  outbox_.send({entry.id, entry.encode()});
}

void AuditLog::refuse(AuditEntry entry, const HttpServer::Reply& reply) {
  {
    const std::scoped_lock lock(mutex_);
    const base::Instant now = base::now();
    if (refusals_clear_at_ > now + (kRefusalBurst - 1) * kRefusalInterval) {
      if (unrecorded_refusals_++ == 0) base::log_warn("audit: so many requests are refused that some are only counted");
      return;
    }
    refusals_clear_at_ = std::max(refusals_clear_at_, now) + kRefusalInterval;
    if (unrecorded_refusals_ > 0) entry.details.set("unrecorded_refusals", std::exchange(unrecorded_refusals_, 0));
  }
  stamp(entry);
  finish(std::move(entry), reply);
}

base::Result<> AuditLog::read_topic(const Query& query, Page& page) const {
  WT_ASSIGN(const bool exists, client_.has_topic(kAuditTopic));
  if (!exists) return {};
  const stream::TopicPartition partition{kAuditTopic, 0};
  WT_ASSIGN(const int64_t first, client_.offset_at(partition, stream::kEarliest));
  WT_ASSIGN(const int64_t end, client_.offset_at(partition, stream::kLatest));
  const int64_t before = std::min(query.before.value_or(end), end);
  const AuditFilter filter(query.filter);
  // Of an entry that was written twice, the later record counts. So a page also looks at the records just after it.
  std::set<std::string> seen;
  int64_t at = std::min(before + kAuditStepRecords, end);
  while (at > first && page.entries.size() < query.limit && before - at < kAuditQueryRecords) {
    const int64_t from = std::max(first, at - kAuditStepRecords);
    std::map<int64_t, stream::Message, std::greater<>> records;
    WT_TRY(client_.scan({{partition, from}}, {{partition, at}}, [&](const stream::Message& message) {
      records[message.offset()] = message;
      return base::Result<>();
    }));
    at = from;
    for (const auto& [offset, message] : records) {
      if (!seen.emplace(message.key()).second || offset >= before) continue;
      base::Result<AuditEntry> entry = AuditEntry::decode(message.value());
      if (!entry) warn_once(page, "some entries are left out: " + entry.error().text());
      if (!entry || !filter.selects(*entry)) continue;
      if (page.entries.size() == query.limit) {
        at = offset + 1;
        break;
      }
      page.entries.push_back(*std::move(entry));
    }
  }
  if (at > first) page.next = at;
  return {};
}

base::Result<AuditLog::Page> AuditLog::read(const Query& query) {
  Page page;
  if (query.before) {
    WT_TRY(read_topic(query, page));
    order_newest_first(page.entries);
    return page;
  }
  outbox_.flush();
  // Before the topic, so that an entry that moves from the one to the other is not missed.
  const std::vector<Outbox::Record> waiting = outbox_.waiting();
  if (base::Result<> listed = read_topic(query, page); !listed) {
    // Brokers that deny a topic report it as unknown.
    if (listed.error().fix.empty())
      listed.error().fix =
          fmt::format("check that the brokers' ACLs allow this process `all` on topic {}", kAuditTopic);
    if (waiting.empty()) return base::within(listed.error(), "the audit log cannot be read");
    page = {.warnings = {"the audit log cannot be read, so only the entries that wait on this node are shown: " +
                         listed.error().text()}};
  } else if (const std::optional<base::Error> error = outbox_.error()) {
    page.warnings.push_back("the audit log cannot be written, so each node keeps its new entries: " + error->text());
  }
  const AuditFilter filter(query.filter);
  for (const Outbox::Record& record : waiting) {
    base::Result<AuditEntry> entry = AuditEntry::decode(record.value);
    if (entry && filter.selects(*entry) && std::ranges::count(page.entries, record.key, &AuditEntry::id) == 0)
      page.waiting.push_back(*std::move(entry));
  }
  order_newest_first(page.waiting);
  order_newest_first(page.entries);
  return page;
}

}  // namespace app
