#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>

#include "base/clock.h"
#include "base/result.h"

namespace support {

/// The value of a Result that the test needs in order to go on. An error ends the test with its text.
template <typename T>
T must(base::Result<T> result) {
  if (!result) throw std::runtime_error(result.error().text());
  return *std::move(result);
}

/// The text of the error that a Result should hold, or "no error".
template <typename T>
std::string error_of(const base::Result<T>& result) {
  return result ? "no error" : result.error().text();
}

/// Polls until `condition` holds. False if it still does not at the deadline.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, base::Millis timeout = base::Seconds(30));

/// The seed for a random test, printed so that WALTIDE_SEED can repeat the run.
uint64_t test_seed();

}  // namespace support
