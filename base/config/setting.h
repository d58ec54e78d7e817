#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace base {

/// Looks up a variable for ${NAME}.
using Environment = std::function<std::optional<std::string>(const std::string& name)>;

/// The variable NAME, or else the text of the file that the variable NAME_FILE names.
std::optional<std::string> process_environment(const std::string& name);

/// Replaces ${NAME} and ${NAME:-default}. $${ stands for a plain ${. What a variable holds is not expanded again.
Result<std::string> expand(std::string_view text, const Environment& environment);

/// The sinks of a file that this process cannot read, by name.
using LeftOut = std::map<std::string, Error>;

/// A value in a YAML file, with its variables expanded and its anchors and merges resolved. Every error that it makes
/// is kUsage, and names the file, the line and the key.
class Setting {
 public:
  using Keys = std::vector<std::string>;

  /// With `left_out`, a sink whose variables cannot be expanded goes there and not into the result.
  static Result<Setting> parse(const std::string& text, const std::string& file, const Environment& environment,
                               LeftOut* left_out = nullptr);

  /// False for a key that the file does not have, or has without a value.
  [[nodiscard]] bool present() const { return kind_ != Kind::kAbsent; }
  [[nodiscard]] bool is_mapping() const { return kind_ == Kind::kMapping; }
  [[nodiscard]] bool is_list() const { return kind_ == Kind::kList; }
  [[nodiscard]] const std::string& key() const { return key_; }

  /// One that is not present() if there is no such key.
  Setting operator[](const std::string& key) const;

  /// A mapping's entries, or none if it is absent.
  [[nodiscard]] Result<std::vector<Setting>> entries() const;
  /// Checks that it is a mapping with only `known` keys. Those in `planned` get an error of their own.
  Result<> expect_keys(const Keys& known, const Keys& planned = {}) const;
  /// A list's items. A single value counts as a list of one.
  [[nodiscard]] Result<std::vector<Setting>> items() const;

  /// Without the spaces around it.
  [[nodiscard]] Result<std::string> text() const;
  [[nodiscard]] Result<int64_t> integer(int64_t least, int64_t most) const;
  [[nodiscard]] Result<bool> boolean() const;
  /// The index of the word that it is.
  [[nodiscard]] Result<size_t> choice(const Keys& words) const;

  /// Converts its text with `convert`. An error gets this setting's file, line and key.
  template <typename Convert>
  auto parsed(Convert convert) const -> decltype(convert(std::string())) {
    WT_ASSIGN(const std::string value, text());
    auto converted = convert(value);
    if (!converted) return refuse(converted.error());
    return converted;
  }

  [[nodiscard]] Failure refuse(Error error) const;
  [[nodiscard]] Failure refuse(Failure failure) const { return refuse(std::move(failure).error()); }

 private:
  friend class SettingBuilder;
  enum class Kind { kAbsent, kScalar, kList, kMapping };

  /// An absent value under this one.
  [[nodiscard]] Setting child(const std::string& key) const;

  Kind kind_ = Kind::kAbsent;
  std::string file_;
  int line_ = 1;
  std::string path_;
  std::string key_;
  std::string text_;
  std::vector<Setting> children_;
};

}  // namespace base
