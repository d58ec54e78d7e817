#include "tests/sim/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace sim {
namespace {

constexpr int64_t kKeys = 7;

std::optional<std::pair<int64_t, int64_t>> writer_and_number(std::string_view value) {
  const size_t colon = value.find(':');
  if (!value.starts_with('w') || colon == std::string_view::npos) return std::nullopt;
  const auto writer = base::parse_number<int64_t>(value.substr(1, colon - 1));
  const auto number = base::parse_number<int64_t>(value.substr(colon + 1, value.find('.') - colon - 1));
  return writer && number ? std::optional(std::pair(*writer, *number)) : std::nullopt;
}

std::string_view brief(std::string_view value) {
  return value.starts_with('w') ? value.substr(0, value.find('.')) : "a record";
}

}  // namespace

std::string History::value_of(int64_t writer, int64_t n, size_t padding) {
  return fmt::format("w{}:{}{:.<{}}", writer, n, "", padding + 1);
}

std::string History::key_of(std::string_view value) {
  return std::to_string(writer_and_number(value).value().second % kKeys);
}

void History::record_value(std::string_view observer, int64_t offset, const std::string& value) {
  const auto [known, is_new] = values_.try_emplace(offset, value);
  if (known->second != value) {
    throw Violation(fmt::format("two values at one offset: {} has {} at offset {} of {}, which held {}", observer,
                                brief(value), offset, name_, brief(known->second)));
  }
  const auto identity = is_new ? writer_and_number(value) : std::nullopt;
  if (!identity) return;
  const auto [place, is_first] = offsets_.try_emplace(*identity, offset);
  if (!is_first) {
    throw Violation(fmt::format("a record is repeated: {} is at offsets {} and {} of {}", brief(value), place->second,
                                offset, name_));
  }
  const auto in_order = [](auto earlier, auto later) {
    return earlier->first.first != later->first.first || earlier->second < later->second;
  };
  if ((place != offsets_.begin() && !in_order(std::prev(place), place)) ||
      (std::next(place) != offsets_.end() && !in_order(place, std::next(place)))) {
    throw Violation(fmt::format("a record is out of order: {} at offset {} of {}", brief(value), offset, name_));
  }
}

void History::acknowledged(int64_t offset, const std::string& value) {
  if (offset < 0) throw Violation(fmt::format("{} was acknowledged in {} without an offset", brief(value), name_));
  ++acknowledgements_;
  record_value("an acknowledgement", offset, value);
}

void History::read(std::string_view reader, int64_t from, int64_t to, const Records& records) {
  int64_t next = from;
  const auto check_gap = [&](int64_t until) {
    if (until < next)
      throw Violation(fmt::format("{} went back from offset {} to {} in {}", reader, next, until, name_));
    if (until > next && !compacted_)
      throw Violation(fmt::format("a record is lost: {} lacks offset {} of {}", reader, next, name_));
  };
  for (const auto& [offset, value] : records) {
    check_gap(offset);
    record_value(reader, offset, value);
    next = offset + 1;
  }
  check_gap(to);
}

void History::read_whole(std::string_view reader, int64_t start, const Records& records) {
  if (start > trimmed_)
    throw Violation(fmt::format("a record is lost: {} begins {} at offset {}", reader, name_, start));
  read(reader, start, std::max({start, end(), records.empty() ? 0 : records.back().first + 1}), records);
  if (!compacted_) return;
  std::map<std::string, int64_t> lacking;
  for (const auto& [offset, value] : values_) {
    if (writer_and_number(value)) lacking[key_of(value)] = offset;
  }
  for (const auto& [offset, value] : records)
    std::erase_if(lacking, [&](const auto& last) { return last.second == offset; });
  if (lacking.empty()) return;
  throw Violation(fmt::format("a record is lost: {} lacks offset {} of {}, the last of its key", reader,
                              lacking.begin()->second, name_));
}

void OffsetHistory::fetched(int64_t offset) const {
  if (offset >= acknowledged_ && offset <= attempted_) return;
  throw Violation(
      fmt::format("a committed offset is not kept: the group is at {}, after {} was acknowledged and {} sent", offset,
                  acknowledged_, attempted_));
}

}  // namespace sim
