#pragma once

#include <optional>

#include "schemas/position.h"

/// When a backlog is worth reading through SQL, and in what spans. No I/O.
///
/// Each call to the server decodes again from the slot's restart point, at about a tenth of the cost of new WAL, and
/// the server holds the call's whole result. So spans grow with the distance from that point, up to a limit.
namespace connectors::postgres {

/// A span is this much WAL at most, and a transaction that ends in it began at most kMaxRereadBytes before it.
inline constexpr uint64_t kMaxSpanBytes = 256 << 20;
/// A long transaction holds the restart point back. The stream reads such WAL once, where each span would read it
/// again.
inline constexpr uint64_t kMaxRereadBytes = 1024 << 20;
/// The slot releases WAL only when it is streamed again, so that is done after this much.
inline constexpr uint64_t kMaxRoundBytes = uint64_t{8} << 30;

struct BacklogPosition {
  schemas::Lsn restart;  ///< Where the server must begin to decode.
  schemas::Lsn reached;
  schemas::Lsn end;  ///< Of the server's flushed WAL.
};

/// Whether leaving the stream pays for the WAL that must then be read again.
bool is_worth_leaving_stream(const BacklogPosition& position, uint64_t threshold);

/// What the server holds of a call's result in memory, before it moves all of it to a temporary file.
inline constexpr uint64_t kResultMemoryBytes = 64 << 20;

/// How large that file may grow for a span that ends at `end`. Compressed values come out of the WAL many times as
/// large as they are in it, and such a backlog is streamed.
uint64_t max_temporary_bytes(const BacklogPosition& position, schemas::Lsn end);

/// Where the next span ends, in a round that began at `began`. Nothing if it is time to stream again.
std::optional<schemas::Lsn> next_span_end(const BacklogPosition& position, schemas::Lsn began, uint64_t threshold);

}  // namespace connectors::postgres
