#include "rules/rule.h"

#include "rules/binder.h"
#include "rules/evaluate.h"
#include "rules/masked_columns.h"
#include "rules/parser.h"

namespace rules {

Verdict BoundRule::test(const Change& change) const {
  const Value value = evaluate(*root_, change);
  if (const auto* truth = std::get_if<bool>(&value)) return {*truth};
  const auto* open = std::get_if<Undecided>(&value);
  return open != nullptr && open->may_be_true ? Verdict{false, open->reason, open->missing} : Verdict();
}

bool BoundRule::is_untouched_by(const Change& update) const { return reads_only_unchanged(*root_, update); }

std::optional<std::string> BoundRule::non_key_column(const schemas::TableSchema& table) const {
  const Node* column = first_non_key_column(*root_, table);
  return column == nullptr ? std::nullopt : std::optional(column->text);
}

base::Result<Rule> Rule::parse(std::string_view text) {
  WT_TRY(check_encoding(text));
  WT_ASSIGN(const auto tokens, tokenize(text, 0));
  if (!tokens.back().text.empty()) return error_at(text, tokens.back().at, "unexpected character");
  WT_ASSIGN(Node root, parse_expression(text, tokens));
  return Rule(text, std::make_shared<const Node>(std::move(root)));
}

base::Result<Rule> Rule::both(const Rule& one, const Rule& other) {
  return parse(fmt::format("({}\n) and ({}\n)", one.text_, other.text_));
}

bool Rule::tests_masked_column(const schemas::TableSchema& table, const LookupShapes& lookups) const {
  return bind_condition(*root_, text_, table, lookups) && !bind(table, lookups);
}

base::Result<> Rule::check(const schemas::TableSchema& table) const {
  WT_TRY(bind(table));
  return {};
}

base::Result<BoundRule> Rule::bind(const schemas::TableSchema& table, const LookupShapes& lookups) const {
  WT_ASSIGN(Node root, bind_condition(*root_, text_, table, lookups));
  WT_TRY(check_masked_columns(root, text_, table));
  return BoundRule(std::make_shared<const Node>(std::move(root)));
}

void Rule::collect_columns(std::set<ColumnName>& names) const { rules::collect_columns(*root_, names); }

bool Rule::uses_transaction() const { return mentions_transaction(*root_); }

bool Rule::uses_lookups() const { return mentions_lookup(*root_); }

bool Rule::needs_old_row() const { return mentions_old_row(*root_); }

}  // namespace rules
