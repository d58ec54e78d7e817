#pragma once

#include "connectors/row_store/row_store.h"
#include "tests/sim/pipeline/world.h"

namespace sim::pipeline {

/// The files of one node's row store. A crash loses some of the writes since the last sync, from the end.
class MemoryStoreFiles {
 public:
  explicit MemoryStoreFiles(World& world) : world_(world) {}

  /// For RowStore::open(). The folder is real and stays empty, and the files go when the RowStore removes it.
  base::Result<std::unique_ptr<base::BulkStore>> open(const std::filesystem::path& folder,
                                                      base::BulkStore::CompactionFilter filter);

 private:
  class Store;
  using Entries = std::map<std::string, std::string, std::less<>>;

  World& world_;
  Entries durable_;
  std::vector<Entries> unsynced_;  ///< Each write since then.
};

}  // namespace sim::pipeline
