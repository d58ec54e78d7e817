#pragma once

#include <set>

#include "sinks/opensearch/client.h"
#include "sinks/opensearch/names.h"

namespace sinks::opensearch {

/// Keeps an owner's records, claim and requests in an index of their own, and fences the workers that it has replaced.
///
/// One document, the *head*, has the claim and lists the records. It is only ever changed on the condition that it is
/// as this worker last left it. Small records are in the head itself. A larger one gets a new document each time, which
/// counts only once the head names it. So a store takes effect as a whole, and a late one not at all.
///
/// A claim writes to each index through an alias of its own, and the next claim removes those aliases.
class StateIndex {
 public:
  StateIndex(Client& client, std::string owner) : client_(client), owner_(std::move(owner)), names_(owner_) {}

  // As in keyed::Target.
  base::Result<keyed::StateRecords> claim();
  base::Result<> store(std::span<const std::pair<std::string, std::string>> records);
  base::Result<> check_claim();
  base::Result<keyed::StateRecords> load();
  base::Result<std::vector<std::string>> requests();
  base::Result<> set_request(const std::string& request, bool is_wanted);

  /// Gives this claim a write alias for each of the copies that has none yet.
  base::Result<> open_for_writes(std::span<const keyed::CopyWrites> batch);
  [[nodiscard]] std::string write_alias(const keyed::Copy& copy) const { return names_.write_alias(claim_, copy.id); }
  /// Actions that change nothing, and fail an `_aliases` request if another worker has claimed since.
  [[nodiscard]] std::vector<base::Json> alias_guard() const;

 private:
  /// One of the two is empty.
  struct Record {
    std::string text;
    std::string document;
  };
  using Records = std::map<std::string, Record>;

  struct Document {
    base::Json source;      ///< Null if there is no such document.
    std::string condition;  ///< The query that has a write fail if the document has changed since.
  };

  [[nodiscard]] std::string state_alias() const { return names_.write_alias(claim_, "state"); }
  [[nodiscard]] base::Failure failure_of(const ServerError& error, std::string_view action) const;

  base::Result<> create();
  base::Result<Document> get(std::string_view id, std::string_view query = "");
  base::Result<> put_head(Records records);
  /// Nothing if a record's document is gone, as when it has just been superseded. `fetched` keeps texts by document.
  base::Result<std::optional<keyed::StateRecords>> fetch(const Records& records,
                                                         std::map<std::string, std::string>& fetched);
  base::Result<> send_bulk(std::string lines, size_t actions);
  base::Result<> remove_earlier_claims();
  base::Result<> delete_unused();
  static Records records_of(const base::Json& head);

  Client& client_;
  const std::string owner_;
  const OwnerNames names_;

  std::string claim_;           ///< Random. Empty until claim().
  std::string head_condition_;  ///< As this worker last left the head.
  Records records_;
  uint64_t documents_made_ = 0;
  std::vector<std::string> unused_;  ///< Documents that no head names, or will.
  std::set<std::string> opened_;     ///< The copies that have a write alias.
};

}  // namespace sinks::opensearch
