#pragma once

#include "base/result.h"

namespace base {

/// The error for stored data, described by `what`, that a later release wrote.
inline Failure newer_format(std::string_view what, int64_t found, int64_t known) {
  return fail("{} has format version {}, and this program reads only up to version {}", what, found, known)
      .fix("run the newer Waltide that wrote it");
}

}  // namespace base
