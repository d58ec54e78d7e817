#include "stream/mark_history.h"

#include "stream/topics.h"

namespace stream {

base::Result<MarkState> read_marks(const Client& client, std::string_view source, int64_t end) {
  const TopicPartition partition{marks_topic(source), 0};
  WT_ASSIGN(const int64_t earliest, client.offset_at(partition, kEarliest));
  for (int64_t window = kCheckpointInterval + 2 * kClaimLookBack;; window *= 4) {
    const int64_t start = std::max(earliest, end - window);
    MarkState state;
    WT_TRY(client.scan({{partition, start}}, {{partition, end}}, [&](const auto& message) -> base::Result<> {
      WT_ASSIGN(const Mark mark, decode_mark(message.value()));
      state.apply(message.offset(), mark);
      return {};
    }));
    if (start == earliest || state.checkpoint_offset() >= start + kClaimLookBack) return state;
  }
}

}  // namespace stream
