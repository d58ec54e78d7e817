#pragma once

#include "app/cli/parser/grammar.h"

namespace app {

/// waltide(1), in roff.
std::string man_page(const Command& root);

}  // namespace app
