#include "sinks/email/message.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace sinks::email {
namespace {

/// RFC 2045's limit for quoted-printable text, and RFC 2047's for a line with an encoded word.
constexpr size_t kLineBytes = 76;
/// In base64 and with its markers that is 64 bytes, which fit behind any of our headers' names.
constexpr size_t kEncodedWordBytes = 39;
constexpr size_t kLongestPlainWord = 64;
constexpr size_t kLongestPlainId = 200;

/// Whether readers show `text` as it is, and it has the spaces to fold it at.
bool needs_no_encoding(std::string_view text) {
  const std::vector<std::string_view> words = base::split(text, ' ');
  return std::ranges::all_of(text, [](unsigned char byte) { return byte >= ' ' && byte < 0x7F; }) &&
         !text.contains("=?") &&
         std::ranges::all_of(words, [](std::string_view word) { return word.size() <= kLongestPlainWord; });
}

/// RFC 2047's encoded words, with spaces between them. Each holds whole characters.
std::string encoded_words(std::string_view text) {
  std::string words;
  while (!text.empty()) {
    size_t size = std::min(text.size(), kEncodedWordBytes);
    while (size > 1 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
    words += words.empty() ? "=?utf-8?B?" : " =?utf-8?B?";
    base::append_base64(words, text.substr(0, size));
    words += "?=";
    text.remove_prefix(size);
  }
  return words;
}

std::string quoted_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::string encoded_name(std::string_view name) {
  return needs_no_encoding(name) ? quoted_name(name) : encoded_words(name);
}

std::string list_text(std::span<const Mailbox> mailboxes, std::string (*name_text)(std::string_view)) {
  std::vector<std::string> entries;
  for (const auto& [name, address] : mailboxes)
    entries.push_back(name.empty() ? address : fmt::format("{} <{}>", name_text(name), address));
  return base::join(entries, ", ");
}

/// Folds it at its spaces. A header with no value is left out.
void append_header(std::string& out, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  size_t line_start = out.size();
  out.append(name).append(":");
  bool is_first = true;
  for (const std::string_view word : base::split(value, ' ')) {
    if (!std::exchange(is_first, false) && out.size() - line_start + 1 + word.size() > kLineBytes) {
      out += "\r\n";
      line_start = out.size();
    }
    out.append(" ").append(word);
  }
  out += "\r\n";
}

void append_quoted_printable(std::string& out, std::string_view line) {
  size_t column = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const auto byte = static_cast<unsigned char>(line[at]);
    const bool is_last = at + 1 == line.size();
    bool is_plain = byte > ' ' ? byte < 0x7F && byte != '=' : (byte == ' ' || byte == '\t') && !is_last;
    if (column + (is_plain ? 1 : 3) >= kLineBytes) {
      out += "=\r\n";
      column = 0;
    }
    // A dot that starts a line must be doubled and restored by every server on the way, and not all get that right.
    is_plain = is_plain && (byte != '.' || column > 0);
    is_plain ? void(out += line[at]) : void(out += fmt::format("={:02X}", byte));
    column += is_plain ? 1 : 3;
  }
  out += "\r\n";
}

void append_body(std::string& out, std::string_view text) {
  do {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    append_quoted_printable(out, text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  } while (!text.empty());
}

std::string date_text(int64_t unix_seconds) {
  return fmt::format("{:%a, %d %b %Y %H:%M:%S} +0000", fmt::gmtime(static_cast<std::time_t>(unix_seconds)));
}

/// `text` if it is one harmless word, and otherwise its hash.
std::string id_part(std::string_view text) {
  constexpr size_t kHashBytes = 16;
  const auto is_harmless = [](unsigned char byte) {
    return byte < 0x80 && (std::isalnum(byte) != 0 || byte == '-' || byte == '_');
  };
  if (!text.empty() && text.size() <= kLongestPlainId && std::ranges::all_of(text, is_harmless))
    return std::string(text);
  std::string hash;
  base::append_hex(hash, base::sha256(text).substr(0, kHashBytes));
  return hash;
}

}  // namespace

std::string message_id(std::string_view event_id, std::string_view sink, const Mailbox& from) {
  return fmt::format("<{}.{}{}>", id_part(event_id), id_part(sink), from.address.substr(from.address.find('@')));
}

std::vector<std::string> recipients_of(const Message& message) {
  std::vector<std::string> recipients;
  std::set<std::string> seen;
  for (const std::vector<Mailbox>* list : {&message.to, &message.cc, &message.bcc}) {
    for (const Mailbox& mailbox : *list) {
      if (seen.insert(base::to_lower(mailbox.address)).second) recipients.push_back(mailbox.address);
    }
  }
  return recipients;
}

std::string encoded_message(const Message& message) {
  std::string out;
  append_header(out, "Date", date_text(message.unix_seconds));
  append_header(out, "From", list_text({&message.from, 1}, encoded_name));
  append_header(out, "To", list_text(message.to, encoded_name));
  append_header(out, "Cc", list_text(message.cc, encoded_name));
  append_header(out, "Reply-To", list_text(message.reply_to, encoded_name));
  append_header(out, "Subject", needs_no_encoding(message.subject) ? message.subject : encoded_words(message.subject));
  append_header(out, "Message-ID", message.id);
  // By RFC 3834, no out-of-office reply answers this.
  append_header(out, "Auto-Submitted", "auto-generated");
  append_header(out, "MIME-Version", "1.0");
  append_header(out, "Content-Type", "text/plain; charset=utf-8");
  append_header(out, "Content-Transfer-Encoding", "quoted-printable");
  out += "\r\n";
  append_body(out, message.text);
  return out;
}

std::vector<std::pair<std::string, std::string>> readable_headers(const Message& message) {
  std::vector<std::pair<std::string, std::string>> headers = {{"From", list_text({&message.from, 1}, quoted_name)},
                                                              {"To", list_text(message.to, quoted_name)},
                                                              {"Cc", list_text(message.cc, quoted_name)},
                                                              {"Bcc", list_text(message.bcc, quoted_name)},
                                                              {"Reply-To", list_text(message.reply_to, quoted_name)},
                                                              {"Subject", message.subject},
                                                              {"Message-ID", message.id}};
  std::erase_if(headers, [](const auto& header) { return header.second.empty(); });
  return headers;
}

}  // namespace sinks::email
