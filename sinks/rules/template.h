#pragma once

#include <memory>

#include "sinks/rules/change.h"

namespace sinks {
namespace rules {

struct TemplateParts;

/// A template that fits one version of one table, which must outlive it. Cheap to copy, and thread-safe.
class BoundTemplate {
 public:
  /// Appends a value's text in a form that is harmless where the result goes.
  using Escape = void (*)(std::string& out, std::string_view text);

  BoundTemplate(std::shared_ptr<const TemplateParts> parts, const schemas::TableSchema& table)
      : parts_(std::move(parts)), table_(&table) {}

  /// For people to read. A value that is not known shows as "(unknown)".
  [[nodiscard]] std::string render_text(const Change& change, Escape escape) const;

  /// For a template that passed check_json(). A placeholder inside a string adds text to that string, and any other
  /// becomes one JSON value. A value that is not known is an error.
  base::Result<std::string> render_json(const Change& change) const;

  /// A column that it reads and that is not in the table's key.
  [[nodiscard]] std::optional<std::string> non_key_column() const;

 private:
  std::shared_ptr<const TemplateParts> parts_;
  const schemas::TableSchema* table_;
};

}  // namespace rules

/// Text with {{ expression }} placeholders, in the language of rules. Cheap to copy, and thread-safe. Its errors are
/// kUsage, and point at the mistake.
class Template {
 public:
  static base::Result<Template> parse(std::string_view text);

  /// Checks its names and types against a table.
  base::Result<> check(const schemas::TableSchema& table) const;
  base::Result<rules::BoundTemplate> bind(const schemas::TableSchema& table) const;

  /// Checks that it gives valid JSON, whatever the values.
  base::Result<> check_json() const;

  /// Whether it uses old.x or changed().
  [[nodiscard]] bool needs_old_row() const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Template(std::string_view text, std::shared_ptr<const rules::TemplateParts> parts)
      : text_(text), parts_(std::move(parts)) {}

  std::string text_;
  std::shared_ptr<const rules::TemplateParts> parts_;
};

}  // namespace sinks
