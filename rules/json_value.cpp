#include "rules/json_value.h"

#include "base/text/json.h"
#include "schemas/value.h"

namespace rules {

void append_json(std::string& out, const Node& node, const Value& value) {
  if (std::holds_alternative<Null>(value)) return void(out += "null");
  const std::string text = value_text(node.type, value);
  const bool finite_number = is_number(node.type) && text.back() >= '0' && text.back() <= '9';
  if (finite_number || node.type == Type::kBool || node.type == Type::kJson) {
    out += text;
  } else if (node.origin) {
    std::string scratch;
    schemas::append_json_value(out, *node.origin, text, scratch);
  } else {
    base::append_json_string(out, text);
  }
}

}  // namespace rules
