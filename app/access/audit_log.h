#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "app/access/audit_entry.h"
#include "app/access/outbox.h"

namespace app {

inline constexpr const char* kAuditTopic = "_waltide.audit";

/// The cluster's record of who did what. Writing never fails and never waits for the brokers. Thread-safe.
class AuditLog {
 public:
  /// Anyone who can connect can be refused, and must not be able to push the other entries out. So of such refusals a
  /// node records this many at once, and then one in each interval.
  static constexpr int kRefusalBurst = 60;
  static constexpr base::Seconds kRefusalInterval{10};

  struct Query {
    std::string filter;
    std::optional<int64_t> before;  ///< A page's `next`. Nothing for the newest entries.
    size_t limit = 0;
  };

  struct Page {
    std::vector<AuditEntry> waiting;  ///< This node's entries that the topic does not have yet, on the first page.
    std::vector<AuditEntry> entries;  ///< Newest first, as are those.
    std::optional<int64_t> next;      ///< A search may stop early, so even a short page can have one.
    std::vector<std::string> warnings;
  };

  /// `node` is what the entries call this process.
  AuditLog(const stream::Client& client, const std::string& data_dir, std::string node);

  /// Call it before acting, and pass what it gives to finish(). If the process ends between the two, the entry is
  /// recorded with an unknown outcome.
  [[nodiscard]] AuditEntry begin(AuditEntry entry);
  void finish(AuditEntry entry, const HttpServer::Reply& reply);
  /// For a caller that had no right to try. The next such entry counts those that were left out.
  void refuse(AuditEntry entry, const HttpServer::Reply& reply);

  base::Result<Page> read(const Query& query);

 private:
  void stamp(AuditEntry& entry) const;
  base::Result<> read_topic(const Query& query, Page& page) const;

  const stream::Client client_;
  const std::string node_;
  Outbox outbox_;

  std::mutex mutex_;
  base::Instant refusals_clear_at_;
  int64_t unrecorded_refusals_ = 0;
};

/// An entry for a request, with who sent it and from where.
AuditEntry audit_entry_of(std::string_view path, const base::Json& request, const std::string& user,
                          const HttpServer::Credentials& sender);

}  // namespace app
