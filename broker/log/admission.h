#pragma once

#include <string_view>

#include "broker/log/batch.h"
#include "controller/metadata/topic_config.h"

namespace broker {

/// Validates what a producer sent for one partition against the format and the topic's settings. The returned batch
/// points into `bytes`, and its header has corrected timestamps. Its offset and leader epoch are not set yet. The
/// number of bytes that were decompressed is added to `unpacked_bytes`.
Answer<Batch> admit_batch(std::string_view bytes, const controller::TopicConfig& config, int64_t now_ms,
                          int64_t* unpacked_bytes = nullptr);

/// The batch in the topic's codec, with its body in `buffer` if that had to change.
Answer<Batch> repack(const Batch& admitted, const controller::TopicConfig& config, std::string& buffer);

}  // namespace broker
