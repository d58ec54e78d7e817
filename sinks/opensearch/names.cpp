#include "sinks/opensearch/names.h"

#include <algorithm>

#include "base/net/url.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace sinks::opensearch {
namespace {

/// The server allows 255, and an index's name has a copy's id too.
constexpr size_t kMaxAliasBytes = 200;
constexpr size_t kMaxOwnerBytes = 60;
constexpr size_t kNameDigestBytes = 6;

bool is_letter_or_digit(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9');
}

bool is_alias_byte(unsigned char byte) {
  return byte > ' ' && byte != 0x7F && !std::string_view(R"(\/*?"<>|,#:)").contains(static_cast<char>(byte));
}

/// What any index's name can start with: lower-case ASCII, without the punctuation that has a meaning.
std::string stem_of(std::string_view name, size_t max_bytes) {
  std::string stem;
  for (const char byte : name) {
    if (is_letter_or_digit(byte) || (!stem.empty() && (byte == '-' || byte == '_'))) {
      stem += byte;
    } else if (!stem.empty() && !stem.ends_with('_')) {
      stem += '_';
    }
  }
  return stem.empty() ? "table" : base::to_lower(stem.substr(0, max_bytes));
}

std::string stem_with_digest(std::string_view name, size_t max_bytes) {
  std::string text = stem_of(name, max_bytes) + "-";
  base::append_hex(text, base::sha256(name).substr(0, kNameDigestBytes));
  return text;
}

}  // namespace

std::string alias_name(std::string_view table) {
  const bool is_allowed = !table.empty() && table.size() <= kMaxAliasBytes &&
                          !std::string_view("_-+.").contains(table.front()) &&
                          std::ranges::all_of(table, is_alias_byte);
  return is_allowed ? std::string(table) : stem_with_digest(table, kMaxAliasBytes - 1 - 2 * kNameDigestBytes);
}

std::string index_name(std::string_view place, std::string_view copy_id) {
  return fmt::format("{}-{}", stem_of(place, kMaxAliasBytes), copy_id);
}

std::string path_of(std::string_view name) {
  std::string path = "/";
  base::append_percent_encoded(path, name);
  return path;
}

OwnerNames::OwnerNames(std::string_view owner) : prefix_("waltide-" + stem_with_digest(owner, kMaxOwnerBytes)) {}

std::string OwnerNames::write_alias(std::string_view claim, std::string_view copy_id) const {
  return fmt::format("{}-W{}-{}", prefix_, claim, copy_id);
}

}  // namespace sinks::opensearch
