#include "schemas/formats/waltide/plain_event.h"

#include "base/text/scan.h"

namespace schemas {
namespace {

/// Each function takes something from the start of the text, and gives false if that is not there.
class PlainScanner {
 public:
  explicit PlainScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] const char* place() const { return rest_.data(); }

  bool skip(std::string_view expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  bool string(std::string_view& content) {
    if (!skip("\"")) return false;
    content = take(base::plain_prefix(rest_, ' ', '"'));
    return skip("\"");
  }

  /// Leaves `cells` empty for null.
  bool row(const TableSchema& schema, base::Arena& arena, std::optional<std::span<Cell>>& cells) {
    if (skip("null")) return true;
    if (!skip("{")) return false;
    cells = arena.make<Cell>(schema.columns.size());
    if (skip("}")) return true;
    size_t column = 0;
    do {
      std::string_view name;
      if (!string(name) || !skip(":")) return false;
      while (column < cells->size() && schema.columns[column].name != name) ++column;
      if (column == cells->size() || !cell(schema.columns[column], (*cells)[column])) return false;
      ++column;
    } while (skip(","));
    return skip("}");
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool cell(const Column& column, Cell& found) {
    found.state = Cell::State::kText;
    if (rest_.starts_with('"')) return column.kind != ValueKind::kBytes && string(found.text);
    const auto is_of_number = [](char c) {
      return (c >= '0' && c <= '9') || c == '-' || c == '+' || c == '.' || c == 'e';
    };
    found.text = take(std::ranges::find_if_not(rest_, is_of_number) - rest_.begin());
    if (!found.text.empty()) return true;
    // PostgreSQL spells a boolean with its first letter.
    found.text = rest_.substr(0, 1);
    if (skip("true") || skip("false")) return true;
    found = Cell::null();
    return skip("null");
  }

  std::string_view rest_;
};

}  // namespace

std::optional<DecodedEvent> read_plain_event(std::string_view value, const TableSchema& schema, base::Arena& arena) {
  PlainScanner in(value);
  std::string_view id;
  std::string_view op;
  std::optional<std::span<Cell>> before;
  std::optional<std::span<Cell>> after;
  const bool is_plain = in.skip(R"({"id":)") && in.string(id) && in.skip(R"(,"op":)") && in.string(op) &&
                        in.skip(R"(,"before":)") && in.row(schema, arena, before) && in.skip(R"(,"after":)") &&
                        in.row(schema, arena, after) && in.skip(",") && value.ends_with('}');
  if (!is_plain) return std::nullopt;
  const std::string_view kept = arena.copy(std::string_view(value.data(), in.place()));
  const auto keep = [&](std::string_view part) { return kept.substr(part.data() - value.data(), part.size()); };
  for (const auto& row : {before, after}) {
    for (Cell& cell : row.value_or(std::span<Cell>())) {
      if (cell.state == Cell::State::kText) cell.text = keep(cell.text);
    }
  }
  return DecodedEvent{keep(id), before, after};
}

}  // namespace schemas
