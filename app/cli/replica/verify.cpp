#include <algorithm>
#include <array>

#include "app/cli/common/output.h"
#include "app/cli/common/progress.h"
#include "app/cli/replica/replica_commands.h"
#include "app/node/signals.h"
#include "app/verify/database_verifier.h"
#include "app/verify/keyed_verifier.h"
#include "app/verify/sink_choice.h"
#include "base/config/units.h"
#include "base/logging/log.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "sinks/keyed/kind/kind.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using verify::DatabaseReplica;
using verify::KeyedReplica;
using verify::TableOutcome;
using verify::TablePair;

constexpr int kAttempts = 5;
constexpr size_t kMostInJson = 10000;
constexpr std::array kMismatchNames = {"missing", "extra", "different"};

class Verification {
 public:
  Verification(const VerifyArguments& arguments, const Pipeline& pipeline, base::Millis timeout)
      : arguments_(arguments), pipeline_(pipeline), timeout_(timeout) {}

  Result<> run() && {
    for (const Source& source : pipeline_.sources) WT_TRY(verify_source(source));
    if (tables_.items().empty())
      return base::bad_usage("the sink has no such table").fix("check `from`, and any --table");
    const bool passed = unmended_ == 0 && unverified_ == 0;
    if (arguments_.json)
      print_line(Json::object({{"ok", passed}, {"sink_caught_up", !stall_}, {"tables", tables_}}).dump());
    if (passed) return {};
    if (unmended_ == 0) return base::fail("{} could not be compared", count_of(unverified_, "table"));
    const std::string found = fmt::format("found {}", count_of(unmended_, "difference"));
    if (stall_) return base::within(*stall_, "{}, which may be changes that are yet to be applied", found);
    const char* unrepaired = arguments_.repair ? " that could not be repaired" : "";
    if (rejected_ == 0)
      return arguments_.repair ? base::fail("{}{}", found, unrepaired)
                               : base::fail("{}", found).fix("--repair fixes them");
    return base::fail("{}{}", found, unrepaired)
        .fix("correct at the source the {} that the target cannot hold{}", rejected_ == 1 ? "row" : "rows",
             arguments_.repair || rejected_ == unmended_ ? "" : "; --repair fixes the rest");
  }

 private:
  [[nodiscard]] bool is_wanted(const TablePair& pair) const {
    return arguments_.tables.empty() || std::ranges::any_of(arguments_.tables, [&](const std::string& pattern) {
             return base::matches_glob(schemas::table_pattern(pattern), pair.name());
           });
  }

  Result<> connect(const Source& source) {
    const Sink& sink = pipeline_.sinks.front();
    if (sinks::keyed::KeyedConfig::of(sink) != nullptr) {
      WT_ASSIGN(replica_, KeyedReplica::open(sink, source, timeout_, stop_));
    } else {
      WT_ASSIGN(replica_, DatabaseReplica::open(sink, source, timeout_, stop_));
    }
    WT_ASSIGN(pairs_, replica_->scan_tables());
    return {};
  }

  Result<> verify_source(const Source& source) {
    WT_TRY(connect(source));
    std::vector<std::string> topics;
    for (const TablePair& pair : pairs_) {
      if (is_wanted(pair)) topics.push_back(pair.topic);
    }
    for (const std::string& topic : topics) WT_TRY(verify_table(source, topic));
    return {};
  }

  Result<> verify_table(const Source& source, const std::string& topic) {
    for (int attempt = 1;; ++attempt) {
      const auto pair = std::ranges::find(pairs_, topic, &TablePair::topic);
      if (pair == pairs_.end()) return {};
      const std::string name = (pipeline_.sources.size() > 1 ? source.spec.name + "." : "") + pair->name();
      differences_ = Json::array();
      const Result<TableOutcome> outcome = compare(*pair, name);
      if (stop_.stop_requested()) return base::fail("stopped");
      if (replica_->stalled()) stall_ = replica_->stall().error();
      const bool gives_up = !outcome && (pair->facts.problem || replica_->stalled() || attempt == kAttempts);
      if (outcome || gives_up) report(name, outcome);
      if (outcome || pair->facts.problem) return {};
      // The error may have left a connection in the middle of a statement, or be that of a table which has changed.
      const TablePair tried = *pair;  // NOLINT(performance-unnecessary-copy-initialization): connect() replaces it.
      WT_TRY(connect(source));
      if (gives_up) return {};
      const auto now = std::ranges::find(pairs_, topic, &TablePair::topic);
      if (outcome.error().kind != base::ErrorKind::kTransient && now != pairs_.end() && now->shape == tried.shape &&
          attempt > 1) {
        report(name, outcome);
        return {};
      }
      base::log_info("starting over on table {}: {}", name, outcome.error().message);
    }
  }

  Result<TableOutcome> compare(const TablePair& pair, const std::string& name) {
    if (pair.facts.problem) return base::within(pair.facts.problem->error, "the source does not capture it");
    WT_ASSIGN(const std::string reason, replica_->await_ready(pair));
    if (!reason.empty()) return base::transient("{}", reason);
    WT_ASSIGN(const int64_t estimate, replica_->estimate_rows(pair));
    const ProgressLine line;
    const verify::Verifier::Listener listener{
        [&](int64_t rows) {
          line.show(fmt::format("verifying {} {} {} rows", name, progress_bar(rows, std::max(rows, estimate)), rows));
        },
        [&](const verify::Difference& difference) {
          line.show("");
          report(name, difference);
        }};
    if (auto* keyed = dynamic_cast<KeyedReplica*>(replica_.get()))
      return verify::KeyedVerifier(*keyed, pair, arguments_.repair, listener).run();
    return verify::DatabaseVerifier(dynamic_cast<DatabaseReplica&>(*replica_), pair, arguments_.repair, listener).run();
  }

  void report(const std::string& name, const verify::Difference& difference) {
    const char* mismatch = kMismatchNames.at(static_cast<size_t>(difference.mismatch));
    const bool is_rejected = !difference.repaired && !difference.rejection.empty();
    if (!arguments_.json) {
      print_line(fmt::format("{:<9} {} {}{}{}{}{}", mismatch, name, difference.key,
                             difference.columns.empty() ? "" : " in " + base::join(difference.columns, ", "),
                             difference.rows > 1 ? fmt::format(", {} times", difference.rows) : "",
                             difference.repaired ? ": repaired" : "",
                             is_rejected ? ": the target cannot hold it: " + difference.rejection : ""));
    } else if (differences_.items().size() < kMostInJson) {
      Json entry = Json::object({{"kind", mismatch},
                                 {"key", difference.key},
                                 {"columns", Json::array_of(difference.columns)},
                                 {"rows", difference.rows},
                                 {"repaired", difference.repaired}});
      if (is_rejected) entry.add("rejected", difference.rejection);
      differences_.push(std::move(entry));
    }
  }

  void report(const std::string& name, const Result<TableOutcome>& outcome) {
    const TableOutcome done = outcome.value_or(TableOutcome());
    unverified_ += outcome ? 0 : 1;
    rejected_ += done.rejected;
    unmended_ += done.differences - done.repaired;
    tables_.push(Json::object({{"table", name},
                               {"error", outcome ? Json() : outcome.error().text()},
                               {"rows", done.rows},
                               {"differing", done.differences},
                               {"repaired", done.repaired},
                               {"copied_again", done.recopied},
                               {"changing", done.changing},
                               {"differences", differences_}}));
    if (arguments_.json) return;
    std::string verdict = done.differences == 0 ? "equal" : count_of(done.differences, "difference");
    if (done.repaired > 0) verdict += done.recopied ? ", copied again" : fmt::format(", {} repaired", done.repaired);
    if (done.changing > 0) verdict += fmt::format(" ({} changed too fast to compare)", done.changing);
    print_line(outcome ? fmt::format("{}: {}, {}", name, count_of(done.rows, "row"), verdict)
                       : fmt::format("{}: not compared: {}", name, outcome.error().text()));
  }

  const VerifyArguments& arguments_;
  const Pipeline& pipeline_;
  const base::Millis timeout_;
  const std::stop_token stop_ = stop_on_signal();
  std::unique_ptr<verify::Replica> replica_;
  std::vector<TablePair> pairs_;
  Json tables_ = Json::array();
  Json differences_;
  int64_t unmended_ = 0;
  int64_t rejected_ = 0;
  int64_t unverified_ = 0;
  std::optional<base::Error> stall_;
};

}  // namespace

Result<> verify_command(const VerifyArguments& arguments) {
  WT_ASSIGN(const Pipeline pipeline, verify::pipeline_for(arguments.file, arguments.sink));
  WT_ASSIGN(const base::Millis timeout, base::parse_duration(arguments.timeout));
  return Verification(arguments, pipeline, timeout).run();
}

}  // namespace app
