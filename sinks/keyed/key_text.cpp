#include "sinks/keyed/key_text.h"

#include "base/text/encoding.h"

namespace sinks::keyed {

std::optional<std::string> key_text(const schemas::Column& column, const base::Json& value) {
  using Type = base::Json::Type;
  if (value.is_null() || value.type() == Type::kArray || value.type() == Type::kObject) return std::nullopt;
  if (column.kind != schemas::ValueKind::kBytes) return value.text();
  std::string bytes;
  if (!base::append_from_base64(bytes, value.text())) return std::nullopt;
  std::string text = "\\x";
  base::append_hex(text, bytes);
  return text;
}

}  // namespace sinks::keyed
