#pragma once

#include "sinks/clickhouse/client.h"
#include "sinks/keyed/target.h"

namespace sinks::clickhouse {

/// One owner's tables and views, which their comments tell from all others. Its functions are those of keyed::Target.
class Catalog {
 public:
  Catalog(Client& client, std::string owner, bool replaces_existing)
      : client_(client), owner_(std::move(owner)), replaces_existing_(replaces_existing) {}

  /// Gives whether the place has anything.
  base::Result<bool> check_place(const keyed::Copy& copy);
  base::Result<> create(const keyed::Copy& copy);
  base::Result<> alter(const keyed::Copy& from, const keyed::Copy& to);
  base::Result<> publish(const keyed::Copy& copy);
  base::Result<std::vector<keyed::FoundCopy>> list_copies();
  base::Result<> drop(const keyed::FoundCopy& copy);

 private:
  /// A table or view of the database.
  struct Relation {
    std::string name;
    bool is_view = false;
    base::Json label;  ///< Null unless a sink has made it, under this name.
  };

  base::Result<std::vector<Relation>> find(const std::string& condition);
  [[nodiscard]] bool is_own(const Relation& relation) const { return relation.label["owner"].text() == owner_; }
  base::Result<> drop_marked_columns(const keyed::Copy& copy);

  Client& client_;
  const std::string owner_;
  const bool replaces_existing_;
};

}  // namespace sinks::clickhouse
