#pragma once

#include <any>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/result.h"
#include "rules/template.h"

namespace sinks {
struct HookOptions;
}  // namespace sinks

namespace sinks::hook {

class Target;

/// By the name that errors give each, such as body or url.
using Templates = std::map<std::string, rules::Template>;

/// Holds the settings that only one kind of hook has. They are any copyable struct with these two functions:
///
///   Result<Templates> templates() const;
///   Result<std::unique_ptr<Target>> make_target(const HookOptions&) const;
///
/// The second fails, without repeating a secret, if the settings are not valid.
class TargetSettings {
 public:
  /// For a node that acts on a hook whose settings it lacks. It has no templates, and can make no target.
  TargetSettings() = default;

  template <typename Settings>
    requires requires { &Settings::make_target; }
  TargetSettings(Settings settings)
      : settings_(std::move(settings)),
        templates_([](const std::any& own) { return std::any_cast<const Settings&>(own).templates(); }),
        make_target_([](const std::any& own, const HookOptions& options) {
          return std::any_cast<const Settings&>(own).make_target(options);
        }) {}

  base::Result<Templates> templates() const { return templates_ == nullptr ? Templates() : templates_(settings_); }

  /// Null unless they are of that type.
  template <typename Settings>
  [[nodiscard]] Settings* get_if() {
    return std::any_cast<Settings>(&settings_);
  }

 private:
  friend base::Result<std::unique_ptr<Target>> make_target(const HookOptions& options);

  std::any settings_;
  base::Result<Templates> (*templates_)(const std::any&) = nullptr;
  base::Result<std::unique_ptr<Target>> (*make_target_)(const std::any&, const HookOptions&) = nullptr;
};

}  // namespace sinks::hook
