#pragma once

#include <atomic>
#include <cstdint>

namespace preload {

/// Names the file that holds a process's Levers.
inline constexpr const char* kLeversVariable = "WALTIDE_TEST_LEVERS";

/// The library resolves this name to that address, and then to 127.0.0.1.
inline constexpr const char* kNameWithTwoAddresses = "two.invalid";
inline constexpr const char* kFirstOfTwoAddresses = "127.0.0.2";

/// The faults of a process that has loaded this library. Its test pulls them through shared memory.
struct Levers {
  std::atomic<int64_t> clock_shift_seconds;
  std::atomic<bool> disk_is_full;  ///< For the files below `folder`.
  std::atomic<bool> syncs_fail;    ///< Likewise.
  std::atomic<bool> syncs_stall;   ///< Likewise, until it is false again.
  std::atomic<int64_t> refusals;
  char folder[1024];
};

}  // namespace preload
