#include "schemas/event.h"

#include "base/byte_writer.h"
#include "base/storage/newer_format.h"
#include "base/text/text.h"

namespace schemas {
namespace {

constexpr int64_t kMetaFormat = 1;

/// Takes a number and the space after it.
template <typename T>
bool take_field(std::string_view& text, T& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end == text.end() || *end != ' ') return false;
  text = std::string_view(end + 1, text.end());
  return true;
}

}  // namespace

void Stamp::append_meta(std::string& text) const {
  base::ByteWriter out(text);
  for (const int64_t field : {kMetaFormat, epoch.value, int64_t{schema_version}}) {
    out.append_number(field);
    out += ' ';
  }
  out += static_cast<char>(op);
  if (copying) out += 'C';
  if (resync) out += 'R';
  if (key_change) out += 'K';
  if (tombstone) out += 'T';
  if (early) out += 'E';
}

base::Result<Stamp> Stamp::parse(std::string_view position, std::string_view meta) {
  Stamp stamp;
  int64_t format = 0;
  const bool versioned = take_field(meta, format);
  if (versioned && format > kMetaFormat) return base::newer_format("an event", format, kMetaFormat);
  const std::optional<Position> parsed = Position::parse(position);
  if (!parsed || !versioned || !take_field(meta, stamp.epoch.value) || !take_field(meta, stamp.schema_version) ||
      meta.empty() || !std::string_view("rcudt").contains(meta[0])) {
    return base::fail("a record was not written by a Waltide source").fix("let nothing else write to a table's topic");
  }
  stamp.position = *parsed;
  stamp.op = static_cast<Op>(meta[0]);
  for (const char flag : meta.substr(1)) {
    stamp.copying |= flag == 'C';
    stamp.resync |= flag == 'R';
    stamp.key_change |= flag == 'K';
    stamp.tombstone |= flag == 'T';
    stamp.early |= flag == 'E';
  }
  return stamp;
}

}  // namespace schemas
