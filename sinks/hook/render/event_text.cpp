#include "sinks/hook/render/event_text.h"

namespace sinks::hook {

base::Failure foreign(const Event& event) {
  return base::fail("the record at offset {} of partition {} was not written by a Waltide source", event.offset,
                    event.partition.partition)
      .fix("let nothing else write to topic {}", event.partition.topic);
}

base::Result<> make_update(Event& event, std::optional<std::string_view> old_row) {
  if (!event.supplement.empty()) {
    // A row may have members with these names too, but the envelope's own are the first and the last.
    constexpr std::string_view kBefore = R"({"before":null)";
    constexpr std::string_view kOp = R"("op":"c")";
    const size_t before = event.value.find(kBefore);
    const size_t op = event.value.rfind(kOp);
    if (before == std::string::npos || op == std::string::npos || !old_row) return foreign(event);
    event.value.replace(op, kOp.size(), R"("op":"u")");
    event.value.replace(before, kBefore.size(), fmt::format(R"({{"before":{})", *old_row));
    return {};
  }
  constexpr std::string_view kInsertStart = R"("op":"c","before":null)";
  const size_t at = event.value.find(kInsertStart);
  if (at == std::string::npos || !old_row) return foreign(event);
  event.value.replace(at, kInsertStart.size(), fmt::format(R"("op":"u","before":{})", *old_row));
  return {};
}

std::string with_flag(std::string_view event, std::string_view flag) {
  return fmt::format(R"({},"{}":true}})", event.substr(0, event.rfind('}')), flag);
}

base::Error render_error_of(base::Error error, std::string_view subject) {
  error.kind = base::ErrorKind::kPermanent;
  error.fix += fmt::format("{}set dead_letter to move such events aside", error.fix.empty() ? "" : "; or ");
  return base::within(std::move(error), "{}", subject).error();
}

}  // namespace sinks::hook
