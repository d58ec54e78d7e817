#pragma once

#include <cstddef>
#include <cstdint>

namespace base {

/// For code that fills a buffer from front to back, and has just taken `size` bytes of it at `place`. It asks the CPU
/// for the bytes that come a little later. Another core may have read them last, and taking them over is slow. They
/// need not exist.
inline void prefetch_ahead_for_writing(const char* place, size_t size) {
  constexpr size_t kLineBytes = 64;
  constexpr size_t kDistance = 1024;
  const auto start = reinterpret_cast<uintptr_t>(place) + kDistance;
  for (size_t at = 0; at < size && at < kDistance; at += kLineBytes) {
#ifdef __x86_64__
    // Compilers make the builtin a prefetch for reading, unless they may assume a newer CPU.
    asm volatile("prefetchw (%0)" : : "r"(start + at));
#else
    __builtin_prefetch(reinterpret_cast<const void*>(start + at), 1);
#endif
  }
}

}  // namespace base
