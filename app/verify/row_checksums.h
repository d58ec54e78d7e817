#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

#include "base/result.h"
#include "schemas/value.h"

namespace app::verify {

uint64_t hash_of(const schemas::Cell& cell);
uint64_t hash_of(schemas::Row row);

/// One side's rows, in any order, as keys and hashes. It keeps a checksum for each range of the keys' hashes in memory,
/// and the keys in a temporary file.
class RowChecksums {
 public:
  RowChecksums();

  /// `note` is only kept for compare().
  base::Result<> add(std::string_view key, uint64_t row_hash, std::string_view note = "");

  /// Visits each key whose rows differ between the two, in no particular order, holding at most about `most_keys`. Its
  /// note is from `one`, or from `other` if `one` lacks the key. It is empty if `one` has the key more than once.
  static base::Result<> compare(
      RowChecksums& one, RowChecksums& other, size_t most_keys,
      const std::function<base::Result<>(const std::string& key, const std::string& note)>& visit);

 private:
  struct Checksum {
    uint64_t rows = 0;
    uint64_t sum = 0;

    bool operator==(const Checksum&) const = default;
  };

  base::Result<> spill();
  base::Result<> replay(
      const std::function<void(std::string_view key, uint64_t row_hash, std::string_view note)>& visit);

  std::vector<Checksum> ranges_;
  std::string buffer_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace app::verify
