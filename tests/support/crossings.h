#pragma once

#include "tests/support/database.h"
#include "tests/support/endpoint.h"

namespace support {

/// What a hook with `becomes: stock < 10` and `resolved` should send, as a trigger on the table records it.
class Crossings {
 public:
  /// The table has the integer columns `id`, `stock` and `version`, under those names for now. Each update of a row
  /// must raise its version. The records are in schema `audit`, which the pipeline should leave out.
  Crossings(Database& database, const std::string& table);

  /// Names the first crossing that the endpoint lacks, has too many or has out of order. Empty if there is none.
  std::string difference(const Endpoint& endpoint);
  [[nodiscard]] int64_t count();

 private:
  Database& database_;
};

}  // namespace support
