#include "sinks/hook/lookup/query_tree.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text/text.h"

namespace sinks::hook {
namespace {

/// A set of columns has this added to each number, to make room for the system columns.
constexpr int32_t kColumnSetOffset = 7;
constexpr std::array<std::string_view, 4> kFunctionFields = {":funcid", ":opfuncid", ":aggfnoid", ":winfnoid"};

/// A brace or a parenthesis is a token of its own, unless a backslash makes it part of a name.
std::vector<std::string_view> tree_tokens(std::string_view tree) {
  constexpr std::string_view kDelimiters = " \t\n{}()";
  std::vector<std::string_view> tokens;
  for (size_t at = 0; (at = tree.find_first_not_of(" \t\n", at)) != std::string_view::npos;) {
    size_t end = at;
    while (end < tree.size() && !kDelimiters.contains(tree[end])) end += tree[end] == '\\' ? 2 : 1;
    at += tokens.emplace_back(tree.substr(at, std::max<size_t>(end - at, 1))).size();
  }
  return tokens;
}

}  // namespace

bool QueryReads::add_tree(std::string_view tree) {
  const std::vector<std::string_view> tokens = tree_tokens(tree);
  const auto token = [&](size_t at) { return at < tokens.size() ? tokens[at] : ""; };
  std::vector<uint32_t> relations;  // Of each node that is open, or zero.
  bool has_query = false;
  bool has_relation = false;
  bool has_column_set = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == "{") relations.push_back(0);
    has_query = has_query || (tokens[at] == "{" && token(at + 1) == "QUERY");
    if (relations.empty() && tokens[at] != "(" && tokens[at] != ")") return false;
    if (tokens[at] == "}") relations.pop_back();
    if (!tokens[at].starts_with(':')) continue;
    const uint32_t oid = base::parse_number<uint32_t>(token(at + 1)).value_or(0);
    if (oid != 0 && std::ranges::count(kFunctionFields, tokens[at]) > 0) functions.insert(oid);
    if (oid != 0 && tokens[at] == ":relid") {
      columns.try_emplace(relations.back() = oid);
      has_relation = true;
    }
    if (tokens[at] != ":selectedCols" || relations.back() == 0) continue;
    has_column_set = true;
    // It is written as (b 8 9).
    for (size_t member = at + 3; const auto number = base::parse_number<int32_t>(token(member)); ++member)
      columns[relations.back()].insert(*number - kColumnSetOffset);
  }
  return has_query && relations.empty() && has_relation == has_column_set;
}

std::set<int32_t> columns_in_expression(std::string_view tree) {
  const std::vector<std::string_view> tokens = tree_tokens(tree);
  std::set<int32_t> numbers;
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at - 1] == ":varattno") numbers.insert(base::parse_number<int32_t>(tokens[at]).value_or(0));
  }
  return numbers;
}

}  // namespace sinks::hook
