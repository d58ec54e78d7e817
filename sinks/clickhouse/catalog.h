#pragma once

#include "sinks/clickhouse/client.h"
#include "sinks/keyed/target.h"

namespace sinks::clickhouse {

struct ListedCopy {
  keyed::FoundCopy copy;
  std::string table_uuid;
};

/// One owner's tables and views, which their comments tell from all others. Its functions are those of keyed::Target.
class Catalog {
 public:
  using ClaimCheck = std::function<base::Result<>()>;

  Catalog(Client& client, std::string owner, bool replaces_existing)
      : client_(client), owner_(std::move(owner)), replaces_existing_(replaces_existing) {}

  /// Gives whether the place has anything.
  base::Result<bool> check_place(const keyed::Copy& copy);
  base::Result<> create(const keyed::Copy& copy);
  base::Result<> alter(const keyed::Copy& from, const keyed::Copy& to);
  /// Makes the view under a name with the claim's token, calls `check_claim`, and then moves it to its place. A
  /// successor drops that name, so a replaced worker has nothing to move.
  base::Result<> publish(const keyed::Copy& copy, const std::string& token, const ClaimCheck& check_claim);
  /// Drops what earlier claims have staged.
  base::Result<> drop_staged(const ClaimCheck& check_claim);
  base::Result<std::vector<ListedCopy>> list_copies();
  base::Result<> drop(const keyed::FoundCopy& copy);

 private:
  /// A table or view of the database.
  struct Relation {
    std::string name;
    bool is_view = false;
    base::Json label;  ///< Null unless a sink has made it, under this name.
    std::string uuid;
  };

  base::Result<std::vector<Relation>> find(const std::string& condition);
  [[nodiscard]] bool is_own(const Relation& relation) const { return relation.label["owner"].text() == owner_; }
  /// Starts the names of the owner's staged views.
  base::Result<std::string> staged_prefix();
  base::Result<> drop_marked_columns(const keyed::Copy& copy);

  Client& client_;
  const std::string owner_;
  const bool replaces_existing_;
  std::string staged_prefix_;
};

}  // namespace sinks::clickhouse
