#include "base/text/utf8.h"

#include <simdjson.h>

namespace base {

bool is_utf8(std::string_view bytes) { return bytes.empty() || simdjson::validate_utf8(bytes); }

}  // namespace base
