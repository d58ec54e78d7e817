#pragma once

#include <optional>
#include <set>

#include "sinks/hook/admin/letter_summary.h"
#include "sinks/hook/state/catalog.h"

namespace sinks::hook {

class LetterLock;

/// The dead letters that an action is for: those that meet every part that is given.
struct LetterSelection {
  std::set<std::string> ids;  ///< Of events. Each must have a letter.
  std::set<int64_t> numbers;  ///< Each must be that of a letter.
  LetterFilter filter;
  /// New letters have higher numbers. So with both of these from a list, the action is for just what that list counted.
  std::optional<int64_t> below;
  std::optional<int64_t> count;  ///< The action is refused unless it is for this many.
};

/// The dead letters of a hook that have been neither retried nor dropped. For one thread.
class WaitingLetters {
 public:
  /// The catalog must outlive it.
  explicit WaitingLetters(Catalog& catalog) : catalog_(catalog), spec_(catalog.spec()) {}

  struct Page {
    int64_t total = 0;
    int64_t matching = 0;
    int64_t below = 0;               ///< Above the number of every letter that was counted.
    std::vector<base::Json> oldest;  ///< Of those that match and were not skipped, each with its summary.
  };
  base::Result<Page> list(const LetterFilter& filter, size_t skip, size_t limit);

  static constexpr size_t kMostNamed = 100;
  struct Settled {
    int64_t count = 0;
    int64_t events = 0;                ///< Fewer than the letters if an event had several. A retry sends each once.
    std::vector<LetterSummary> named;  ///< The oldest kMostNamed.
  };
  base::Result<Settled> retry(const LetterSelection& selection) { return settle(selection, true); }
  base::Result<Settled> drop(const LetterSelection& selection) { return settle(selection, false); }

 private:
  struct Choice {
    std::set<int64_t> numbers;
    std::set<int64_t> first_of_events;
    std::optional<int64_t> first_kept;
    std::vector<LetterSummary> named;
  };

  base::Result<> visit(const std::function<base::Result<>(const stream::Message&)>& visit_letter);
  base::Result<Choice> choose(const LetterSelection& selection, LetterLock& lock);
  base::Result<> send_again(const Choice& choice, LetterLock& lock);
  base::Result<> remove(const Choice& choice);
  base::Result<Settled> settle(const LetterSelection& selection, bool sends);

  Catalog& catalog_;
  const SinkSpec& spec_;
};

/// How many dead letters wait. Their topic must exist.
base::Result<int64_t> count_dead(const stream::Client& client, const stream::ControlLog& control, const SinkSpec& spec);

}  // namespace sinks::hook
