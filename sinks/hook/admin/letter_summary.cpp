#include "sinks/hook/admin/letter_summary.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "rules/change.h"

namespace sinks::hook {
namespace {

using base::Json;

/// Ids are long runs of digits, in which a shorter number, such as a status or a key, would match by chance.
constexpr size_t kShortestNumberInId = 8;

/// Debezium's format can wrap an event or a key with its schema.
Json payload_of(const Json& value) { return value.has("schema") && value.has("payload") ? value["payload"] : value; }

std::string plain_key_text(std::string_view key) {
  if (base::is_utf8(key)) return std::string(key);
  std::string hex = "0x";
  base::append_hex(hex, key);
  return hex;
}

std::string row_key_text(std::string_view key) {
  const Json whole = Json::parse(key).value_or(Json());
  const Json columns = payload_of(whole);
  if (columns.type() != Json::Type::kObject) return plain_key_text(key);
  std::vector<std::string> pairs;
  pairs.reserve(columns.keys().size());
  for (const std::string& name : columns.keys()) {
    const Json& value = columns[name];
    pairs.push_back(name + "=" + (value.type() == Json::Type::kString ? value.text() : value.dump()));
  }
  return base::join(pairs, ", ");
}

std::string operation_text(const std::string& code) {
  if (code.empty()) return {};
  const auto op = static_cast<schemas::Op>(code[0]);
  return op == schemas::Op::kRead ? "copy" : std::string(rules::op_name(op));
}

/// A key's `column=value` must be all of one, and a number must not be part of a longer one. A final `*` stands for
/// any rest.
bool has_word(std::string_view text, std::string_view word) {
  const bool is_pair = word.contains('=');
  const bool is_open = word.ends_with('*') || word.ends_with('=');
  if (word.size() > 1 && word.ends_with('*')) word.remove_suffix(1);
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const char before = at == 0 ? ' ' : text[at - 1];
    const std::string_view rest = text.substr(at + word.size());
    const bool starts = is_pair ? before == ' ' : !is_digit(before) || !is_digit(word.front());
    const char after = rest.empty() ? ' ' : rest.front();
    const bool ends = is_pair ? after == ' ' || rest.starts_with(", ") : !is_digit(after) || !is_digit(word.back());
    if (starts && (ends || is_open)) return true;
  }
  return false;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

LetterSummary LetterSummary::of(int64_t number, const Json& letter, std::string_view record_key) {
  LetterSummary summary{
      .number = number, .id = letter["id"].text(), .topic = letter["topic"].text(), .error = letter["error"].text()};
  summary.key = letter.has("event") ? row_key_text(record_key) : plain_key_text(record_key);
  const Json event = payload_of(letter["event"]);
  summary.operation = operation_text(event["op"].text());
  if (const Json& source = event["source"]; source.has("table"))
    summary.table = source["schema"].text() + "." + source["table"].text();
  return summary;
}

void LetterSummary::add_to_json(Json& object) const {
  object.set("number", number);
  object.set("id", id);
  object.set("topic", topic);
  object.set("table", text_or_null(table));
  object.set("operation", text_or_null(operation));
  object.set("key", text_or_null(key));
  object.set("error", error);
}

LetterFilter::LetterFilter(std::string_view text) {
  for (const std::string_view word : base::split(text, ' ')) {
    if (!base::trim(word).empty()) words_.push_back(base::to_lower(base::trim(word)));
  }
}

bool LetterFilter::matches(const LetterSummary& letter) const {
  const std::string id = base::to_lower(letter.id);
  const std::string rest = base::to_lower(
      fmt::format("{} {} {} {} {}", letter.topic, letter.table, letter.operation, letter.key, letter.error));
  return std::ranges::all_of(words_, [&](const std::string& word) {
    const bool is_short_number =
        word.size() < kShortestNumberInId && word.find_first_not_of("0123456789") == std::string::npos;
    return has_word(rest, word) || (!is_short_number && id.contains(word));
  });
}

}  // namespace sinks::hook
