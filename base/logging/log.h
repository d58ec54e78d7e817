#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

/// The program's log, on standard error. WALTIDE_LOG sets the level: debug, info (the default), warn or error.
namespace base {

enum class LogLevel { kDebug, kInfo, kWarn, kError };

/// Sets the level, unless WALTIDE_LOG has.
void set_default_log_level(LogLevel level);

/// Keeps a line of text below the log, for a terminal. An empty one takes it away.
void set_log_footer(std::string text);

void write_log(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kDebug, format, fmt::make_format_args(args...));
}

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kInfo, format, fmt::make_format_args(args...));
}

template <typename... Args>
void log_warn(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kWarn, format, fmt::make_format_args(args...));
}

template <typename... Args>
void log_error(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::kError, format, fmt::make_format_args(args...));
}

}  // namespace base
