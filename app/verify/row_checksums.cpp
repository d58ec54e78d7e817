#include "app/verify/row_checksums.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <unordered_map>

#include "base/text/text.h"

namespace app::verify {
namespace {

using base::Result;

constexpr size_t kRanges = 1 << 17;
constexpr size_t kBufferBytes = 4 << 20;

struct Head {
  uint64_t row_hash = 0;
  uint32_t key_bytes = 0;
  uint32_t note_bytes = 0;
};

size_t range_of(std::string_view key) { return std::hash<std::string_view>()(key) % kRanges; }

base::Failure disk_error() {
  return base::fail("cannot use a temporary file: {}", base::errno_text(errno))
      .fix("set TMPDIR to a folder with room for the table's keys");
}

void replay_block(std::string_view block,
                  const std::function<void(std::string_view, uint64_t, std::string_view)>& visit) {
  for (Head head; !block.empty(); block.remove_prefix(sizeof head + head.key_bytes + head.note_bytes)) {
    std::memcpy(&head, block.data(), sizeof head);
    visit(block.substr(sizeof head, head.key_bytes), head.row_hash,
          block.substr(sizeof head + head.key_bytes, head.note_bytes));
  }
}

}  // namespace

uint64_t hash_of(const schemas::Cell& cell) { return cell.is_null() ? 1 : std::hash<std::string_view>()(cell.text); }

uint64_t hash_of(schemas::Row row) {
  uint64_t hash = 0;
  // Mixing at each step keeps the differences of two rows from cancelling in a sum.
  for (const schemas::Cell& cell : row) {
    hash = (hash ^ hash_of(cell)) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 29;
  }
  return hash;
}

RowChecksums::RowChecksums() : ranges_(kRanges), file_(nullptr, std::fclose) {}

Result<> RowChecksums::add(std::string_view key, uint64_t row_hash, std::string_view note) {
  Checksum& range = ranges_[range_of(key)];
  ++range.rows;
  range.sum += row_hash;
  const Head head{row_hash, static_cast<uint32_t>(key.size()), static_cast<uint32_t>(note.size())};
  buffer_.append(reinterpret_cast<const char*>(&head), sizeof head).append(key).append(note);
  return buffer_.size() < kBufferBytes ? Result<>() : spill();
}

Result<> RowChecksums::spill() {
  if (!file_) {
    std::error_code ignored;
    std::string path = std::filesystem::temp_directory_path(ignored) / "waltide-verify-XXXXXX";
    const int descriptor = ::mkstemp(path.data());
    if (descriptor < 0) return disk_error();
    ::unlink(path.c_str());
    file_.reset(::fdopen(descriptor, "w+"));
  }
  const size_t size = buffer_.size();
  if (!file_ || std::fwrite(&size, sizeof size, 1, file_.get()) != 1 ||
      std::fwrite(buffer_.data(), size, 1, file_.get()) != 1)
    return disk_error();
  buffer_.clear();
  return {};
}

Result<> RowChecksums::replay(const std::function<void(std::string_view, uint64_t, std::string_view)>& visit) {
  replay_block(buffer_, visit);
  if (!file_) return {};
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) return disk_error();
  std::string block;
  for (size_t size = 0; std::fread(&size, sizeof size, 1, file_.get()) == 1;) {
    block.resize(size);
    if (std::fread(block.data(), size, 1, file_.get()) != 1) return disk_error();
    replay_block(block, visit);
  }
  return std::ferror(file_.get()) != 0 ? disk_error() : Result<>();
}

Result<> RowChecksums::compare(RowChecksums& one, RowChecksums& other, size_t most_keys,
                               const std::function<Result<>(const std::string&, const std::string&)>& visit) {
  struct Balance {
    Checksum checksum;
    std::string note;
    bool is_in_one = false;
  };
  for (size_t first = 0, end = 0; first < kRanges; first = end) {
    size_t keys = 0;
    for (; end < kRanges && keys < most_keys; ++end) {
      if (one.ranges_[end] != other.ranges_[end]) keys += std::max(one.ranges_[end].rows, other.ranges_[end].rows);
    }
    if (keys == 0) break;
    std::unordered_map<std::string, Balance> balances;
    for (RowChecksums* side : {&one, &other}) {
      const uint64_t sign = side == &one ? 1 : -1;
      WT_TRY(side->replay([&](std::string_view key, uint64_t row_hash, std::string_view note) {
        const size_t range = range_of(key);
        if (range < first || range >= end || one.ranges_[range] == other.ranges_[range]) return;
        Balance& balance = balances[std::string(key)];
        balance.checksum.rows += sign;
        balance.checksum.sum += sign * row_hash;
        if (side == &one || !balance.is_in_one) balance.note = balance.is_in_one ? "" : note;
        balance.is_in_one = balance.is_in_one || side == &one;
      }));
    }
    for (const auto& [key, balance] : balances) {
      if (balance.checksum != Checksum()) WT_TRY(visit(key, balance.note));
    }
  }
  return {};
}

}  // namespace app::verify
