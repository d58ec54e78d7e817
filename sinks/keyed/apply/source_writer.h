#pragma once

#include "schemas/formats/registry.h"
#include "sinks/keyed/apply/change_router.h"
#include "sinks/keyed/apply/copy_manager.h"

namespace sinks::keyed {

/// Applies one source's log to one connection to the target. After an error, it must be replaced.
class SourceWriter {
 public:
  /// All that it is given must outlive it.
  SourceWriter(const SinkSpec& spec, const std::string& source, const Options& options, database::CommitReader& reader,
               Target& target, OtherSources& others);

  /// Claims the target, and goes to the position that is stored there. `newest` is the state after all marks.
  base::Result<> open(const stream::MarkState& newest);
  /// Applies the records up to the reader's mark. Their writes may stay buffered. Gives their number.
  base::Result<int64_t> step();
  /// Sends the buffered writes, and stores the position, if either is due. Gives the offsets that it has stored.
  base::Result<stream::Offsets> write_if_due(bool is_busy);
  /// When write_if_due() next has work.
  [[nodiscard]] base::Instant next_due() const;
  /// Looks for lost data, for requests, and at tables that have failed. Call about once a second.
  base::Result<> maintain(bool has_caught_up);

  [[nodiscard]] std::vector<base::TableStatus> tables();

 private:
  /// What the records of one topic need.
  struct TopicContext {
    KeyedTable* table = nullptr;
    const database::CommitReader::LoggedTopic* logged = nullptr;
    std::vector<int64_t>* offsets = nullptr;
    std::unique_ptr<ChangeRouter> router;
  };

  base::Result<> check_origin(const stream::Origin& origin);
  /// Whether a sink without state should read the log from its start, and not have the tables copied for it.
  base::Result<bool> is_log_new() const;
  /// Passes over the table's records below these ends, and so has it built again.
  base::Result<> skip_records(KeyedTable& table, const stream::TopicOffsets& ends, const std::string& reason);
  /// The ends of the table's topics, at the reader's mark or in `marks`.
  [[nodiscard]] stream::TopicOffsets ends_of(const std::string& table, const stream::Mark* marks = nullptr) const;
  base::Result<> follow_tables(const std::set<std::string>& changed);
  std::vector<stream::MergedReader::Range> unread_ranges(const std::set<std::string>& topics);
  base::Result<> skip_lost_records(std::span<const stream::MergedReader::Range> ranges);
  base::Result<> apply(const stream::MergedReader::Record& record);
  base::Result<> apply_row(TopicContext& context, const stream::MergedReader::Record& record);
  base::Result<> commit_within_step();
  base::Result<> request_recopies(const std::set<std::string>& topics);
  base::Result<> take_requests();
  void record_latencies();

  const SinkSpec& spec_;
  const std::string& source_;
  const Options& options_;
  const Traits traits_;
  database::CommitReader& reader_;
  Target& target_;
  schemas::AnyFormatDecoder decoder_;
  std::map<const std::string*, TopicContext> contexts_;  ///< By the topic of a record, within a step.
  std::set<stream::TopicPartition> checked_;             ///< For records that retention has removed.
  stream::Offsets unreported_;
  std::vector<std::pair<int64_t, uint64_t>> commit_times_;  ///< Of the changes whose writes have not been sent.
  bool has_unstored_ = false;
  base::Instant stepped_at_;  ///< The last step that had records.
  base::Instant sent_at_;
  base::Instant stored_at_;
  base::Instant reconciled_at_ = base::now();
  CopyManager copies_;
  WriteBuffer buffer_;  ///< Last, since a write in the background uses the copies.
};

}  // namespace sinks::keyed
