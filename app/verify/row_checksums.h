#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

#include "base/result.h"

namespace app::verify {

/// One side's rows, in any order, as keys and hashes. It keeps a checksum for each range of the keys' hashes in memory,
/// and the keys in a temporary file.
class RowChecksums {
 public:
  RowChecksums();

  base::Result<> add(std::string_view key, uint64_t row_hash);

  /// Visits each key whose rows differ between the two, in no particular order, holding at most about `most_keys`.
  static base::Result<> compare(RowChecksums& one, RowChecksums& other, size_t most_keys,
                                const std::function<base::Result<>(const std::string&)>& visit);

 private:
  struct Checksum {
    uint64_t rows = 0;
    uint64_t sum = 0;

    bool operator==(const Checksum&) const = default;
  };

  base::Result<> spill();
  base::Result<> replay(const std::function<void(std::string_view key, uint64_t row_hash)>& visit);

  std::vector<Checksum> ranges_;
  std::string buffer_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace app::verify
