#include "base/logging/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "base/logging/json_log.h"
#include "base/text/json.h"

namespace base {
namespace {

constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};

std::optional<spdlog::level::level_enum> level_from_environment() {
  const char* name = std::getenv("WALTIDE_LOG");
  const auto level = spdlog::level::from_str(name == nullptr ? "off" : name);
  return level == spdlog::level::off ? std::nullopt : std::optional(level);
}

constexpr const char* kEraseLine = "\r\033[K";

std::atomic<bool> writes_json = false;

struct Footer {
  std::mutex mutex;
  std::string text;
};

Footer& footer() {
  static auto* const instance = new Footer();
  return *instance;
}

spdlog::logger& logger() {
  // Never destroyed, since other libraries' threads may log while the process exits.
  static spdlog::logger* const instance = [] {
    auto* made = new spdlog::logger("waltide", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %v", spdlog::pattern_time_type::utc);
    made->set_level(level_from_environment().value_or(spdlog::level::info));
    return made;
  }();
  return *instance;
}

}  // namespace

void set_default_log_level(LogLevel level) {
  logger().set_level(level_from_environment().value_or(kLevels.at(static_cast<size_t>(level))));
}

void use_json_logs() {
  logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})", spdlog::pattern_time_type::utc);
  writes_json = true;
}

bool logs_are_json() { return writes_json; }

void write_log(LogLevel level, fmt::string_view format, fmt::format_args args) {
  const auto mapped = kLevels.at(static_cast<size_t>(level));
  if (!logger().should_log(mapped)) return;
  std::string message = fmt::vformat(format, args);
  if (writes_json) message = Json(std::move(message)).dump();
  const std::scoped_lock lock(footer().mutex);
  if (!footer().text.empty()) std::fputs(kEraseLine, stderr);
  logger().log(mapped, spdlog::string_view_t(message));
  std::fputs(footer().text.c_str(), stderr);
}

void set_log_footer(std::string text) {
  if (writes_json) return;
  const std::scoped_lock lock(footer().mutex);
  std::fputs((kEraseLine + text).c_str(), stderr);
  footer().text = std::move(text);
}

}  // namespace base
