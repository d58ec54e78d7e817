#pragma once

#include <string>
#include <vector>

namespace app {

/// Writes a line to standard output, and flushes it unless told not to. False once nobody reads it.
bool print_line(std::string_view line, bool flush = true);

/// Lines with the cells padded into columns.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

/// `word` as a shell would have to be given it.
std::string shell_word(std::string_view word);

}  // namespace app
