#include "schemas/formats/debezium/format.h"

#include <cctype>

namespace schemas::debezium {

std::string Format::topic_of(const TableName& table) const {
  constexpr size_t kMaxTopicName = 249;
  std::string topic;
  for (const char letter : fmt::format("{}.{}", topic_prefix, table.text())) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x80) {
      topic += std::isalnum(byte) != 0 || letter == '.' || letter == '-' ? letter : '_';
    } else if (byte >= 0xC0) {
      // Java counts a character of four bytes as two.
      topic.append(byte >= 0xF0 ? 2 : 1, '_');
    }
  }
  return topic.substr(0, kMaxTopicName);
}

}  // namespace schemas::debezium
