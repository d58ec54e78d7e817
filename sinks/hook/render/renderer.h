#pragma once

#include "schemas/formats/registry.h"
#include "sinks/hook/render/plain_record.h"
#include "sinks/hook/render/target.h"
#include "sinks/hook/render/undecided.h"
#include "sinks/hook/state/bookmarks.h"
#include "sinks/hook/state/progress.h"
#include "stream/avro/plain_reader.h"

namespace sinks::hook {

/// What a record's headers say.
struct RecordHeaders {
  RecordLocation location;
  std::optional<schemas::Stamp> stamp;  ///< Only in a table's topic.
};

/// Why a hook does not send an event.
enum class SkipReason {
  kOps,           ///< It does not take that operation.
  kCopiedRow,     ///< Nor does it take the rows of a first copy.
  kRepeatedCopy,  ///< No hook gets those.
  kOtherTable,    ///< The topic held the events of a table that it does not select.
  kRule,
  kUnknownValue,  ///< As in Decision::kUnknown.
};

/// Decides which records a hook gets, and makes their deliveries. For one thread.
class Renderer {
 public:
  /// Each must outlive the renderer. The options must be valid. Unless the caller `runs_lookups`, their results are
  /// unknown to rules and templates.
  Renderer(const HookOptions& options, const Target& target, Catalog& catalog, bool runs_lookups = false);

  base::Result<RecordHeaders> label(const stream::Message& record) const;

  /// Nothing if the hook does not want the record. A problem with one event becomes its delivery's render_error. A
  /// returned error that is not transient affects all events of that schema version.
  base::Result<std::optional<Delivery>> render(const stream::Message& record, const RecordHeaders& label);

  /// Renders a delivery that has waited for its `lookup`, which may make it silent. If this fails, it still waits.
  base::Result<> complete(Delivery& delivery, const LookupOutcome& outcome);

  /// Whether a record of a table's topic is an event to this hook, and not just a part of one that has several records.
  [[nodiscard]] bool is_event(const schemas::Stamp& stamp) const;
  /// For an event for which render() has just given nothing, or a silent delivery.
  [[nodiscard]] SkipReason skip_reason() const { return skip_reason_; }

  /// The events that render() has had to leave out. Whoever has recorded them clears this.
  [[nodiscard]] UndecidedByPartition& undecided() { return undecided_; }

  /// Whether a table that render() failed on has since got what it lacked: old rows, or a name that the hook uses.
  [[nodiscard]] bool may_fit_now() const;

  /// Why the settings no longer fit a table whose schema has changed.
  [[nodiscard]] std::optional<base::Error> schema_mismatch() const;

 private:
  struct PlainPlan {
    schemas::TableSchema shape;
    base::Result<BoundHook> plan = BoundHook();
  };

  base::Result<std::optional<Delivery>> render_change(const stream::Message& record, const schemas::Stamp& stamp);
  base::Result<std::optional<Delivery>> render_retry(const stream::Message& record);
  [[nodiscard]] std::string plain_id(const stream::Message& record) const;
  /// Each completes a delivery from its event: it sets the content or the render error, or makes it silent. The first
  /// also sets the id. Without the `outcome` of the hook's lookups, they may set the delivery's `lookup` instead.
  base::Result<> fill_from_table(Delivery& delivery, const LookupOutcome* outcome = nullptr);
  base::Result<> fill_from_topic(Delivery& delivery, const LookupOutcome* outcome = nullptr);
  base::Result<Decision> fill(Delivery& delivery, const BoundHook& plan, const schemas::TableSchema& table,
                              rules::Change change, const LookupOutcome* outcome);
  base::Result<Decision> decide(const BoundFilter& filter, const rules::Change& change) const;
  base::Result<> ask_for_lookups(Delivery& delivery, const BoundHook& plan, const rules::Change& change) const;
  void drop_unneeded_event(Delivery& delivery) const;
  base::Result<const BoundHook*> plan_for(const schemas::TableSchema& table);
  base::Result<const BoundHook*> plan_for(const schemas::TableSchema& table, const rules::LookupResults& results);

  const HookOptions& options_;
  const Target& target_;
  Catalog& catalog_;
  const std::string retry_topic_;
  const Fields fields_;
  const Bookmarks::ShortIds short_ids_;
  /// A key change is sent as a delete of the old key, and then as the update. Otherwise an endpoint that stores rows by
  /// their keys would keep the old one.
  const bool deletes_old_keys_;
  const bool runs_lookups_;
  const bool where_uses_lookups_;
  SkipReason skip_reason_ = SkipReason::kOps;
  std::map<const schemas::TableSchema*, BoundHook> plans_;
  std::map<std::pair<const schemas::TableSchema*, rules::LookupShapes>, BoundHook> plans_with_lookups_;
  std::map<std::pair<std::string, rules::LookupShapes>, PlainPlan> plain_plans_;
  std::set<std::string> lacking_old_rows_;  ///< Topics.
  std::set<const schemas::TableSchema*> unfit_;
  UndecidedByPartition undecided_;
  schemas::AnyFormatDecoder decoder_;
  stream::PlainAvroReader plain_avro_;
  base::Arena arena_;
};

}  // namespace sinks::hook
