#pragma once

#include <future>
#include <unordered_map>

#include "schemas/event_decoder.h"
#include "sinks/database/commit_reader.h"

namespace sinks::database {

/// Applies each step of a CommitReader to a target in one transaction. A step that is larger than a batch streams
/// through as several, and each is decoded while the target works on the last.
class Applier {
 public:
  /// Both must outlive it.
  Applier(CommitReader& reader, Target& target) : reader_(reader), target_(target) {}

  /// Applies the step that the reader has started.
  base::Result<> apply_step();

 private:
  base::Result<> take(const MergedReader::Record& record);
  base::Result<const schemas::TableSchema*> shape_for(const MergedReader::Record& record);
  /// Starts on the batch in the background.
  base::Result<> hand_off();
  /// Applies the batch, and waits until the target has all.
  base::Result<> flush();
  /// Waits for the batch in the background. Nothing else may use the target until then.
  base::Result<> await_target();

  CommitReader& reader_;
  Target& target_;
  schemas::EventDecoder decoder_;
  Batch batch_;
  /// The shapes that this step's records have had, by the address of their topic's name.
  std::unordered_map<const std::string*, const schemas::TableSchema*> shapes_;
  base::Instant committed_at_;
  Batch handed_off_;
  std::future<base::Result<>> applying_;
};

}  // namespace sinks::database
