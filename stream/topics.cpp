#include "stream/topics.h"

#include <algorithm>
#include <cctype>

#include "base/text/encoding.h"

namespace stream {
namespace {

constexpr size_t kMaxTopicName = 249;
constexpr size_t kHashBytes = 8;

void append_escaped(std::string& out, std::string_view name) {
  for (const char& letter : name) {
    if (letter == '_' || (letter > 0 && std::isalnum(letter) != 0)) {
      out += letter;
    } else {
      out += '-';
      base::append_hex(out, std::string_view(&letter, 1));
    }
  }
}

std::string shortened(const std::string& topic) {
  if (topic.size() <= kMaxTopicName) return topic;
  // Escaping never puts two hyphens in a row.
  std::string ending = "--";
  base::append_hex(ending, base::sha256(topic).substr(0, kHashBytes));
  return topic.substr(0, kMaxTopicName - ending.size()) + ending;
}

}  // namespace

std::string table_topic(std::string_view source, const schemas::TableName& table) {
  std::string topic = fmt::format("{}.", source);
  append_escaped(topic, table.schema);
  topic += '.';
  append_escaped(topic, table.table);
  return shortened(topic);
}

bool is_topic_name(std::string_view name) {
  const auto is_legal = [](char letter) {
    return (letter > 0 && std::isalnum(letter) != 0) || std::string_view("._-").contains(letter);
  };
  return !name.empty() && name.size() <= kMaxTopicName && name != "." && name != ".." &&
         std::ranges::all_of(name, is_legal);
}

std::string schema_changes_topic(std::string_view source) { return fmt::format("_waltide.{}.schema-changes", source); }

std::string side_topic(std::string_view audience, std::string_view table_topic) {
  return shortened(fmt::format("{}{}.{}", kSideTopicPrefix, audience.empty() ? "_removals" : audience, table_topic));
}

std::string marks_topic(std::string_view source) { return fmt::format("_waltide.{}.marks", source); }

std::string schemas_topic(std::string_view source) { return fmt::format("_waltide.{}.schemas", source); }

base::Result<> create_source_topics(const Client& client, std::string_view source) {
  const std::string largest = std::to_string(kMaxRecordBytes);
  const NewTopic topics[] = {
      {marks_topic(source),
       1,
       -1,
       {{"retention.ms", "-1"}, {"segment.bytes", "67108864"}, {"max.message.bytes", largest}}},
      {schemas_topic(source),
       1,
       -1,
       {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}, {"max.message.bytes", largest}}},
  };
  WT_TRY(client.create_topics(topics));
  return {};
}

}  // namespace stream
