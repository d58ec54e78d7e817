#include "sinks/redis/key_template.h"

#include <algorithm>

#include "base/text/text.h"
#include "rules/lexer.h"
#include "rules/template.h"

namespace sinks::redis {
namespace {

using base::Result;
using rules::Token;

constexpr std::string_view kPlaceholderStart = "{{";

Result<> check_prefix(std::string_view prefix) {
  if (prefix.empty())
    return base::bad_usage("the key has no fixed start").fix("begin it with a prefix, as in user:{{{{ id }}}}");
  if (prefix.starts_with(kOwnPrefix) || kOwnPrefix.starts_with(prefix)) {
    return base::bad_usage("keys that start with '{}' can clash with the sink's own, under '{}'", prefix, kOwnPrefix)
        .fix("set `key` to a template with another prefix");
  }
  return {};
}

/// Its first character is escaped in the value before it, so that cannot be one that an escape is made of.
bool is_separator(std::string_view text) {
  return !text.empty() && text.front() != '%' && std::ispunct(static_cast<unsigned char>(text.front())) != 0;
}

std::optional<size_t> find_named_column(const schemas::TableSchema& table, const rules::ColumnName& name) {
  if (const std::optional<size_t> exact = table.follow_column(name.text); exact || name.quoted) return exact;
  std::set<std::optional<size_t>> found;
  for (const schemas::Column& column : table.columns) {
    if (base::to_lower(column.name) == name.text) found.insert(table.find_column(column.name));
  }
  for (const auto& [earlier, present] : table.renamed_columns) {
    if (base::to_lower(earlier) == name.text) found.insert(table.find_column(present));
  }
  return found.size() == 1 ? *found.begin() : std::nullopt;
}

}  // namespace

void append_escaped(std::string& out, std::string_view text, char also) {
  const auto is_special = [also](char letter) { return letter == '%' || letter == ':' || letter == also; };
  while (true) {
    const size_t plain = std::ranges::find_if(text, is_special) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) return;
    out += "%00";
    schemas::write_fixed_hex(std::span(out).last(2), static_cast<unsigned char>(text[plain]));
    text.remove_prefix(plain + 1);
  }
}

Result<NamePattern> NamePattern::by_default(const std::string& table, std::vector<size_t> columns) {
  NamePattern pattern{{""}, std::move(columns)};
  redis::append_escaped(pattern.fixed.front(), table);
  for (size_t count = 0; count < pattern.columns.size(); ++count) {
    pattern.fixed.back() += ':';
    pattern.fixed.emplace_back();
  }
  if (!pattern.columns.empty()) WT_TRY(check_prefix(pattern.fixed.front()));
  return pattern;
}

std::string NamePattern::glob() const {
  std::string text;
  for (const std::string& part : fixed) {
    if (&part != &fixed.front()) text += '*';
    for (const char letter : part) {
      if (std::string_view("*?[]\\").contains(letter)) text += '\\';
      text += letter;
    }
  }
  return text;
}

void NamePattern::append_escaped(std::string& name, size_t place, std::string_view value) const {
  redis::append_escaped(name, value, place + 1 < columns.size() ? fixed[place + 1].front() : ':');
}

Result<KeyTemplate> KeyTemplate::parse(std::string_view text) {
  WT_ASSIGN(const rules::Template parsed, rules::Template::parse(text));
  KeyTemplate key;
  key.fixed_ = parsed.fixed_parts();
  WT_TRY(check_prefix(key.fixed_.front()));
  size_t at = 0;
  for (size_t place = 0; place + 1 < key.fixed_.size(); ++place) {
    if (place > 0 && !is_separator(key.fixed_[place])) {
      return base::bad_usage("two rows could get the same key, since nothing marks where a value ends")
          .fix("put a colon right after each placeholder but the last");
    }
    WT_ASSIGN(const std::vector<Token> tokens,
              rules::tokenize(text, at + key.fixed_[place].size() + kPlaceholderStart.size()));
    const Token& first = tokens.front();
    if (tokens.size() != 2 || (first.kind != Token::Kind::kWord && first.kind != Token::Kind::kQuotedName)) {
      return base::bad_usage("a placeholder in a key can only be the name of a column")
          .fix("write it as in user:{{{{ id }}}}");
    }
    key.columns_.push_back({first.text, first.kind == Token::Kind::kQuotedName});
    at = tokens.back().at + rules::kPlaceholderEnd.size();
  }
  return key;
}

Result<NamePattern> KeyTemplate::bind(const schemas::TableSchema& table) const {
  NamePattern pattern{fixed_};
  for (const rules::ColumnName& name : columns_) {
    const std::optional<size_t> column = find_named_column(table, name);
    if (!column) {
      return base::fail("`key` names the column {}, which the table does not have", name.text)
          .fix("correct `key`, or make it a mapping with a template for each table");
    }
    const auto mask = table.masks.find(table.columns[*column].name);
    if (mask != table.masks.end() && mask->second != schemas::Mask::kHash) {
      return base::fail("`key` names the column {}, which the source masks, so all rows would get one key", name.text)
          .fix("use another column");
    }
    pattern.columns.push_back(*column);
  }
  return pattern;
}

}  // namespace sinks::redis
