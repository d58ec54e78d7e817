#include "connectors/outbox_spec.h"

#include <ranges>

#include "base/text/spelling.h"
#include "base/text/text.h"
#include "stream/topics.h"

namespace connectors {

base::Result<TopicTemplate> TopicTemplate::parse(std::string_view text) {
  TopicTemplate topic;
  std::string_view rest = text;
  for (size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    const size_t close = rest.find("}}", open);
    if (close == std::string_view::npos) break;
    topic.literals.emplace_back(rest.substr(0, open));
    topic.columns.emplace_back(base::trim(rest.substr(open + 2, close - open - 2)));
    rest.remove_prefix(close + 2);
  }
  topic.literals.emplace_back(rest);
  const std::string sample = base::join(topic.literals, "x");
  if (stream::is_topic_name(sample) && !sample.starts_with('_') && std::ranges::count(topic.columns, "") == 0)
    return topic;
  return base::bad_usage("'{}' cannot be a topic's name", text)
      .fix(
          "use letters, digits, dots, hyphens, underscores after the start, and columns as in {{{{ aggregatetype }}}}");
}

std::string TopicTemplate::pattern() const { return base::join(literals, "*"); }

base::Result<> OutboxSpec::check(const schemas::TableSchema& shape) const {
  std::vector<std::pair<std::string, std::string>> used = {{"id", id}, {"key", key}, {"payload", payload}};
  for (const std::string& column : topic.columns) used.emplace_back("topic", column);
  for (const auto& [name, column] : headers) used.emplace_back("headers", column);
  for (const auto& [setting, column] : used) {
    if (shape.follow_column(column)) continue;
    std::vector<std::string> names(shape.columns.size());
    std::ranges::transform(shape.columns, names.begin(), &schemas::Column::name);
    const std::optional<std::string> meant = base::near_miss(column, names);
    return base::fail("outbox {} has no column {}, or that is in exclude_columns", shape.name.text(), column)
        .fix("name the right one in the outbox's `{}`{}", setting, meant ? "; the nearest is " + *meant : "");
  }
  return {};
}

}  // namespace connectors
