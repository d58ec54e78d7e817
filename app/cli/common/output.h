#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "base/text/command_text.h"

namespace app {

using base::shell_word;

/// Writes a line to standard output, and flushes it unless told not to. False once nobody reads it.
bool print_line(std::string_view line, bool flush = true);

/// Lines with the cells padded into columns.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

/// Asks on the terminal. Unless the answer is yes, it fails with "nothing was `done`".
base::Result<> confirm(std::string_view question, std::string_view done);

/// `text` with each control character except newline and tab written as a JSON escape, so that it is safe to print to a
/// terminal.
std::string printable(std::string_view text);

/// As in "1 row" and "2 rows".
std::string count_of(int64_t count, std::string_view noun);

}  // namespace app
