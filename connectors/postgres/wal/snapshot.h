#pragma once

#include "connectors/postgres/wal/pgoutput.h"

namespace connectors::postgres {

/// Which committed transactions a query saw.
class Snapshot {
 public:
  /// Reads the text of pg_current_snapshot().
  static base::Result<Snapshot> parse(std::string_view text);

  /// The stream's ids have 32 bits and wrap around, so `committed` is taken to be within 2^31 of the snapshot.
  [[nodiscard]] bool sees(Xid committed) const;

 private:
  Xid first_unstarted_ = 0;
  std::vector<Xid> running_;
};

}  // namespace connectors::postgres
