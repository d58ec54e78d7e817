#include "broker/log/truncation.h"

#include "broker/log/checkpoint.h"
#include "broker/log/discard.h"

namespace broker {
namespace {

base::Result<> truncate_fully(const Truncation& truncation) {
  base::Disk& disk = *truncation.disk;
  WT_TRY(discard_log(disk, truncation.folder));
  WT_TRY(disk.create_folder(truncation.folder));
  WT_ASSIGN(Segment segment, Segment::create(disk, truncation.folder, truncation.last.name));
  WT_ASSIGN(const auto file, segment.file());
  WT_TRY(file->sync());
  // Without a checkpoint, recovery could not distinguish a log that begins here from one that has lost its first
  // segments.
  Checkpoint empty{{truncation.last}, {.start_offset = truncation.last.name.base_offset}};
  WT_TRY(disk.replace(fmt::format("{}/{}", truncation.folder, Checkpoint::kFileName), std::move(empty).encode()));
  return disk.sync_folder(base::parent_of(truncation.folder));
}

}  // namespace

base::Result<> Truncation::run() const {
  if (fully) return truncate_fully(*this);
  const auto path_of = [this](std::string_view name) { return fmt::format("{}/{}", folder, name); };
  // Update everything that refers to the bytes before removing them, or recovery would report their absence as damage.
  WT_TRY(disk->remove(path_of(last.name.index_file())));
  WT_TRY(disk->replace(path_of(Checkpoint::kFileName), checkpoint));
  for (const SegmentName name : dropped) {
    WT_TRY(disk->remove(path_of(name.index_file())));
    WT_TRY(disk->remove(path_of(name.log_file())));
    WT_TRY(disk->sync_folder(folder));
  }
  WT_ASSIGN(const auto file, disk->open(path_of(last.name.log_file())));
  WT_TRY(write_segment_header(*file, last.bytes));
  WT_TRY(file->sync());
  WT_TRY(file->truncate(last.bytes));
  return file->sync();
}

}  // namespace broker
