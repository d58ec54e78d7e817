#include "connectors/log/gaps.h"

namespace connectors {

base::Result<> write_gap(const stream::Client& client, const SourceSpec& spec, std::string_view id, stream::Gap gap) {
  if (gap.ops.empty() || gap.ops.contains(static_cast<char>(schemas::Op::kInsert))) {
    for (const schemas::TableName& table : gap.tables) {
      if (const OutboxSpec* outbox = spec.outbox_of({.name = table})) gap.topics.push_back(outbox->topic.pattern());
    }
  }
  return stream::write_gap(client, spec.name, id, gap);
}

}  // namespace connectors
