#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "stream/client/message.h"

namespace app {

/// A record that a reader has seen, by which its next read can tell that the topic has been deleted and made again.
/// Offsets cannot tell, since the new topic soon has the same, and not every cluster gives topics ids.
struct Witness {
  int32_t partition = 0;
  int64_t offset = 0;
  std::string digest;

  static Witness of(const stream::ConsumerRecord& record);
  static base::Result<Witness> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  bool operator==(const Witness&) const = default;
};

}  // namespace app
