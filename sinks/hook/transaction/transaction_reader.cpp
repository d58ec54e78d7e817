#include "sinks/hook/transaction/transaction_reader.h"

namespace sinks::hook {
namespace {

using base::Result;
using Steps = std::vector<TransactionReader::Step>;

/// One read takes this many records, unless they come to so many bytes first.
constexpr size_t kRecordsPerRead = 512;
constexpr size_t kBytesPerRead = 1 << 20;

/// What a copy writes is in no transaction, so each row stands for itself.
schemas::Position transaction_of(const schemas::Position& position) {
  return {position.generation, position.lsn, position.from_copy() ? position.ordinal : 0};
}

}  // namespace

Result<> check_one_source(const SinkSpec& spec) {
  if (spec.sources().size() == 1 && spec.topics.empty()) return {};
  return base::bad_usage(
             "`per: transaction` needs the tables of one source and nothing else, since only those have a commit order")
      .fix("use a sink for each source, and another for plain topics");
}

TransactionReader::TransactionReader(Context context)
    : context_(std::move(context)),
      source_(context_.catalog.spec().sources().at(0)),
      spans_(context_.catalog, context_.on_ready),
      plans_(context_.options, context_.catalog, context_.stop),
      matcher_(context_.options, context_.catalog, plans_),
      renderer_(context_.options, context_.target, plans_, context_.runs_lookups) {}

Result<Steps> TransactionReader::read(base::Millis timeout) {
  // A failed lookup leaves the entries or the assembled parts as they are, to be tried again.
  if (entries_.empty() && assembled_.empty() && !halt_) {
    if (!is_in_span_) {
      WT_ASSIGN(is_in_span_, spans_.next_span(timeout));
      is_idle_ = !is_in_span_;
      // The caller may have to learn of new tables before it is asked about their records.
      return Steps();
    }
    WT_TRY(read_entries());
  }
  const Result<> decided = decide_entries();
  if (decided && assembled_.empty() && !halt_) WT_TRY(assemble_entries());
  Result<Steps> steps = decided ? render_assembled() : base::Failure(decided.error());
  lookup_error_ = steps ? std::nullopt : std::optional(steps.error());
  return std::move(steps).value_or(Steps());
}

Result<> TransactionReader::read_entries() {
  for (size_t bytes = 0; entries_.size() < kRecordsPerRead && bytes < kBytesPerRead;) {
    WT_ASSIGN(const stream::MergedReader::Record* record, spans_.next());
    ends_span_ = record == nullptr;
    if (ends_span_) break;
    const schemas::Position& position = record->stamp.position;
    Entry& entry =
        entries_.emplace_back(Entry{{*record->topic, record->message.partition()},
                                    {.offset = record->message.offset(), .ms = record->message.timestamp_ms()},
                                    transaction_of(position)});
    if (!position.from_copy()) entry.location.change = position;
    if (spans_.is_whole(position))
      entry.change = matcher_.read(*record, context_.is_due(entry.partition, entry.location));
    if (!entry.change && entry.change.error().kind == base::ErrorKind::kTransient)
      return base::Failure(entry.change.error());
    if (!entry.change) break;
    bytes += record->message.value().size();
  }
  return {};
}

Result<> TransactionReader::decide_entries() {
  std::vector<TransactionChange*> waiting;
  for (Entry& entry : entries_) {
    if (entry.change && *entry.change && (*entry.change)->awaits_lookups) waiting.push_back(&**entry.change);
  }
  return waiting.empty() || !context_.runs_lookups ? Result<>() : matcher_.decide_by_lookups(waiting);
}

Result<> TransactionReader::assemble_entries() {
  for (Entry& entry : std::exchange(entries_, {})) {
    WT_ASSIGN(bool goes_on, entry.transaction == transaction_ ? true : end_transaction());
    if (!goes_on) return {};
    if (!entry.change) {
      halt_ = entry.change.error();
      return {};
    }
    transaction_ = entry.transaction;
    move_last(in_transaction_[entry.partition], entry.location);
    WT_ASSIGN(goes_on, *entry.change ? follow(assembler_.add(**std::move(entry.change))) : true);
    if (!goes_on) return {};
  }
  if (!ends_span_) return {};
  WT_ASSIGN(const bool has_ended, end_transaction());
  if (!has_ended) return {};
  // The span's last records may be void.
  LastRecords ends;
  for (const stream::MergedReader::Range& range : spans_.span()) ends[range.partition].offset = range.end - 1;
  add_finished(ends);
  transaction_start_.clear();
  is_in_span_ = false;
  return {};
}

Result<bool> TransactionReader::end_transaction() {
  WT_ASSIGN(const bool has_ended, follow(assembler_.end()));
  if (!has_ended) return false;
  for (const auto& [partition, last] : in_transaction_) transaction_start_[partition] = last.offset + 1;
  add_finished(std::exchange(in_transaction_, {}));
  transaction_.reset();
  return true;
}

Result<bool> TransactionReader::follow(Assembler::Next next) {
  for (TransactionPart& part : assembler_.take_parts())
    assembled_.push_back({label_part(std::move(part), source_, spans_.database())});
  if (next == Assembler::Next::kGoOn) return true;
  WT_TRY(spans_.rewind(transaction_start_));
  return false;
}

void TransactionReader::add_finished(const LastRecords& records) {
  if (records.empty()) return;
  if (assembled_.empty()) assembled_.emplace_back();
  for (const auto& [partition, record] : records) move_last(assembled_.back().finished[partition], record);
}

Result<Steps> TransactionReader::render_assembled() {
  std::vector<const LabeledPart*> parts;
  for (const Assembled& each : assembled_) {
    if (each.part) parts.push_back(&*each.part);
  }
  WT_ASSIGN(std::vector<Delivery> deliveries, renderer_.render(parts));
  Steps steps;
  auto delivery = deliveries.begin();
  for (Assembled& each : std::exchange(assembled_, {})) {
    Step& step = steps.emplace_back(Step{.finished = std::move(each.finished)});
    if (!each.part) continue;
    step.events = each.part->part.changes.size();
    if (!repeats_first_part(*each.part, *delivery)) step.delivery = std::move(*delivery);
    ++delivery;
  }
  return steps;
}

Result<Delivery> TransactionReader::render_again(LabeledPart labeled) {
  // Such a transaction may not be one to send at all.
  if (labeled.part.lead->problem) {
    WT_ASSIGN(TransactionChange lead, matcher_.test_again(*labeled.part.lead));
    labeled.part.lead = std::make_shared<const TransactionChange>(std::move(lead));
  }
  WT_ASSIGN(std::vector<Delivery> deliveries, renderer_.render(std::array{&std::as_const(labeled)}));
  deliveries[0].commit_ms.reset();
  return std::move(deliveries[0]);
}

bool TransactionReader::repeats_first_part(const LabeledPart& labeled, const Delivery& delivery) {
  if (labeled.part.number == 1) first_body_.reset();
  if (delivery.render_error) return false;
  if (first_body_) return delivery.content.body == *first_body_;
  if (!labeled.part.is_last) first_body_ = delivery.content.body;
  return false;
}

}  // namespace sinks::hook
