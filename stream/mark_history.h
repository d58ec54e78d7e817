#pragma once

#include "stream/client/client.h"
#include "stream/marks.h"

namespace stream {

/// A source writes a checkpoint at least once in this many commit marks.
inline constexpr int64_t kCheckpointInterval = 1000;

/// A deposed source gets only a few marks in after its successor's claim, because it stops at the first one that does
/// not land right behind its last. So a checkpoint counts if this many records before it do not void it.
inline constexpr int64_t kClaimLookBack = 64;

/// Folds a source's marks below `end`, reading back only as far as the last checkpoint.
base::Result<MarkState> read_marks(const Client& client, std::string_view source, int64_t end);

}  // namespace stream
