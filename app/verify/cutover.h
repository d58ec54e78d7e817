#pragma once

#include "app/verify/replica.h"

/// The result of preparing a target to replace its source as the application's database.
namespace app::verify {

struct Cutover {
  struct Sequence {
    std::string name;  ///< In the target.
    int64_t value = 0;
  };

  schemas::Lsn lsn;  ///< The target has all that was committed before.
  int64_t tables = 0;
  std::vector<Sequence> sequences;
  std::vector<std::string> not_copied;
  std::vector<std::string> obstacles;  ///< Why the target is not complete.
};

/// Waits until the target has all rows and indexes, and then sets its sequences.
base::Result<Cutover> prepare_cutover(Replica& replica);

}  // namespace app::verify
