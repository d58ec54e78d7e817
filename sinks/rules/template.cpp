#include "sinks/rules/template.h"

#include <algorithm>

#include "base/json.h"
#include "sinks/rules/binder.h"
#include "sinks/rules/evaluate.h"
#include "sinks/rules/parser.h"

namespace sinks {
namespace rules {

struct Placeholder {
  std::string text_before;
  Node value;
  bool in_string = false;  ///< If the template is read as JSON.
};

struct TemplateParts {
  std::vector<Placeholder> placeholders;
  std::string ending;
};

namespace {

constexpr std::string_view kPlaceholderStart = "{{";

bool ends_in_string(std::string_view json, bool starts_in_string) {
  bool in_string = starts_in_string;
  for (size_t at = 0; at < json.size(); at += json[at] == '\\' ? 2 : 1) in_string ^= json[at] == '"';
  return in_string;
}

std::string text_of(Type type, const Value& value) {
  if (std::holds_alternative<Undecided>(value)) return "(unknown)";
  return std::holds_alternative<Null>(value) ? "null" : value_text(type, value);
}

void append_json(std::string& out, const Node& node, const Value& value, const schemas::TableSchema& table) {
  const std::string text = text_of(node.type, value);
  const bool finite_number = is_number(node.type) && text.back() >= '0' && text.back() <= '9';
  if (std::holds_alternative<Null>(value) || finite_number || node.type == Type::kBool || node.type == Type::kJson) {
    out += text;
  } else if (node.kind == Kind::kColumn || node.kind == Kind::kOldColumn) {
    std::string scratch;
    schemas::append_json_value(out, table.columns[node.column], text, scratch);
  } else {
    base::append_json_string(out, text);
  }
}

}  // namespace

std::string BoundTemplate::render_text(const Change& change, Escape escape) const {
  std::string out;
  for (const Placeholder& placeholder : parts_->placeholders) {
    out += placeholder.text_before;
    escape(out, text_of(placeholder.value.type, evaluate(placeholder.value, change)));
  }
  return out + parts_->ending;
}

base::Result<std::string> BoundTemplate::render_json(const Change& change) const {
  std::string out;
  for (const auto& [text_before, node, in_string] : parts_->placeholders) {
    out += text_before;
    const Value value = evaluate(node, change);
    if (const auto* open = std::get_if<Undecided>(&value)) {
      if (open->missing) return base::Failure(open->reason);
      return base::Failure(open->reason).fix("take that calculation out of the template");
    }
    if (in_string) {
      const std::string quoted = base::Json(text_of(node.type, value)).dump();
      out.append(quoted, 1, quoted.size() - 2);
    } else {
      append_json(out, node, value, *table_);
    }
  }
  return out + parts_->ending;
}

std::optional<std::string> BoundTemplate::non_key_column() const {
  for (const Placeholder& placeholder : parts_->placeholders) {
    if (const Node* column = first_non_key_column(placeholder.value, *table_)) return column->text;
  }
  return std::nullopt;
}

}  // namespace rules

base::Result<Template> Template::parse(std::string_view text) {
  auto parts = std::make_shared<rules::TemplateParts>();
  bool in_string = false;
  size_t at = 0;
  for (size_t start = 0; (start = text.find(rules::kPlaceholderStart, at)) != std::string_view::npos;) {
    if (text.find(rules::kPlaceholderEnd, start) == std::string_view::npos) {
      return rules::mistake(text, start, "this placeholder is never closed").fix("end it with }}}}");
    }
    WT_ASSIGN(const auto tokens, rules::tokenize(text, start + rules::kPlaceholderStart.size()));
    if (tokens.back().text.empty()) return rules::mistake(text, text.size(), "expected }}");
    WT_ASSIGN(rules::Node value, rules::parse_expression(text, tokens));
    const std::string_view before = text.substr(at, start - at);
    in_string = rules::ends_in_string(before, in_string);
    parts->placeholders.push_back({std::string(before), std::move(value), in_string});
    at = tokens.back().at + rules::kPlaceholderEnd.size();
  }
  parts->ending = text.substr(at);
  return Template(text, std::move(parts));
}

base::Result<> Template::check(const schemas::TableSchema& table) const {
  WT_TRY(bind(table));
  return {};
}

base::Result<rules::BoundTemplate> Template::bind(const schemas::TableSchema& table) const {
  auto parts = std::make_shared<rules::TemplateParts>(*parts_);
  for (rules::Placeholder& placeholder : parts->placeholders) {
    WT_ASSIGN(placeholder.value, rules::bind_value(std::move(placeholder.value), text_, table));
  }
  return rules::BoundTemplate(std::move(parts), table);
}

base::Result<> Template::check_json() const {
  // Neither sample can finish an escape, a number or a member's name, so where they fit, every value does.
  std::string sample;
  for (const rules::Placeholder& placeholder : parts_->placeholders) {
    sample += placeholder.text_before + (placeholder.in_string ? "x" : "null");
  }
  if (base::Json::parse(sample + parts_->ending)) return {};
  return base::bad_usage("the template does not give valid JSON")
      .fix("write JSON, with each placeholder inside a string or in the place of a whole value");
}

bool Template::needs_old_row() const {
  return std::ranges::any_of(parts_->placeholders, rules::mentions_old_row, &rules::Placeholder::value);
}

}  // namespace sinks
