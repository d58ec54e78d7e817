#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// JSON access on a document's text. Parts are cut out and never rewritten, so they are spelled as PostgreSQL spells
/// them, for json and jsonb alike, and a document may be nested to any depth.
namespace rules {

/// The last member of that name, if `document` is an object that has one.
std::optional<std::string_view> json_member(std::string_view document, std::string_view name);

/// The item at `index`, which counts from the end if it is negative, if `document` is an array that has one.
std::optional<std::string_view> json_item(std::string_view document, int64_t index);

/// What ->> makes of a value: a string's content, nothing for null, and otherwise its text.
std::optional<std::string> json_as_text(std::string_view value);

/// Equality as jsonb has it, whatever the order of members or the spelling of numbers. Nothing if one cannot be read.
std::optional<bool> json_equal(std::string_view left, std::string_view right);

}  // namespace rules
