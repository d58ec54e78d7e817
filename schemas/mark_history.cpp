#include "schemas/mark_history.h"

#include "schemas/topics.h"

namespace schemas {

base::Result<MarkState> read_marks(const base::kafka::Admin& admin, const base::kafka::Reader& reader,
                                   std::string_view source, int64_t end) {
  const base::kafka::TopicPartition partition{marks_topic(source), 0};
  WT_ASSIGN(const int64_t earliest, admin.offset_at(partition, base::kafka::kEarliest));
  for (int64_t window = kCheckpointInterval + 2 * kClaimLookBack;; window *= 4) {
    const int64_t start = std::max(earliest, end - window);
    MarkState state;
    WT_TRY(reader.scan({{partition, start}}, {{partition, end}}, [&](const auto& message) -> base::Result<> {
      WT_ASSIGN(const Mark mark, decode_mark(message.value()));
      state.apply(message.offset(), mark);
      return {};
    }));
    if (start == earliest || state.checkpoint_offset() >= start + kClaimLookBack) return state;
  }
}

}  // namespace schemas
