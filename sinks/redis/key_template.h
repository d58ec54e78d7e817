#pragma once

#include "rules/change.h"

/// How rows get their names in Redis. To tell it from a row's key, a key of Redis's is called a *name*. No I/O.
namespace sinks::redis {

/// What the names of the sink's own keys start with.
inline constexpr std::string_view kOwnPrefix = "waltide:";

/// A `key` template that fits one version of a table.
struct NamePattern {
  std::vector<std::string> fixed;  ///< The texts before, between and after the values.
  std::vector<size_t> columns;

  /// TABLE:KEY:KEY, or only TABLE for a stream.
  static base::Result<NamePattern> by_default(const std::string& table, std::vector<size_t> columns);

  /// For SCAN's MATCH.
  [[nodiscard]] std::string glob() const;
  /// Appends the value of the placeholder at `place`, in a form that cannot be taken for anything around it.
  void append_escaped(std::string& name, size_t place, std::string_view value) const;
};

/// A template whose placeholders are columns, and which gives different names for different values.
class KeyTemplate {
 public:
  static base::Result<KeyTemplate> parse(std::string_view text);

  [[nodiscard]] bool has_placeholders() const { return !columns_.empty(); }
  /// A column is found under an earlier name too.
  base::Result<NamePattern> bind(const schemas::TableSchema& table) const;

 private:
  std::vector<std::string> fixed_;
  std::vector<rules::ColumnName> columns_;
};

/// Appends `text` with each %, colon and `also` percent-encoded.
void append_escaped(std::string& out, std::string_view text, char also = ':');

}  // namespace sinks::redis
