#pragma once

#include <memory>
#include <set>

#include "rules/change.h"

namespace rules {

struct TemplateParts;

/// A template that fits one version of one table, which must outlive it. Cheap to copy, and thread-safe.
class BoundTemplate {
 public:
  /// Appends a value's text to what has been made so far, in a form that is harmless there.
  using Escape = void (*)(std::string& out, std::string_view text);

  BoundTemplate(std::shared_ptr<const TemplateParts> parts, const schemas::TableSchema& table)
      : parts_(std::move(parts)), table_(&table) {}

  /// For people to read. A value that is not known shows as "(unknown)".
  [[nodiscard]] std::string render_text(const Change& change, Escape escape) const;

  /// For a template that passed check_json(). A placeholder inside a string adds text to that string, and any other
  /// becomes one JSON value. A member whose value the event lacks is left out, and elsewhere such a value shows as
  /// "(unknown)". It is an error if a calculation fails.
  base::Result<std::string> render_json(const Change& change) const;

  /// The reason why a placeholder cannot be evaluated, or nothing if all can.
  [[nodiscard]] std::optional<base::Error> evaluation_error(const Change& change) const;
  /// Whether it needs a value that the event does not hold.
  [[nodiscard]] bool lacks_value(const Change& change) const;

  /// Each placeholder's value as PostgreSQL's text, or nothing for NULL. Fails if one is unknown or cannot be computed.
  base::Result<std::vector<std::optional<std::string>>> sql_values(const Change& change) const;
  /// Each placeholder's type in SQL. Empty for text and the like, which are best read as the type that their place
  /// calls for.
  [[nodiscard]] std::vector<std::string> sql_types() const;

  /// A column that it reads and that the source masks.
  [[nodiscard]] std::optional<std::string> masked_column() const;
  /// A column that it reads and that is not in the table's key.
  [[nodiscard]] std::optional<std::string> non_key_column() const;

 private:
  std::shared_ptr<const TemplateParts> parts_;
  const schemas::TableSchema* table_;
};

/// Text with {{ expression }} placeholders, in the language of rules. Cheap to copy, and thread-safe. Its errors are
/// kUsage, and point at the mistake. They quote only placeholders, since the text around those can be secret.
class Template {
 public:
  static base::Result<Template> parse(std::string_view text);

  /// Checks its names and types against a table.
  base::Result<BoundTemplate> bind(const schemas::TableSchema& table, const LookupShapes& lookups = {}) const;

  /// Checks that it gives valid JSON, whatever the values.
  base::Result<> check_json() const;

  /// Its text with `filler` for each placeholder.
  [[nodiscard]] std::string sample(std::string_view filler) const;
  /// The texts before, between and after its placeholders.
  [[nodiscard]] std::vector<std::string> fixed_parts() const;
  /// Those of the texts that it can give which are spelled out in it, such as the results of a CASE. It may give
  /// others.
  [[nodiscard]] std::vector<std::string> literal_results() const;
  [[nodiscard]] bool has_placeholders() const;
  void collect_columns(std::set<ColumnName>& names) const;

  /// Whether it uses old.x, event.old or changed().
  [[nodiscard]] bool needs_old_row() const;
  [[nodiscard]] bool uses_transaction() const;
  [[nodiscard]] bool uses_lookups() const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Template(std::string_view text, std::shared_ptr<const TemplateParts> parts) : text_(text), parts_(std::move(parts)) {}

  std::string text_;
  std::shared_ptr<const TemplateParts> parts_;
};

}  // namespace rules
