#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "rules/template.h"

/// Lists of addresses, such as `{{ name }} <{{ email }}>, ops@example.com`. Only a template's own commas, quotes and
/// angle brackets count as such, so no value can add an entry to the list.
namespace sinks::email {

struct Mailbox {
  std::string name;     ///< One line of UTF-8. May be empty.
  std::string address;  ///< It passes is_address().
};

/// Whether `text` is one address in ASCII, with no quotes and nothing that a server could take for a route.
bool is_address(std::string_view text);

/// Checks all that can be known of a list before there is a row.
base::Result<> check_addresses(const rules::Template& list);

/// Reads a list that has no placeholders.
base::Result<std::vector<Mailbox>> parse_addresses(std::string_view list);

/// One mailbox for each entry of a list that passed check_addresses(). If it `is_optional`, an entry whose address is
/// null or empty is left out.
base::Result<std::vector<Mailbox>> render_addresses(const rules::BoundTemplate& list, const rules::Change& change,
                                                    bool is_optional);

/// `text` with one space for each run of spaces and control characters, and none at its ends.
std::string on_one_line(std::string_view text);

}  // namespace sinks::email
