#include <simdjson.h>

#include "base/text/json.h"
#include "base/text/text.h"

namespace base {
namespace {

using simdjson::ondemand::json_type;

constexpr int kMaxDepth = 256;

bool is_json_number(std::string_view text) {
  const auto skip = [&](std::string_view any_of) {
    const bool found = !text.empty() && any_of.contains(text[0]);
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto skip_digits = [&] {
    const size_t before = text.size();
    while (!text.empty() && text[0] >= '0' && text[0] <= '9') text.remove_prefix(1);
    return text.size() < before;
  };
  skip("-");
  if (!skip("0") && !skip_digits()) return false;
  if (skip(".") && !skip_digits()) return false;
  if (skip("eE")) {
    skip("+-");
    if (!skip_digits()) return false;
  }
  return text.empty();
}

/// `Node` is a document or a value within one. Throws simdjson_error.
template <typename Node>
Json convert(Node& node, int depth, std::string_view unparsed_key) {
  if (depth > kMaxDepth) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
  switch (static_cast<json_type>(node.type())) {
    case json_type::array: {
      Json array = Json::array();
      for (simdjson::ondemand::value item : node.get_array()) array.push(convert(item, depth + 1, unparsed_key));
      return array;
    }
    case json_type::object: {
      std::vector<std::string> keys;
      std::vector<Json> values;
      for (auto field : node.get_object()) {
        keys.emplace_back(std::string_view(field.unescaped_key()));
        simdjson::ondemand::value value = field.value();
        const bool stays = !unparsed_key.empty() && keys.back() == unparsed_key && value.type() == json_type::object;
        values.push_back(stays ? Json::unparsed(std::string(std::string_view(simdjson::to_json_string(value))))
                               : convert(value, depth + 1, unparsed_key));
      }
      return Json::object(std::move(keys), std::move(values));
    }
    case json_type::number: {
      // The number may be too large for any machine type, so only its spelling is checked.
      const std::string_view digits = trim(std::string_view(node.raw_json_token()));
      if (!is_json_number(digits)) break;
      return Json::number(digits);
    }
    case json_type::string:
      return Json(std::string_view(node.get_string()));
    case json_type::boolean:
      return Json(static_cast<bool>(node.get_bool()));
    case json_type::null:
      if (trim(std::string_view(node.raw_json_token())) == "null") return {};
      break;
  }
  throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
}

}  // namespace

Result<Json> Json::parse(std::string_view text, std::string_view unparsed_key) {
  // On Demand does not look past the end of the value that it was asked for. Inside an array, anything there shows.
  const simdjson::padded_string padded(fmt::format("[[{}]]", text));
  simdjson::ondemand::parser parser;
  try {
    simdjson::ondemand::document document = parser.iterate(padded);
    Json outer = convert(document, 0, unparsed_key);
    if (outer.items_.size() == 1 && outer.items_[0].items_.size() == 1 && document.current_location().error()) {
      return std::move(outer.items_[0].items_[0]);
    }
    return fail("not valid JSON: expected exactly one value");
  } catch (const simdjson::simdjson_error& error) {
    return fail("not valid JSON: {}", error.what());
  }
}

}  // namespace base
