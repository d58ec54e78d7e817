#pragma once

#include "stream/client/client.h"
#include "stream/marks.h"

namespace stream {

/// A source writes a checkpoint once in this many commit marks, or in twice as many as it has tables if that is more.
inline constexpr int64_t kCheckpointInterval = 1000;

/// A fenced source writes only a few marks after its successor's claim, because it stops at the first one whose offset
/// does not directly follow its previous one. So a checkpoint is valid if none of this many records before it fences
/// it.
inline constexpr int64_t kClaimLookBack = 64;

/// Replays a source's marks below `end`, reading back only as far as the last checkpoint.
base::Result<MarkState> read_marks(const Client& client, std::string_view source, int64_t end);

}  // namespace stream
