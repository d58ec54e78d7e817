#include "schemas/copy_text.h"

#include "base/byte_writer.h"
#include "base/text/scan.h"

namespace schemas {
namespace {

constexpr std::string_view kNull = "\\N";
constexpr std::string_view kLetters = "bfnrtv";
constexpr std::string_view kControls = "\b\f\n\r\t\v";

void append_cell(base::ByteWriter& out, const Cell& cell) {
  std::string_view text = cell.is_null() ? std::string_view() : cell.text;
  if (cell.is_null()) out += kNull;
  while (!text.empty()) {
    const size_t plain = base::plain_prefix(text, '\r' + 1, '\\');
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    const size_t control = kControls.find(text[plain]);
    if (control != std::string_view::npos || text[plain] == '\\') out += '\\';
    out += control == std::string_view::npos ? text[plain] : kLetters[control];
    text.remove_prefix(plain + 1);
  }
  out += '\t';
}

}  // namespace

void append_copy_line(std::string& text, Row row) {
  base::ByteWriter out(text);
  for (const Cell& cell : row) append_cell(out, cell);
  row.empty() ? void(out += '\n') : void(out.back() = '\n');
}

std::string_view CopyLineParser::unescape(std::string_view field) {
  const size_t start = unescaped_.size();
  for (size_t at = 0; at < field.size(); ++at) {
    const bool escaped = field[at] == '\\' && at + 1 < field.size();
    const size_t control = escaped ? kLetters.find(field[++at]) : std::string_view::npos;
    unescaped_ += control == std::string_view::npos ? field[at] : kControls[control];
  }
  return std::string_view(unescaped_).substr(start);
}

base::Result<Row> CopyLineParser::parse(std::string_view line, size_t columns) {
  if (!line.ends_with('\n')) return base::fail("COPY sent a line without an end");
  line.remove_suffix(1);
  cells_.clear();
  unescaped_.clear();
  const bool has_escapes = line.contains('\\');
  if (has_escapes) unescaped_.reserve(line.size());  // So that earlier cells stay where they are.
  for (bool more = columns > 0 || !line.empty(); more;) {
    const std::string_view field = line.substr(0, line.find('\t'));
    more = field.size() < line.size();
    line.remove_prefix(field.size() + (more ? 1 : 0));
    if (!has_escapes || !field.contains('\\')) {
      cells_.emplace_back() = Cell::of(field);
    } else {
      cells_.push_back(field == kNull ? Cell::null() : Cell::of(unescape(field)));
    }
  }
  if (cells_.size() != columns) return base::fail("COPY sent {} columns in place of {}", cells_.size(), columns);
  return Row(cells_);
}

}  // namespace schemas
