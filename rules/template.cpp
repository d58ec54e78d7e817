#include "rules/template.h"

#include <algorithm>

#include "base/text/json.h"
#include "rules/binder.h"
#include "rules/evaluate.h"
#include "rules/json_value.h"
#include "rules/masked_columns.h"
#include "rules/parser.h"

namespace rules {

struct Placeholder {
  std::string text_before;
  Node value;
  bool in_string = false;  ///< If the template is read as JSON.
  size_t end = 0;          ///< The byte of the template that follows it.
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

/// A row is shown without the members that the event lacks.
Value shown_value(const Node& node, const Change& change) {
  Value value = evaluate(node, change);
  auto* open = std::get_if<Undecided>(&value);
  if (open == nullptr || open->known_part.empty()) return value;
  return std::move(open->known_part);
}

void collect_literals(const Node& node, std::vector<std::string>& literals) {
  if (const auto* text = std::get_if<std::string>(&node.constant)) literals.push_back(*text);
  if (node.kind != Kind::kCase && node.kind != Kind::kCoalesce) return;
  for (size_t at = 0; at < node.operands.size(); ++at) {
    if (is_result(node, at)) collect_literals(node.operands[at], literals);
  }
}

std::string sql_type_of(const Node& value) {
  const std::string_view own = value.origin ? std::string_view(value.origin->type) : "";
  if (value.origin && value.origin->money_digits && value.origin->array_delimiter == 0) return "numeric::money";
  if (value.type == Type::kInteger) return std::string(own == "smallint" || own == "integer" ? own : "bigint");
  if (value.type == Type::kJson) return own == "json" ? "json" : "jsonb";
  const bool is_textual = is_text(value.type) || value.type == Type::kEnum || value.type == Type::kOther;
  return std::string(is_textual ? "" : type_name(value.type));
}

const Node* first_masked_column(const Node& node, const schemas::TableSchema& table) {
  if ((node.kind == Kind::kColumn || node.kind == Kind::kOldColumn) && table.masks.contains(node.text)) return &node;
  for (const Node& operand : node.operands) {
    if (const Node* found = first_masked_column(operand, table)) return found;
  }
  return nullptr;
}

constexpr std::string_view kSpace = " \t\r\n";

/// If `json` ends in a member's name and colon, takes them off, with any comma before them.
bool retract_member(std::string& json) {
  const size_t colon = json.find_last_not_of(kSpace);
  if (colon == std::string::npos || json[colon] != ':') return false;
  size_t start = json.rfind('"', colon);
  do {
    start = json.rfind('"', start - 1);
  } while (json[start - 1] == '\\');
  const size_t before = json.find_last_not_of(kSpace, start - 1);
  json.erase(json[before] == ',' ? before : before + 1);
  return true;
}

/// After the first member of an object was taken off, the comma that follows it goes too.
void append_after_retraction(std::string& json, std::string_view text) {
  const size_t first = text.find_first_not_of(kSpace);
  json += json.ends_with('{') && text[first] == ',' ? text.substr(first + 1) : text;
}

}  // namespace

std::string BoundTemplate::render_text(const Change& change, Escape escape) const {
  std::string out;
  for (const Placeholder& placeholder : parts_->placeholders) {
    out += placeholder.text_before;
    escape(out, text_of(placeholder.value.type, shown_value(placeholder.value, change)));
  }
  return out + parts_->ending;
}

base::Result<std::string> BoundTemplate::render_json(const Change& change) const {
  std::string out;
  bool retracted = false;
  const auto append_text = [&](std::string_view text) {
    std::exchange(retracted, false) ? append_after_retraction(out, text) : void(out += text);
  };
  for (const auto& [text_before, node, in_string, end] : parts_->placeholders) {
    append_text(text_before);
    const Value value = shown_value(node, change);
    const auto* open = std::get_if<Undecided>(&value);
    if (open != nullptr && !open->missing) {
      return base::Failure(open->reason).fix("take that calculation out of the template");
    }
    if (open != nullptr && !in_string) {
      retracted = retract_member(out);
      if (!retracted) base::append_json_string(out, text_of(node.type, value));
    } else if (in_string) {
      const std::string quoted = base::Json(text_of(node.type, value)).dump();
      out.append(quoted, 1, quoted.size() - 2);
    } else {
      append_json(out, node, value);
    }
  }
  append_text(parts_->ending);
  return out;
}

std::optional<base::Error> BoundTemplate::evaluation_error(const Change& change) const {
  for (const Placeholder& placeholder : parts_->placeholders) {
    const Value value = evaluate(placeholder.value, change);
    if (const auto* open = std::get_if<Undecided>(&value)) return open->reason;
  }
  return std::nullopt;
}

bool BoundTemplate::lacks_value(const Change& change) const {
  return std::ranges::any_of(parts_->placeholders, [&](const Placeholder& placeholder) {
    const Value value = evaluate(placeholder.value, change);
    return std::holds_alternative<Undecided>(value) && std::get<Undecided>(value).missing;
  });
}

base::Result<std::vector<std::optional<std::string>>> BoundTemplate::sql_values(const Change& change) const {
  std::vector<std::optional<std::string>> values;
  for (const Placeholder& placeholder : parts_->placeholders) {
    const Value value = evaluate(placeholder.value, change);
    if (const auto* open = std::get_if<Undecided>(&value)) return base::Failure(open->reason);
    values.push_back(std::holds_alternative<Null>(value) ? std::nullopt
                                                         : std::optional(value_text(placeholder.value.type, value)));
  }
  return values;
}

std::vector<std::string> BoundTemplate::sql_types() const {
  std::vector<std::string> types(parts_->placeholders.size());
  std::ranges::transform(parts_->placeholders, types.begin(), sql_type_of, &Placeholder::value);
  return types;
}

std::optional<std::string> BoundTemplate::masked_column() const {
  for (const Placeholder& placeholder : parts_->placeholders) {
    if (const Node* column = first_masked_column(placeholder.value, *table_)) return column->text;
  }
  return std::nullopt;
}

std::optional<std::string> BoundTemplate::non_key_column() const {
  for (const Placeholder& placeholder : parts_->placeholders) {
    if (const Node* column = first_non_key_column(placeholder.value, *table_)) return column->text;
  }
  return std::nullopt;
}

base::Result<Template> Template::parse(std::string_view text) {
  WT_TRY(check_encoding(text));
  auto parts = std::make_shared<TemplateParts>();
  bool in_string = false;
  size_t at = 0;
  for (size_t start = 0; (start = text.find(kPlaceholderStart, at)) != std::string_view::npos;) {
    const size_t inside = start + kPlaceholderStart.size();
    const size_t first_end = text.find(kPlaceholderEnd, start);
    if (first_end == std::string_view::npos) {
      return error_at(text.substr(0, inside), start, "this placeholder is never closed").fix("end it with }}}}");
    }
    // A string literal may contain the closing braces, but an error must not quote any text after them.
    base::Result<std::vector<Token>> tokens = tokenize(text, inside);
    if (!tokens) WT_TRY(tokens = tokenize(text.substr(0, first_end), inside));
    if (tokens->back().text.empty()) return error_at(text, text.size(), "expected }}");
    const size_t end = tokens->back().at + kPlaceholderEnd.size();
    WT_ASSIGN(Node value, parse_expression(text.substr(0, end), *tokens));
    const std::string_view before = text.substr(at, start - at);
    in_string = ends_in_string(before, in_string);
    parts->placeholders.push_back({std::string(before), std::move(value), in_string, end});
    at = end;
  }
  parts->ending = text.substr(at);
  return Template(text, std::move(parts));
}

base::Result<BoundTemplate> Template::bind(const schemas::TableSchema& table, const LookupShapes& lookups) const {
  auto parts = std::make_shared<TemplateParts>(*parts_);
  for (Placeholder& placeholder : parts->placeholders) {
    const std::string_view source = std::string_view(text_).substr(0, placeholder.end);
    WT_ASSIGN(placeholder.value, bind_value(std::move(placeholder.value), source, table, lookups));
    WT_TRY(check_masked_cases(placeholder.value, source, table));
  }
  return BoundTemplate(std::move(parts), table);
}

base::Result<> Template::check_json() const {
  // Neither sample can complete an escape, a number or a member name. If both give valid JSON, every value does.
  std::string sample;
  for (const Placeholder& placeholder : parts_->placeholders) {
    sample += placeholder.text_before + (placeholder.in_string ? "x" : "null");
  }
  if (base::Json::parse(sample + parts_->ending)) return {};
  return base::bad_usage("the template does not give valid JSON")
      .fix("write JSON, with each placeholder inside a string or in the place of a whole value");
}

std::string Template::sample(std::string_view filler) const {
  std::string text;
  for (const Placeholder& placeholder : parts_->placeholders) text.append(placeholder.text_before).append(filler);
  return text + parts_->ending;
}

std::vector<std::string> Template::fixed_parts() const {
  std::vector<std::string> texts(parts_->placeholders.size());
  std::ranges::transform(parts_->placeholders, texts.begin(), &Placeholder::text_before);
  texts.push_back(parts_->ending);
  return texts;
}

std::vector<std::string> Template::literal_results() const {
  if (!has_placeholders()) return {text_};
  std::vector<std::string> literals;
  if (parts_->placeholders.size() == 1) collect_literals(parts_->placeholders[0].value, literals);
  for (std::string& literal : literals) literal = sample(literal);
  return literals;
}

bool Template::has_placeholders() const { return !parts_->placeholders.empty(); }

void Template::collect_columns(std::set<ColumnName>& names) const {
  for (const Placeholder& placeholder : parts_->placeholders) rules::collect_columns(placeholder.value, names);
}

bool Template::uses_transaction() const {
  return std::ranges::any_of(parts_->placeholders, mentions_transaction, &Placeholder::value);
}

bool Template::uses_lookups() const {
  return std::ranges::any_of(parts_->placeholders, mentions_lookup, &Placeholder::value);
}

bool Template::needs_old_row() const {
  return std::ranges::any_of(parts_->placeholders, mentions_old_row, &Placeholder::value);
}

}  // namespace rules
