#include "app/checks/change_validation.h"

#include <algorithm>

#include "connectors/postgres/slot/slot.h"
#include "connectors/postgres/tables/name_store.h"
#include "sinks/hook/kind/kind.h"
#include "stream/client/client.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace app {

using base::Result;

Result<bool> load_source_history(const stream::Client& client, Source& source) {
  const std::string topic = stream::marks_topic(source.spec.name);
  WT_ASSIGN(const bool exists, client.has_topic(topic));
  if (!exists) return false;
  WT_ASSIGN(const int64_t end, client.offset_at({topic, 0}, stream::kLatest));
  WT_ASSIGN(const stream::MarkState marks, stream::read_marks(client, source.spec.name, end));
  if (!marks.origin()) return false;
  WT_TRY(connectors::postgres::check_slot_name(*marks.origin(), source));
  WT_ASSIGN(const auto control, stream::ControlLog::open(client));
  source.names = connectors::postgres::stored_names(control, source.spec.name);
  WT_ASSIGN(const auto store, stream::SchemaStore::open(client, source.spec.name));
  for (const schemas::TableSchema* table : store.tables()) source.logged_tables.push_back(*table);
  return true;
}

Result<> check_hiding_rules(const Pipeline& pipeline, const Source& source, const std::stop_token& stop) {
  const bool has_rules =
      !source.spec.exclude_tables.empty() || !source.spec.column_rules.empty() ||
      std::ranges::any_of(pipeline.sinks, [](const Sink& sink) { return sink.config->hides_rows(); });
  std::vector<Finding> findings = has_rules ? check_source(pipeline, source, false, stop) : std::vector<Finding>();
  std::erase_if(findings, [](const Finding& finding) { return !finding.about_hiding; });
  return first_blocking_error(findings, false);
}

Result<> first_blocking_error(const std::vector<Finding>& findings, bool strict) {
  for (const Finding& finding : findings) {
    const bool fatal =
        finding.severity == Finding::Severity::kBlocker ||
        (strict && finding.severity == Finding::Severity::kProblem && finding.subject.starts_with("sink"));
    if (!fatal) continue;
    base::Error error = base::within(finding.error, "{}", finding.subject).error();
    error.kind = base::ErrorKind::kPermanent;
    return base::Failure(error);
  }
  return {};
}

Result<std::vector<Finding>> check_changes(const Pipeline& pipeline, const std::vector<Change>& changes, bool strict,
                                           const std::stop_token& stop) {
  const auto is_touched = [&](const std::string& name) {
    return std::ranges::any_of(
        changes, [&](const Change& change) { return change.name == name && change.action != Change::Action::kRemove; });
  };
  Pipeline touched = pipeline;
  std::erase_if(touched.sinks, [&](const Sink& sink) { return !is_touched(sink.spec.name); });
  std::vector<Finding> warnings;
  for (const Source& source : pipeline.sources) {
    const bool is_read = std::ranges::any_of(touched.sinks, [&](const Sink& sink) {
      const sinks::hook::HookConfig* hook = sinks::hook::HookConfig::of(sink);
      if (sink.spec.from.empty()) return hook != nullptr && !hook->options().lookups.empty();
      return std::ranges::count(sink.spec.from, source.spec.name, &sinks::Selection::source) > 0;
    });
    if (!is_read && !is_touched(source.spec.name)) continue;
    // A new mask can invalidate the rule of a sink that has not itself changed.
    if (is_touched(source.spec.name)) WT_TRY(check_hiding_rules(pipeline, source, stop));
    std::vector<Finding> findings = check_source(touched, source, strict, stop);
    for (Finding& finding : findings) {
      if (is_touched(source.spec.name) || !finding.subject.starts_with("source")) continue;
      finding.severity =
          finding.severity == Finding::Severity::kBlocker ? Finding::Severity::kWarning : Finding::Severity::kFine;
    }
    WT_TRY(first_blocking_error(findings, strict));
    std::ranges::copy_if(findings, std::back_inserter(warnings),
                         [](const Finding& finding) { return finding.severity != Finding::Severity::kFine; });
  }
  return warnings;
}

}  // namespace app
