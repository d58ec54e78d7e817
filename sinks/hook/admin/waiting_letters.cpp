#include "sinks/hook/admin/waiting_letters.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/text/command_text.h"
#include "base/text/text.h"
#include "sinks/hook/admin/letter_lock.h"
#include "sinks/hook/state/dead_letters.h"

namespace sinks::hook {
namespace {

using base::Json;
using base::Result;
using stream::Message;

constexpr size_t kQuotedIdBytes = 200;
constexpr size_t kLettersInRecord = 1000;

/// Each control record is named after the first of its letters, so that none overwrites another.
std::string settled_prefix(const SinkSpec& spec) { return "settled/" + spec.full_name() + "/"; }

/// In rising order. None for a record that has been cleared.
std::vector<int64_t> settled_in(const Json& body) {
  if (!body.has("offset")) return {};
  std::vector<int64_t> numbers(body["others"].items().size() + 1, body["offset"].integer());
  std::ranges::transform(body["others"].items(), numbers.begin() + 1, &Json::integer);
  return numbers;
}

/// The numbers of the letters that were retried or dropped, but stay in the topic behind one that was not.
std::set<int64_t> settled_letters(const stream::ControlLog& control, const SinkSpec& spec) {
  std::set<int64_t> all;
  for (const auto& [key, control_record] : control.with_prefix(settled_prefix(spec))) {
    const std::vector<int64_t> numbers = settled_in(control_record.body);
    all.insert(numbers.begin(), numbers.end());
  }
  return all;
}

bool selects(const LetterSelection& selection, const LetterSummary& letter) {
  return (selection.ids.empty() || selection.ids.contains(letter.id)) &&
         (selection.numbers.empty() || selection.numbers.contains(letter.number)) &&
         (!selection.below || letter.number < *selection.below) && selection.filter.matches(letter);
}

base::Failure refusal(const SinkSpec& spec, std::string_view cause) {
  return base::fail("nothing was done, since sink {} has {}", spec.name, cause)
      .fix("look at the letters again, in the console or with `{}`",
           base::waltide_command("dead list {}", spec.full_name()));
}

/// A page of whole parts could take hundreds of megabytes.
Json outline_of_part(const Json& part) {
  return Json::object(
      {{"id", part["id"]}, {"part", part["part"]}, {"last", part["last"]}, {"events", part["changes"].items().size()}});
}

}  // namespace

Result<> WaitingLetters::visit(const std::function<Result<>(const Message&)>& visit_letter) {
  WT_ASSIGN(const auto topics, catalog_.client().topics());
  if (!topics.contains(dead_letter_topic(spec_))) return {};
  const std::set<int64_t> settled = settled_letters(catalog_.control(), spec_);
  return Journal::scan(catalog_.client(), dead_letter_topic(spec_), [&](const Message& record) {
    return settled.contains(record.offset()) ? Result<>() : visit_letter(record);
  });
}

Result<WaitingLetters::Page> WaitingLetters::list(const LetterFilter& filter, size_t skip, size_t limit) {
  Page page;
  WT_TRY(visit([&](const Message& record) -> Result<> {
    ++page.total;
    page.below = record.offset() + 1;
    const bool is_on_page = std::cmp_greater_equal(page.matching, skip) && page.oldest.size() < limit;
    if (is_on_page || !filter.matches_all()) {
      WT_ASSIGN(Json letter, parse_dead_letter(record));
      const LetterSummary summary = LetterSummary::of(record.offset(), letter, record.key());
      if (!filter.matches(summary)) return {};
      if (letter.has("transaction")) letter.set("transaction", outline_of_part(letter["transaction"]));
      if (is_on_page) summary.add_to_json(page.oldest.emplace_back(std::move(letter)));
    }
    ++page.matching;
    return {};
  }));
  return page;
}

Result<WaitingLetters::Choice> WaitingLetters::choose(const LetterSelection& selection, LetterLock& lock) {
  Choice choice;
  std::set<std::string> unknown_ids = selection.ids;
  std::set<std::string> events;
  const auto consider = [&](const Message& record) -> Result<> {
    WT_TRY(lock.keep());
    WT_ASSIGN(const Json letter, parse_dead_letter(record));
    LetterSummary summary = LetterSummary::of(record.offset(), letter, record.key());
    if (!selects(selection, summary)) {
      choice.first_kept = choice.first_kept.value_or(summary.number);
      return {};
    }
    unknown_ids.erase(summary.id);
    choice.numbers.insert(summary.number);
    const std::string event =
        fmt::format("{} {} {} {}", summary.id, summary.topic, letter["partition"].text(), letter["offset"].text());
    if (events.insert(event).second) choice.first_of_events.insert(summary.number);
    if (choice.named.size() < kMostNamed) choice.named.push_back(std::move(summary));
    return {};
  };
  WT_TRY(visit(consider));
  if (!unknown_ids.empty())
    return refusal(spec_, "no dead letter " + base::shell_word(base::abbreviate(*unknown_ids.begin(), kQuotedIdBytes)));
  for (const int64_t number : selection.numbers) {
    if (!choice.numbers.contains(number))
      return refusal(spec_, fmt::format("no dead letter number {}. It may have been retried or dropped", number));
  }
  if (selection.count && *selection.count != std::ssize(choice.numbers)) {
    return refusal(spec_,
                   fmt::format("{} of those dead letters now, and not {}", choice.numbers.size(), *selection.count));
  }
  return choice;
}

Result<> WaitingLetters::send_again(const Choice& choice, LetterLock& lock) {
  Journal retries(catalog_.client(), retry_topic(spec_));
  const stream::TopicPartition letters{dead_letter_topic(spec_), 0};
  const auto queue = [&](const Message& record) -> Result<> {
    WT_TRY(lock.keep());
    return choice.first_of_events.contains(record.offset()) ? retries.append(record.key(), record.value()) : Result<>();
  };
  WT_TRY(
      catalog_.client().scan({{letters, *choice.numbers.begin()}}, {{letters, *choice.numbers.rbegin() + 1}}, queue));
  WT_TRY(lock.keep());
  return retries.flush();
}

Result<> WaitingLetters::remove(const Choice& choice) {
  const int64_t start = choice.first_kept.value_or(*choice.numbers.rbegin() + 1);
  WT_TRY(catalog_.client().delete_records_before({dead_letter_topic(spec_), 0}, start));
  std::vector<Json::Member> control_records;
  const std::vector<int64_t> staying(choice.numbers.lower_bound(start), choice.numbers.end());
  for (size_t at = 0; at < staying.size(); at += kLettersInRecord) {
    const auto part = std::span(staying).subspan(at, std::min(kLettersInRecord, staying.size() - at));
    control_records.emplace_back(settled_prefix(spec_) + std::to_string(part.front()),
                                 Json::object({{"offset", part.front()}, {"others", Json::array_of(part.subspan(1))}}));
  }
  // Every process keeps the control records in memory, so those of letters that have left the topic are cleared.
  for (const auto& [key, control_record] : catalog_.control().with_prefix(settled_prefix(spec_))) {
    const std::vector<int64_t> numbers = settled_in(control_record.body);
    if (!numbers.empty() && numbers.back() < start) control_records.emplace_back(key, Json::object());
  }
  if (!control_records.empty()) WT_TRY(stream::write_control_records(catalog_.client(), control_records));
  return {};
}

Result<WaitingLetters::Settled> WaitingLetters::settle(const LetterSelection& selection, bool sends) {
  WT_ASSIGN(const std::unique_ptr<LetterLock> lock, LetterLock::take(catalog_));
  WT_ASSIGN(Choice choice, choose(selection, *lock));
  if (choice.numbers.empty()) return Settled();
  // Events are sent before their letters are removed, so that a failure in between loses none.
  Result<> done = sends ? send_again(choice, *lock) : lock->keep();
  if (done) done = remove(choice);
  if (!done) {
    return base::within(done.error(), "some of the dead letters may have been {}",
                        sends ? "sent again, though they are still listed" : "dropped");
  }
  return Settled{std::ssize(choice.numbers), std::ssize(choice.first_of_events), std::move(choice.named)};
}

Result<int64_t> count_dead(const stream::Client& client, const stream::ControlLog& control, const SinkSpec& spec) {
  const stream::TopicPartition topic_partition{dead_letter_topic(spec), 0};
  WT_ASSIGN(const int64_t start, client.offset_at(topic_partition, stream::kEarliest));
  WT_ASSIGN(const int64_t end, client.offset_at(topic_partition, stream::kLatest));
  const std::set<int64_t> settled = settled_letters(control, spec);
  return end - start - std::distance(settled.lower_bound(start), settled.end());
}

}  // namespace sinks::hook
