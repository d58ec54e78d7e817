#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text/json.h"

namespace sinks::hook {

/// What a list shows of a dead letter, which is also all that a filter searches.
struct LetterSummary {
  int64_t number = 0;  ///< Its offset in the topic of dead letters. An event that failed twice has two.
  std::string id;      ///< The event's.
  std::string topic;
  std::string table;  ///< Empty for a plain topic's record, as is the operation.
  std::string operation;
  std::string
      key;  ///< As in `tenant=acme, id=42`. A plain record's is as it was written, or in hex if it is not UTF-8.
  std::string error;

  /// `letter` and `record_key` are those of the record at offset `number`.
  static LetterSummary of(int64_t number, const base::Json& letter, std::string_view record_key);
  /// Sets a member for each part.
  void add_to_json(base::Json& object) const;
};

/// Matches the letters whose summaries have every one of its words, whatever the case of their ASCII letters.
class LetterFilter {
 public:
  LetterFilter() = default;
  explicit LetterFilter(std::string_view text);

  [[nodiscard]] bool matches_all() const { return words_.empty(); }
  [[nodiscard]] bool matches(const LetterSummary& letter) const;

 private:
  std::vector<std::string> words_;
};

}  // namespace sinks::hook
