#include "stream/event_record.h"

#include <charconv>

#include "base/text/text.h"

namespace stream {

base::Result<schemas::Stamp> stamp_of(const Message& message) {
  std::string_view position;
  std::string_view meta;
  broker::for_each_header(message.record().encoded_headers, [&](const broker::RecordHeader& header) {
    if (header.name == schemas::kPositionHeader) position = header.value.value_or("");
    if (header.name == schemas::kMetaHeader) meta = header.value.value_or("");
  });
  base::Result<schemas::Stamp> stamp = schemas::Stamp::parse(position, meta);
  if (stamp) return stamp;
  return base::within(stamp.error(), "topic {}, partition {}, offset {}", message.topic(), message.partition(),
                      message.offset());
}

std::optional<std::string_view> routed_id(const Message& message) {
  if (!message.header(schemas::kLogHeader)) return std::nullopt;
  const std::optional<std::string_view> given = message.header(schemas::kIdHeader);
  return given ? given : message.header(schemas::kOutboxIdHeader);
}

std::string transaction_id(std::string_view source, const schemas::Position& position, int64_t commit_ms) {
  // As in an event's id, the generation and the time tell apart the transactions that a restore gives the same LSN.
  return fmt::format("{}-{:016X}-tx{}{}-t{}", source, position.lsn.value,
                     position.from_copy() ? std::to_string(position.ordinal) : "",
                     position.generation > 1 ? fmt::format("-g{}", position.generation) : "", commit_ms);
}

std::optional<int64_t> commit_time(std::string_view event) {
  // Neither can be part of a string, in which a quote has a backslash before it.
  constexpr std::string_view kSource = R"("source":{)";
  constexpr std::string_view kTime = R"("ts_ms":)";
  const size_t time = event.find(kTime, event.rfind(kSource));
  if (time == std::string_view::npos) return std::nullopt;
  event.remove_prefix(time + kTime.size());
  int64_t unix_ms = 0;
  return std::from_chars(event.begin(), event.end(), unix_ms).ec == std::errc() ? std::optional(unix_ms) : std::nullopt;
}

std::optional<int64_t> commit_time(const Message& event) {
  if (!event.value().starts_with('\0')) return commit_time(event.value());
  return base::parse_number<int64_t>(event.header(schemas::kCommitTimeHeader).value_or(""));
}

void CommitTimes::add(const schemas::Position& position, const Message& event) {
  if (position.from_copy()) return;
  if (times_.empty() || position.lsn != last_) {
    const std::optional<int64_t> unix_ms = commit_time(event);
    if (!unix_ms) return;
    last_ = position.lsn;
    if (times_.empty() || times_.back().first != *unix_ms) times_.emplace_back(*unix_ms, 0);
  }
  ++times_.back().second;
}

}  // namespace stream
