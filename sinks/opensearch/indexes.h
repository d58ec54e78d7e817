#pragma once

#include "sinks/opensearch/client.h"
#include "sinks/opensearch/names.h"

namespace sinks::opensearch {

/// Keeps each of an owner's copies as an index, and each place as an alias of one. An index's mapping says whose it is,
/// under `_meta.waltide`.
class Indexes {
 public:
  Indexes(Client& client, const keyed::TargetConfig::Access& access)
      : client_(client), owner_(access.owner), names_(owner_), replaces_existing_(access.replaces_existing) {}

  // As in keyed::Target.
  base::Result<> check_place(const keyed::Copy& copy);
  base::Result<> create(const keyed::Copy& copy);
  base::Result<> alter(const keyed::Copy& from, const keyed::Copy& to);
  /// `actions` go first in the request that moves the alias.
  base::Result<> publish(const keyed::Copy& copy, std::vector<base::Json> actions);
  base::Result<std::vector<keyed::FoundCopy>> list();
  base::Result<> drop(const keyed::FoundCopy& copy);

  /// The type of each field that the user's mapping or an index template has given the copy.
  base::Result<base::Json> user_fields(const keyed::Copy& copy);

 private:
  /// The aliases, mappings and settings of a copy's index.
  base::Result<base::Json> describe(const keyed::Copy& copy);
  /// The same of each index that answers to the copy's place, by name. Fails as check_place() does.
  base::Result<base::Json> occupants(const keyed::Copy& copy);
  base::Result<> put_settings(const keyed::Copy& copy, const base::Json& settings);

  Client& client_;
  const std::string owner_;
  const OwnerNames names_;
  const bool replaces_existing_;
};

}  // namespace sinks::opensearch
