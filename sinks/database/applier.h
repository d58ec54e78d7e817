#pragma once

#include <unordered_map>

#include "schemas/event_decoder.h"
#include "sinks/database/commit_reader.h"

namespace sinks::database {

/// Applies each step of a CommitReader to a target in one transaction. A step that is larger than a batch streams
/// through as several.
class Applier {
 public:
  /// Both must outlive it.
  Applier(CommitReader& reader, Target& target) : reader_(reader), target_(target) {}

  /// Applies the step that the reader has started.
  base::Result<> apply_step();

 private:
  base::Result<> take(const MergedReader::Record& record);
  base::Result<const schemas::TableSchema*> shape_for(const MergedReader::Record& record);
  base::Result<> flush();

  CommitReader& reader_;
  Target& target_;
  schemas::EventDecoder decoder_;
  Batch batch_;
  /// The shapes that this step's records have had, by the address of their topic's name.
  std::unordered_map<const std::string*, const schemas::TableSchema*> shapes_;
  base::Instant committed_at_;
};

}  // namespace sinks::database
