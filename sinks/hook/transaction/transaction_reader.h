#pragma once

#include "sinks/hook/transaction/ledger.h"
#include "sinks/hook/transaction/matcher.h"
#include "sinks/hook/transaction/part_renderer.h"
#include "sinks/hook/transaction/span_reader.h"

namespace sinks::hook {

/// Takes the records of whole transactions past the matcher and the assembler, and gives their requests in commit
/// order. It holds a few parts at most, however large a transaction is. For one thread.
class TransactionReader {
 public:
  /// What comes next in the log: a request, and the records that are finished once that and the earlier ones are.
  struct Step {
    std::optional<Delivery> delivery;
    size_t events = 0;  ///< How many the delivery has.
    LastRecords finished;
  };
  using IsDue = std::function<bool(const stream::TopicPartition&, const RecordLocation&)>;

  struct Context {
    const HookOptions& options;
    const Target& target;
    Catalog& catalog;
    IsDue is_due;  ///< Whether the hook has yet to handle a record.
    bool runs_lookups = true;
    stream::OnReady on_ready;  ///< Tells that read() has work.
    std::stop_token stop;
  };

  /// What the context refers to must outlive the reader. The options must be valid, and the hook must have one source.
  explicit TransactionReader(Context context);

  /// Open it and seek before the first read().
  [[nodiscard]] SpanReader& spans() { return spans_; }
  [[nodiscard]] const TablePlans& plans() const { return plans_; }
  [[nodiscard]] UndecidedByPartition& undecided() { return matcher_.undecided(); }

  /// Reads some more, waiting up to `timeout` for a mark. After an error the reader must be destroyed.
  base::Result<std::vector<Step>> read(base::Millis timeout = {});

  /// Makes the delivery of a dead letter's part. It blocks for the lookups. After a failure it can be called again.
  base::Result<Delivery> render_again(LabeledPart labeled);

  /// Whether the last read() has found no new mark, and has nothing left of the earlier ones.
  [[nodiscard]] bool is_idle() const { return is_idle_; }
  [[nodiscard]] bool is_in_span() const { return is_in_span_; }
  /// Why the last read() could not run its lookups. The next one tries again.
  [[nodiscard]] const std::optional<base::Error>& lookup_error() const { return lookup_error_; }
  /// Why it reads no further: the settings do not fit the next event.
  [[nodiscard]] const std::optional<base::Error>& halt() const { return halt_; }

 private:
  struct Entry {
    stream::TopicPartition partition;
    RecordLocation location;
    schemas::Position transaction;  ///< The same for all the records of one.
    base::Result<std::optional<TransactionChange>> change;
  };
  struct Assembled {
    std::optional<LabeledPart> part;
    LastRecords finished;
  };

  base::Result<> read_entries();
  base::Result<> decide_entries();
  base::Result<> assemble_entries();
  /// Each is false if it has gone back to the transaction's start.
  base::Result<bool> end_transaction();
  base::Result<bool> follow(Assembler::Next next);
  void add_finished(const LastRecords& records);
  base::Result<std::vector<Step>> render_assembled();
  /// Whether the request says nothing that the first of its transaction has not.
  bool repeats_first_part(const LabeledPart& labeled, const Delivery& delivery);

  const Context context_;
  const std::string source_;
  SpanReader spans_;
  TablePlans plans_;
  Matcher matcher_;
  Assembler assembler_;
  PartRenderer renderer_;
  bool is_idle_ = false;
  bool is_in_span_ = false;
  bool ends_span_ = false;  ///< No record of the span follows the entries.
  std::vector<Entry> entries_;
  std::optional<schemas::Position> transaction_;  ///< The one that the assembler is in.
  LastRecords in_transaction_;
  stream::Offsets transaction_start_;  ///< In the partitions in which the span has had earlier ones.
  std::vector<Assembled> assembled_;
  std::optional<std::string> first_body_;  ///< Of the transaction's first part that could be rendered.
  std::optional<base::Error> lookup_error_;
  std::optional<base::Error> halt_;
};

/// Fails unless the hook reads the tables of one source, and nothing else.
base::Result<> check_one_source(const SinkSpec& spec);

}  // namespace sinks::hook
