#pragma once

namespace base {

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace base

/// Guards one of our own invariants, in release builds too. No outside input may be able to trip it.
#define WT_ASSERT(...) \
  (static_cast<bool>(__VA_ARGS__) ? void() : ::base::assertion_failed(#__VA_ARGS__, __FILE__, __LINE__))
