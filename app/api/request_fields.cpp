#include "app/api/request_fields.h"

#include <algorithm>

#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

bool is_text_member(const Json& value) { return value.type() == Json::Type::kString; }

bool is_count_member(const Json& value) {
  return value.type() == Json::Type::kNumber && base::parse_number<int64_t>(value.text()).value_or(-1) >= 0;
}

bool is_list_or_missing(const Json& request, std::string_view key, bool (*fits)(const Json&)) {
  return !request.has(key) ||
         (request[key].type() == Json::Type::kArray && std::ranges::all_of(request[key].items(), fits));
}

}  // namespace

Result<std::vector<std::string>> texts_field(const Json& request, std::string_view key) {
  if (is_list_or_missing(request, key, is_text_member)) return request[key].texts();
  return base::bad_usage("`{}` is not a list of strings", key).fix(R"(write it as ["a", "b"])");
}

Result<std::string> text_field(const Json& request, std::string_view key) {
  if (request[key].is_null() || is_text_member(request[key])) return request[key].text();
  return base::bad_usage("`{}` is not a string", key).fix("put it in quotes");
}

Result<std::optional<int64_t>> count_field(const Json& request, std::string_view key) {
  if (!request.has(key)) return std::nullopt;
  if (is_count_member(request[key])) return request[key].integer();
  return base::bad_usage("`{}` is not a whole number", key).fix("write 0 or more, without quotes");
}

Result<std::vector<int64_t>> counts_field(const Json& request, std::string_view key) {
  if (!is_list_or_missing(request, key, is_count_member))
    return base::bad_usage("`{}` is not a list of whole numbers", key).fix("write it as [0, 1]");
  std::vector<int64_t> counts(request[key].items().size());
  std::ranges::transform(request[key].items(), counts.begin(), &Json::integer);
  return counts;
}

}  // namespace app
