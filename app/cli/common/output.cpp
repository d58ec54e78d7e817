#include "app/cli/common/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "base/text/text.h"

namespace app {

bool print_line(std::string_view line, bool flush) {
  if (!line.empty()) std::fwrite(line.data(), line.size(), 1, stdout);
  std::fputc('\n', stdout);
  if (flush) std::fflush(stdout);
  return std::ferror(stdout) == 0;
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    // A row's last cell pads nothing, so a long one widens no column.
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return base::join(lines, "\n");
}

base::Result<> confirm(std::string_view question, std::string_view done) {
  if (::isatty(STDIN_FILENO) == 0)
    return base::fail("nothing was {}, because nobody confirmed it", done).fix("pass --yes");
  fmt::print(stderr, "{} [y/N] ", question);
  std::string answer;
  std::getline(std::cin, answer);
  answer = base::to_lower(base::trim(answer));
  if (answer != "y" && answer != "yes") return base::fail("nothing was {}", done);
  return {};
}

std::string printable(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = [&](size_t index) { return index < text.size() ? static_cast<unsigned char>(text[index]) : 0U; };
    const bool is_c1 = byte(at) == 0xc2 && byte(at + 1) >= 0x80 && byte(at + 1) < 0xa0;
    if (is_c1 || byte(at) == 0x7f || (byte(at) < 0x20 && text[at] != '\n' && text[at] != '\t')) {
      out += fmt::format("\\u{:04x}", byte(is_c1 ? ++at : at));
    } else {
      out += text[at];
    }
  }
  return out;
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace app
