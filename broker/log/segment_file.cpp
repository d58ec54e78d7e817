#include "broker/log/segment_file.h"

#include "base/storage/newer_format.h"
#include "base/storage/stored.h"
#include "base/text/text.h"

namespace broker {
namespace {

constexpr uint8_t kSegmentVersion = 1;
constexpr std::string_view kMagic = "WTS";
constexpr size_t kOffsetDigits = 20;

}  // namespace

std::optional<SegmentName> SegmentName::parse(std::string_view file_name) {
  if (file_name.size() <= kOffsetDigits) return std::nullopt;
  const std::string_view rest = file_name.substr(kOffsetDigits + 1);
  const auto offset = base::parse_number<int64_t>(file_name.substr(0, kOffsetDigits));
  const auto generation = base::parse_number<uint32_t>(rest.substr(0, rest.find('.')));
  if (!offset || !generation) return std::nullopt;
  const SegmentName name{Offset(*offset), *generation};
  return name.log_file() == file_name ? std::optional(name) : std::nullopt;
}

std::string SegmentName::log_file() const { return fmt::format("{:020}-{}.log", base_offset.value, generation); }

std::string SegmentName::index_file() const { return fmt::format("{:020}-{}.index", base_offset.value, generation); }

BatchHeader empty_batch(Offset start, Offset end, LeaderEpoch epoch) {
  BatchHeader header{.base_offset = start, .leader_epoch = epoch};
  header.last_offset_delta = static_cast<int32_t>(std::min<int64_t>(end - start - 1, INT32_MAX));
  header.seal({});
  return header;
}

base::Result<> write_segment_header(base::File& file, uint64_t synced_bytes) {
  std::string header(1, kSegmentVersion);
  header += kMagic;
  base::append_be(header, synced_bytes);
  base::append_be(header, base::crc32c(header));
  return file.write_at(0, {header});
}

base::Result<std::optional<uint64_t>> read_segment_header(base::File& file, const std::string& path) {
  WT_ASSIGN(const uint64_t size, file.size());
  if (size < kSegmentHeaderBytes) return std::nullopt;
  std::string header(kSegmentHeaderBytes, '\0');
  WT_TRY(file.read_at(0, header));
  base::ByteReader in(header);
  const auto version = in.read<uint8_t>();
  if (in.take(kMagic.size()) != kMagic) return std::nullopt;
  if (version > kSegmentVersion) return base::newer_format(path, version, kSegmentVersion);
  const auto synced_bytes = in.read<uint64_t>();
  if (!base::stored_fields(header, kSegmentVersion, path)) return std::nullopt;
  return synced_bytes;
}

base::Result<std::optional<BatchHeader>> BatchCursor::header() {
  if (position_ + BatchHeader::kBytes > end_) return std::nullopt;
  WT_ASSIGN(const std::string_view bytes, view(BatchHeader::kBytes));
  const std::optional<BatchHeader> header = BatchHeader::parse(bytes);
  return header && position_ + header->total_bytes() <= end_ ? header : std::nullopt;
}

base::Result<std::optional<Batch>> BatchCursor::batch() {
  WT_ASSIGN(const std::optional<BatchHeader> found, header());
  if (!found) return std::nullopt;
  WT_ASSIGN(const std::string_view bytes, view(found->total_bytes()));
  return Batch::parse(bytes);
}

base::Result<std::string_view> BatchCursor::view(uint64_t size) {
  if (position_ + size > buffer_position_ + buffer_.size()) {
    buffer_.resize(std::min(std::max(size, read_ahead_bytes_), end_ - position_));
    buffer_position_ = position_;
    if (auto read = file_.read_at(position_, buffer_); !read) {
      buffer_.clear();
      return base::Failure(read.error());
    }
  }
  return std::string_view(buffer_).substr(position_ - buffer_position_, size);
}

base::Failure damaged_log(const std::string& path, std::string_view how) {
  return base::fail("{} is damaged: {}", path, how)
      .fix(
          "restore the data folder from a backup, or give up the records from the damage on: create an empty file "
          "{}/{} and start the node again",
          base::parent_of(path), kAcceptLossFile);
}

bool is_damage(const base::Error& error) {
  const std::string& message = error.message;
  const bool is_lost = message.ends_with(base::errno_text(EIO)) || message.ends_with(base::errno_text(ENOENT)) ||
                       message.contains(": it ends before byte ");
  return message.contains(" is damaged: ") ||
         (is_lost && (message.starts_with("cannot read ") || message.starts_with("cannot open ")));
}

base::Failure damaged_batch(const std::string& path, uint64_t position) {
  return damaged_log(path, fmt::format("there is no sound batch at byte {}", position));
}

}  // namespace broker
