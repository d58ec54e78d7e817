#include "sinks/email/addresses.h"

#include <algorithm>
#include <cctype>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace sinks::email {
namespace {

using base::Result;

/// From RFC 5321, section 4.5.3.1.
constexpr size_t kMaxLocalPartBytes = 64;
constexpr size_t kMaxAddressBytes = 254;
constexpr size_t kMaxNameBytes = 200;
constexpr size_t kShownAddressBytes = 80;

/// While a list is taken apart, each value stands in hexadecimal between two of these.
constexpr char kValueMark = '\1';
/// What a template gives for NULL.
constexpr std::string_view kNullText = "null";

/// An entry of a list, with its values still marked.
struct Entry {
  std::string name;
  std::string address;
};

void append_marked(std::string& out, std::string_view value) {
  out += kValueMark;
  base::append_hex(out, value);
  out += kValueMark;
}

struct Unmarked {
  std::string text;  ///< Without the values that are NULL.
  bool has_null = false;
};

Unmarked unmarked(std::string_view marked) {
  Unmarked result;
  bool is_value = true;
  for (const std::string_view part : base::split(marked, kValueMark)) {
    is_value = !is_value;
    std::string value;
    if (!is_value || !base::append_from_hex(value, part)) {
      result.text += part;
    } else if (value == kNullText) {
      result.has_null = true;
    } else {
      result.text += value;
    }
  }
  return result;
}

base::Failure malformed_list(std::string_view what) {
  return base::bad_usage("{}", what)
      .fix("write ann@example.com or Ann Lee <ann@example.com>, with commas between several");
}

/// Reads up to the first of `ends` that is not in quotes, and leaves `rest` there. The quotes are taken off.
Result<std::string> take_until(std::string_view& rest, std::string_view ends) {
  std::string taken;
  bool is_quoted = false;
  for (; !rest.empty() && (is_quoted || !ends.contains(rest[0])); rest.remove_prefix(1)) {
    if (rest[0] == '"') {
      is_quoted = !is_quoted;
      continue;
    }
    if (is_quoted && rest[0] == '\\' && rest.size() > 1) rest.remove_prefix(1);
    taken += rest[0];
  }
  if (is_quoted) return malformed_list("a quote is never closed");
  return taken;
}

Result<std::vector<Entry>> entries_of(std::string_view rest) {
  std::vector<Entry> entries;
  for (;; rest.remove_prefix(1)) {
    Entry& entry = entries.emplace_back();
    WT_ASSIGN(entry.address, take_until(rest, ",<"));
    if (rest.starts_with('<')) {
      const size_t end = rest.find('>');
      if (end == std::string_view::npos) return malformed_list("a < is never closed");
      entry.name = std::exchange(entry.address, std::string(rest.substr(1, end - 1)));
      rest = base::trim(rest.substr(end + 1));
      if (!rest.empty() && rest[0] != ',') return malformed_list("there is text after a >");
    }
    if (rest.empty()) return entries;
  }
}

std::string shown_address(std::string_view text) { return base::abbreviate(on_one_line(text), kShownAddressBytes); }

Result<Mailbox> mailbox_of(const Entry& entry) {
  const auto [text, has_null] = unmarked(entry.address);
  const std::string_view address = base::trim(text);
  if (has_null || address.empty()) return base::fail("the address is {}", has_null ? "null" : "empty");
  if (!is_address(address)) {
    const bool is_ascii = std::ranges::none_of(address, [](unsigned char byte) { return byte > 0x7F; });
    return base::fail("'{}' is not one email address{}", shown_address(address), is_ascii ? "" : " in ASCII");
  }
  return Mailbox{base::abbreviate(on_one_line(unmarked(entry.name).text), kMaxNameBytes), std::string(address)};
}

/// Whether `text` is words with single dots between them, of letters, digits and `others`.
bool is_dotted(std::string_view text, std::string_view others) {
  const auto is_allowed = [&](unsigned char byte) {
    return byte < 0x80 && (std::isalnum(byte) != 0 || byte == '.' || others.contains(static_cast<char>(byte)));
  };
  return !text.empty() && !text.starts_with('.') && !text.ends_with('.') && !text.contains("..") &&
         std::ranges::all_of(text, is_allowed);
}

}  // namespace

bool is_address(std::string_view text) {
  const size_t at = text.find('@');
  if (at > kMaxLocalPartBytes || text.size() > kMaxAddressBytes) return false;
  // RFC 5322 also allows % and !, by which some servers pass a message on to another host. Some decode what follows =?.
  return is_dotted(text.substr(0, at), "#$&'*+-/=?^_`{|}~") && is_dotted(text.substr(at + 1), "-") &&
         !text.contains("=?");
}

Result<> check_addresses(const rules::Template& list) {
  if (list.text().contains(kValueMark)) return malformed_list("it holds a control character");
  // A placeholder can give a whole address, or a part of one.
  std::string whole;
  std::string part;
  append_marked(whole, "x@x");
  append_marked(part, "x");
  WT_ASSIGN(const std::vector<Entry> with_wholes, entries_of(list.sample(whole)));
  WT_ASSIGN(const std::vector<Entry> with_parts, entries_of(list.sample(part)));
  for (size_t index = 0; index < with_parts.size(); ++index) {
    const Result<Mailbox> mailbox = mailbox_of(with_parts[index]);
    if (mailbox || mailbox_of(with_wholes[index])) continue;
    if (!with_parts[index].address.contains(kValueMark)) return malformed_list(mailbox.error().message);
    return malformed_list(fmt::format("entry {} cannot give one email address", index + 1));
  }
  return {};
}

Result<std::vector<Mailbox>> parse_addresses(std::string_view list) {
  WT_ASSIGN(const std::vector<Entry> entries, entries_of(list));
  std::vector<Mailbox> mailboxes;
  for (const Entry& entry : entries) {
    Result<Mailbox> mailbox = mailbox_of(entry);
    if (!mailbox) return malformed_list(mailbox.error().message);
    mailboxes.push_back(*std::move(mailbox));
  }
  return mailboxes;
}

Result<std::vector<Mailbox>> render_addresses(const rules::BoundTemplate& list, const rules::Change& change,
                                              bool is_optional) {
  if (const auto evaluation_error = list.evaluation_error(change)) return base::Failure(*evaluation_error);
  WT_ASSIGN(const std::vector<Entry> entries, entries_of(list.render_text(change, append_marked)));
  std::vector<Mailbox> mailboxes;
  for (const Entry& entry : entries) {
    const auto [address, has_null] = unmarked(entry.address);
    if (is_optional && (has_null || base::trim(address).empty())) continue;
    Result<Mailbox> mailbox = mailbox_of(entry);
    if (!mailbox) return base::Failure(mailbox.error()).fix("correct the row, or leave such rows out with `where`");
    mailboxes.push_back(*std::move(mailbox));
  }
  return mailboxes;
}

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    const bool is_blank = static_cast<unsigned char>(letter) <= ' ' || letter == '\x7F';
    if (!is_blank || (!line.empty() && !line.ends_with(' '))) line += is_blank ? ' ' : letter;
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace sinks::email
