#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "rules/lookup.h"
#include "schemas/position.h"
#include "stream/client/message.h"

/// What goes into a hook's lookups for one event, and what comes out. No I/O.
namespace sinks::hook {

/// The transaction that a database must show before it is asked about an event.
struct CommitPoint {
  /// In the place of an LSN that is not known: all that the source has committed so far.
  static constexpr schemas::Lsn kEverything{UINT64_MAX};

  uint32_t xid = 0;                     ///< Zero if there is none, as for a copied row.
  schemas::Lsn lsn;                     ///< Zero if there is nothing to wait for.
  base::Instant read_at = base::now();  ///< It had committed by then.

  /// Of an event in a table's topic, in any format, given the record's value and the LSN of its position.
  static CommitPoint of_change(std::string_view event, schemas::Lsn lsn);
  /// Of a record in a plain topic. Only one that a source has written names a transaction.
  static CommitPoint of_plain(const stream::Message& record);
};

/// The values of one lookup's placeholders, as rules::BoundTemplate gives them.
struct LookupArguments {
  std::vector<std::string> types;
  std::vector<std::optional<std::string>> values;
};

struct LookupRequest {
  std::vector<LookupArguments> arguments;  ///< For each of the hook's lookups.
  CommitPoint commit;
  bool is_plain = false;  ///< It is for a plain topic's record, whose values have whatever types its writer chose.
};

/// A result for each of the hook's lookups, or else an error that concerns this event alone.
using LookupOutcome = base::Result<rules::LookupResults>;

/// What rules and templates must be bound to before they see these results. Equal shapes mostly have equal pointers.
rules::LookupShapes shapes_of(const rules::LookupResults& results);

/// An event's JSON object with the member `lookups` added.
std::string with_lookups(std::string_view event, const rules::LookupResults& results);

}  // namespace sinks::hook
