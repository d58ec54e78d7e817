#include "sinks/hook/lookup/request.h"

#include <algorithm>

#include "base/text/text.h"
#include "schemas/event.h"

namespace sinks::hook {

CommitPoint CommitPoint::of_change(std::string_view event, schemas::Lsn lsn) {
  // Neither can be part of a string, and the envelope's `source` follows the rows.
  constexpr std::string_view kSource = R"("source":{)";
  constexpr std::string_view kXid = R"("txId":)";
  CommitPoint commit{.lsn = lsn};
  if (const size_t at = event.find(kXid, event.rfind(kSource)); at != std::string_view::npos)
    std::from_chars(event.begin() + at + kXid.size(), event.end(), commit.xid);
  return commit;
}

CommitPoint CommitPoint::of_plain(const stream::Message& record) {
  const auto position = schemas::Position::parse(record.header(schemas::kPositionHeader).value_or(""));
  return {base::parse_number<uint32_t>(record.header(schemas::kXidHeader).value_or("")).value_or(0),
          position ? position->lsn : schemas::Lsn()};
}

rules::LookupShapes shapes_of(const rules::LookupResults& results) {
  rules::LookupShapes shapes(results.size());
  std::ranges::transform(results, shapes.begin(), [](const auto& result) { return result->shape; });
  return shapes;
}

std::string with_lookups(std::string_view event, const rules::LookupResults& results) {
  std::string json(base::trim(event.substr(0, event.rfind('}'))));
  json += json.ends_with('{') ? R"("lookups":{)" : R"(,"lookups":{)";
  for (const auto& result : results)
    json += fmt::format(R"({}"{}":{})", &result == results.data() ? "" : ",", result->shape->name, result->json);
  return json + "}}";
}

}  // namespace sinks::hook
