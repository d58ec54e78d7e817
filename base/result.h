#pragma once

#include <fmt/core.h>

#include <expected>
#include <string>
#include <utility>

namespace base {

/// What a caller should do about an error.
enum class ErrorKind {
  kTransient,  ///< May pass by itself, such as a lost connection. Retry with backoff.
  kPermanent,  ///< Stays until someone acts. Stop that part and show the fix.
  kUsage,      ///< A bad command line or pipeline file. Commands exit with 2.
};

/// An expected failure: what failed and on which object, and what to do about it.
struct Error {
  ErrorKind kind = ErrorKind::kPermanent;
  std::string message;
  std::string fix;  ///< Empty if there is no advice to give.

  /// The message and the fix on one line.
  [[nodiscard]] std::string text() const { return fix.empty() ? message : message + ". Fix: " + fix; }
};

template <typename T = void>
class [[nodiscard]] Result : public std::expected<T, Error> {
 public:
  using std::expected<T, Error>::expected;
};

/// An error that converts to a Result of any type: `return fail("no table {}", name).fix("create it");`
class [[nodiscard]] Failure {
 public:
  // Every WT_TRY uses these. Kept out of line, they save much code and build time.
  [[gnu::cold]] explicit Failure(Error&& error);
  [[gnu::cold]] explicit Failure(const Error& error);
  Failure(const Failure& other);
  Failure(Failure&& other) noexcept;
  ~Failure();

  template <typename... Args>
  Failure fix(fmt::format_string<Args...> format, Args&&... args) && {
    error_.fix = fmt::format(format, std::forward<Args>(args)...);
    return std::move(*this);
  }

  template <typename T>
  [[gnu::noinline]] operator Result<T>() && {
    return Result<T>(std::unexpect, std::move(error_));
  }

  [[nodiscard]] Error error() && { return std::move(error_); }

 private:
  Error error_;
};

template <typename... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure({ErrorKind::kPermanent, fmt::format(format, std::forward<Args>(args)...), {}});
}

template <typename... Args>
Failure transient(fmt::format_string<Args...> format, Args&&... args) {
  return Failure({ErrorKind::kTransient, fmt::format(format, std::forward<Args>(args)...), {}});
}

template <typename... Args>
Failure bad_usage(fmt::format_string<Args...> format, Args&&... args) {
  return Failure({ErrorKind::kUsage, fmt::format(format, std::forward<Args>(args)...), {}});
}

/// Passes `error` on, with its kind and fix, under a message that starts with where it happened.
template <typename... Args>
Failure within(Error error, fmt::format_string<Args...> format, Args&&... args) {
  error.message = fmt::format(format, std::forward<Args>(args)...) + ": " + error.message;
  return Failure(std::move(error));
}

}  // namespace base

/// Returns the error of a failed Result from the calling function. Not for coroutines.
#define WT_TRY(...)                                        \
  do {                                                     \
    if (auto wt_tried = (__VA_ARGS__); !wt_tried) {        \
      return ::base::Failure(std::move(wt_tried).error()); \
    }                                                      \
  } while (false)

#define WT_JOIN_TOKENS(a, b) a##b
#define WT_JOIN(a, b) WT_JOIN_TOKENS(a, b)

/// Like WT_TRY, and moves the value into `target`, which may be a declaration: `WT_ASSIGN(auto rows, query());`
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define WT_ASSIGN(target, ...)                                                  \
  auto WT_JOIN(wt_assigned_, __LINE__) = (__VA_ARGS__);                         \
  if (!WT_JOIN(wt_assigned_, __LINE__)) {                                       \
    return ::base::Failure(std::move(WT_JOIN(wt_assigned_, __LINE__)).error()); \
  }                                                                             \
  target = *std::move(WT_JOIN(wt_assigned_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
