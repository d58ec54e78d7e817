#pragma once

#include "schemas/formats/registry.h"
#include "sinks/hook/render/plain_record.h"
#include "sinks/hook/render/target.h"
#include "sinks/hook/state/bookmarks.h"
#include "sinks/hook/state/progress.h"

namespace sinks::hook {

/// What a record's headers say.
struct RecordHeaders {
  RecordLocation location;
  std::optional<schemas::Stamp> stamp;  ///< Only in a table's topic.
};

/// Decides which records a hook gets, and makes their deliveries. For one thread.
class Renderer {
 public:
  /// Each must outlive the renderer. The options must be valid.
  Renderer(const HookOptions& options, const Target& target, Catalog& catalog);

  base::Result<RecordHeaders> label(const stream::Message& record) const;

  /// Nothing if the record is of no concern to the hook. What is wrong with one event makes its delivery flawed. A
  /// lasting error concerns all the events of its table's shape.
  base::Result<std::optional<Delivery>> render(const stream::Message& record, const RecordHeaders& label);

  /// Whether a table that render() failed on for its lack of old rows has them now.
  [[nodiscard]] bool gained_old_rows() const;

  /// Why the settings do not fit a table as it is now, although they once did.
  [[nodiscard]] std::optional<base::Error> schema_mismatch() const;

 private:
  struct PlainPlan {
    schemas::TableSchema shape;
    base::Result<BoundHook> plan = BoundHook();
  };

  base::Result<std::optional<Delivery>> render_change(const stream::Message& record, const schemas::Stamp& stamp);
  base::Result<std::optional<Delivery>> render_retry(const stream::Message& record);
  [[nodiscard]] std::string plain_id(const stream::Message& record) const;
  /// Each gives a delivery that has an event its content, its flaw or its silence. The first also gives it its id.
  base::Result<> fill_from_table(Delivery& delivery);
  void fill_from_topic(Delivery& delivery);
  base::Result<> fill(Delivery& delivery, const BoundHook& plan, const schemas::TableSchema& table,
                      rules::Change change) const;
  base::Result<const BoundHook*> plan_for(const schemas::TableSchema& table);

  const HookOptions& options_;
  const Target& target_;
  Catalog& catalog_;
  const std::string retry_topic_;
  const Fields fields_;
  const Bookmarks::ShortIds short_ids_;
  std::map<const schemas::TableSchema*, BoundHook> plans_;
  std::map<std::string, PlainPlan> plain_plans_;
  std::set<std::string> lacking_old_rows_;  ///< Topics.
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
};

}  // namespace sinks::hook
