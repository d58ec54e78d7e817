#pragma once

#include <optional>
#include <string_view>

#include "controller/metadata/quotas.h"

namespace broker {

/// What quotas need to know of a Produce or Fetch request, from its first bytes.
struct MeteredRequest {
  controller::Direction direction{};
  bool is_own = false;  ///< It says that it is from Waltide, which proves nothing.
  bool wants_response = true;

  /// `request` is without its size. Nothing if it is of another API, or malformed.
  static std::optional<MeteredRequest> parse(std::string_view request);
};

}  // namespace broker
