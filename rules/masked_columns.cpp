#include "rules/masked_columns.h"

#include <algorithm>

namespace rules {
namespace {

using schemas::Mask;

constexpr size_t kHashDigits = 64;

std::optional<Mask> mask_on(const Node& node, const schemas::TableSchema& table) {
  const bool is_column = node.kind == Kind::kColumn || node.kind == Kind::kOldColumn;
  const auto found = is_column ? table.masks.find(node.text) : table.masks.end();
  return found == table.masks.end() ? std::nullopt : std::optional(found->second);
}

bool is_hash(const Node& node, const schemas::TableSchema& table) {
  const auto* text = node.kind == Kind::kConstant ? std::get_if<std::string>(&node.constant) : nullptr;
  return text == nullptr
             ? mask_on(node, table) == Mask::kHash
             : text->size() == kHashDigits && text->find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// Whether `test` gives the same result on the masked `column` as it would on the real values.
bool is_valid_under_mask(const Node& test, const Node& column, Mask mask, const schemas::TableSchema& table) {
  if (test.kind == Kind::kIsNull) return mask != Mask::kNull;
  // The binder expands a bare changed() to every column, each with the call's own source offset.
  if (test.kind == Kind::kChanged) return mask == Mask::kHash || column.at == test.at;
  const bool is_equality =
      test.kind == Kind::kDistinct ||
      (test.kind == Kind::kCompare && (test.text == "=" || test.text == "<>" || test.text == "!="));
  return is_equality && std::ranges::all_of(test.operands, [&](const Node& each) { return is_hash(each, table); });
}

}  // namespace

base::Result<> check_masked_columns(const Node& root, std::string_view source, const schemas::TableSchema& table) {
  if (table.masks.empty()) return {};
  const auto refuse = [&](const Node& column) {
    return error_at(source, column.at,
                    fmt::format("column {} of table {} is masked, so a rule would test only the mask", column.text,
                                table.name.text()))
        .fix(
            "test another column, or remove the mask. A text or hash mask allows IS NULL, and a hash also changed() "
            "and = with another hash");
  };
  if (root.kind == Kind::kIsNull && root.operands[0].kind == Kind::kRow) return {};
  if (mask_on(root, table)) return refuse(root);
  for (const Node& operand : root.operands) {
    const std::optional<Mask> mask = mask_on(operand, table);
    if (mask && !is_valid_under_mask(root, operand, *mask, table)) return refuse(operand);
    if (!mask) WT_TRY(check_masked_columns(operand, source, table));
  }
  return {};
}

base::Result<> check_masked_cases(const Node& root, std::string_view source, const schemas::TableSchema& table) {
  for (size_t at = 0; at < root.operands.size(); ++at) {
    const bool is_condition = root.kind == Kind::kCase && !is_result(root, at);
    WT_TRY((is_condition ? check_masked_columns : check_masked_cases)(root.operands[at], source, table));
  }
  return {};
}

}  // namespace rules
