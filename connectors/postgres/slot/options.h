#pragma once

#include "connectors/source.h"

namespace connectors::postgres {

/// The owner of a publication and its slot. It is kept in the publication's comment.
struct Owner {
  std::string cluster_id;
  std::string host;      ///< Where that cluster's data folder is, for the people who find the publication.
  std::string data_dir;  ///< Empty if the cluster runs elsewhere.

  bool operator==(const Owner&) const = default;
};

struct Options {
  SourceSpec spec;
  std::string url;
  std::string slot;
  std::string publication;
  std::string store_folder;  ///< For the row store.
  Owner owner;
  bool take_over = false;  ///< Claim a publication that another cluster owns, or follow another server than before.
  /// For a check before the source starts: the NameHistory that its log has. If null, the publication's is used.
  base::Json names;
  /// Likewise: the last version of every table that the log has had.
  std::vector<schemas::TableSchema> logged_tables;
};

}  // namespace connectors::postgres
