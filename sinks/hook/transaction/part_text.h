#pragma once

#include "base/text/json.h"
#include "sinks/hook/transaction/assembler.h"

/// A transaction's id, and a part as JSON: in a request, and in a dead letter. No I/O.
namespace sinks::hook {

/// A part, with what all the parts of its transaction say of that.
struct LabeledPart {
  std::string transaction_id;
  std::string source;  ///< A JSON object.
  TransactionPart part;

  /// The transaction's own id, unless that has several parts.
  [[nodiscard]] std::string request_id() const;
};

LabeledPart label_part(TransactionPart part, std::string_view source, std::string_view database);

/// The change's event, with the flag that its decision calls for.
std::string flagged_event(const TransactionChange& change);

/// `events` has the JSON of each change.
std::string part_body(const LabeledPart& labeled, std::span<const std::string> events);

/// The `transaction` of a dead letter, whose own event is the part's lead.
std::string encode_part(const LabeledPart& labeled);
/// If the lead had a problem, it has one still, until it is tested again.
LabeledPart part_in(const base::Json& letter, std::string_view key);

}  // namespace sinks::hook
