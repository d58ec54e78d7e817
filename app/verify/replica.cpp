#include "app/verify/replica.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "app/pipeline/pipeline_file.h"
#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/slot/slot.h"
#include "connectors/postgres/tables/catalog_scan_request.h"
#include "sinks/database/kind/kind.h"
#include "stream/topics.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;
using sinks::database::DatabaseConfig;
using sinks::database::ShardPosition;

constexpr base::Millis kPoll{15};
constexpr base::Millis kRecheck{1000};
/// A sink that works has most often moved by then.
constexpr base::Millis kErrorDelay{300};
/// A running source always reads its slot, except briefly while it restarts.
constexpr base::Millis kIdleSlotTimeout{5000};

Result<Pipeline> running_replication(const std::string& source_url, const std::string& target_url) {
  WT_ASSIGN(const Pipeline plain, replication_pipeline(source_url, target_url, {}));
  const Sink& sink = plain.sinks.front();
  WT_ASSIGN(const auto target, DatabaseConfig::of(sink)->open_target({}));
  const sinks::database::Writer writer{sink.spec, DatabaseConfig::of(sink)->options(), plain.sources.front().spec.name};
  sinks::database::StateTables state_tables(*target, writer);
  WT_ASSIGN(const bool has_state, state_tables.exist());
  WT_ASSIGN(const base::Json settings, has_state ? state_tables.command_settings() : base::Json());
  return replication_pipeline(source_url, target_url, ReplicateFlags::from_json(settings));
}

/// What either does not know counts as the same.
bool is_defined_alike(const schemas::TableSchema& kept, const schemas::TableSchema& source) {
  const auto number = &schemas::ColumnIdentity::number;
  return kept.columns == source.columns && kept.key == source.key &&
         (!kept.has_identities() || !source.has_identities() ||
          std::ranges::equal(kept.identities, source.identities, {}, number, number)) &&
         std::ranges::equal(kept.types, source.types, {}, &schemas::UserType::parts, &schemas::UserType::parts) &&
         (!source.objects || kept.objects == source.objects);
}

}  // namespace

Replica::Replica(const Sink& sink, const Source& source, std::unique_ptr<sinks::database::Target> target,
                 base::Millis stall_timeout, std::stop_token stop)
    : source_(source),
      writer_{sink.spec, DatabaseConfig::of(sink)->options(), source.spec.name},
      target_(std::move(target)),
      stall_timeout_(stall_timeout),
      stop_(std::move(stop)) {}

Result<std::unique_ptr<Replica>> Replica::open(const Sink& sink, const Source& source, base::Millis stall_timeout,
                                               const std::stop_token& stop) {
  WT_ASSIGN(auto target, DatabaseConfig::of(sink)->open_target(stop));
  std::unique_ptr<Replica> self(new Replica(sink, source, std::move(target), stall_timeout, stop));
  WT_TRY(self->await_state_tables());
  WT_TRY(self->connect_to_source());
  WT_TRY(self->connection_->run("set synchronous_commit = local"));
  WT_ASSIGN(const bool is_read, self->slot_is_read());
  if (!is_read) WT_TRY(self->check_server());
  WT_TRY(self->load());
  return self;
}

Result<> Replica::load() {
  WT_ASSIGN(errors_, state_tables_.errors());
  return managed_tables_.load();
}

Result<bool> Replica::has_failed_again() {
  WT_ASSIGN(const sinks::database::StateTables::Errors errors, state_tables_.errors());
  if (errors.sink.empty()) return false;
  if (!first_failure_ms_) base::log_warn("sink {} has stopped on an error: {}", writer_.spec.name, errors.sink);
  first_failure_ms_ = first_failure_ms_.value_or(errors.failed_at_ms);
  return first_failure_ms_ != errors.failed_at_ms;
}

Result<> Replica::connect_to_source() {
  WT_ASSIGN(const std::optional<stream::Origin> server, state_tables_.server());
  const std::vector<std::string> hosts = base::pg::split_hosts(source_.url);
  for (const std::string& host : server&& hosts.size() > 1 ? hosts : std::vector<std::string>()) {
    if (base::pg::describe_url(host).value_or("") != server->address) continue;
    Result<base::pg::Connection> opened = base::pg::Connection::open(host, stop_);
    if (!opened) break;
    connection_ = *std::move(opened);
    WT_ASSIGN(const bool is_read, slot_is_read());
    if (is_read) return {};
  }
  WT_ASSIGN(connection_, base::pg::Connection::open(source_.url, stop_));
  return {};
}

Result<> Replica::check_server() {
  WT_ASSIGN(const std::optional<stream::Origin> server, state_tables_.server());
  if (!server || server->address.empty()) return {};
  WT_ASSIGN(const stream::Origin found, connectors::postgres::read_origin(*connection_, source_));
  const bool has_its_past =
      found.system_id == server->system_id && found.database == server->database && found.timeline == server->timeline;
  if (has_its_past && found.started == server->started) return {};
  return base::fail(
             "the target was last filled from {} on timeline {}, and {} on timeline {} is another server, or has "
             "been started anew since",
             server->address, server->timeline, found.address, found.timeline)
      .fix("use the URL that source {} runs with, and see that the pipeline is running", writer_.source);
}

void Replica::adopt_rules(connectors::postgres::TableFacts& facts, const std::string& topic) {
  const sinks::database::ManagedTable* kept = managed_tables_.find(topic);
  for (connectors::postgres::ColumnFingerprint& column : facts.fingerprint.columns) {
    if (kept == nullptr || !column.rule.empty() || !kept->state.masks.contains(column.name)) continue;
    const std::vector<connectors::ColumnRule>& rules = source_.spec.column_rules;
    const std::string& print = kept->state.masks.at(column.name);
    const auto rule = std::ranges::find(rules, print, connectors::postgres::rule_fingerprint);
    if (rule == rules.end()) continue;
    facts.rules[column.name] = *rule;
    column.rule = print;
  }
}

Result<> Replica::await_state_tables() {
  for (const base::Instant deadline = base::now() + kRecheck; base::now() < deadline; base::sleep_for(stop_, kPoll)) {
    WT_ASSIGN(const bool exist, state_tables_.exist());
    WT_ASSIGN(writer_.origin.log_id, exist ? state_tables_.log_id() : std::string());
    if (!writer_.origin.log_id.empty()) return {};
  }
  return base::fail("sink {} has never written to its target from source {}", writer_.spec.name, writer_.source)
      .fix("run the pipeline first, under the name {}", writer_.spec.pipeline);
}

Result<std::vector<TablePair>> Replica::scan_tables() {
  WT_ASSIGN(auto catalog, connectors::postgres::scan_catalog(*connection_, source_));
  for (const auto& [name, excluded_as] : catalog.withheld) {
    if (managed_tables_.find(stream::table_topic(writer_.source, name)) == nullptr) continue;
    catalog.tables.push_back(
        {.schema = {.name = name}, .problem = {{connectors::postgres::withheld_error(name, excluded_as)}}});
  }
  WT_ASSIGN(const auto publication, connectors::postgres::read_publication(*connection_, source_.publication));
  std::vector<TablePair> pairs;
  for (connectors::postgres::TableFacts& facts : catalog.tables) {
    if (facts.logged.is_outbox || !writer_.spec.follows(writer_.source, facts.schema)) continue;
    std::string topic = stream::table_topic(writer_.source, facts.schema.name);
    adopt_rules(facts, topic);
    if (target().dialect().has_source_sql()) {
      // The target has a masked one as an ordinary column.
      std::erase_if(facts.schema.generated, [&](const schemas::GeneratedColumn& column) {
        return column.is_published &&
               std::ranges::count(facts.logged.generated, column.name, &schemas::GeneratedColumn::name) == 0;
      });
      facts.schema = schemas::without_computed_columns(std::move(facts.schema));
    }
    if (!facts.problem)
      facts.problem = connectors::postgres::publishing_problem(facts, source_, publication.is_managed());
    const auto projection = connectors::Projection::plan(facts.schema, facts.rules);
    if (!projection && !facts.problem) facts.problem = {projection.error()};
    schemas::TableSchema shape = projection ? projection->schema() : facts.schema;
    pairs.push_back({std::move(facts), std::move(shape), std::move(topic)});
  }
  return pairs;
}

Result<schemas::Lsn> Replica::source_lsn() {
  WT_ASSIGN(const Rows rows, connection_->run("select pg_current_wal_insert_lsn()"));
  return schemas::parse_lsn(rows.view(0, 0)).value_or(schemas::Lsn());
}

Result<bool> Replica::slot_is_read() {
  WT_ASSIGN(const Rows rows,
            connection_->run("select from pg_replication_slots where slot_name = $1 and active", {source_.slot}));
  return !rows.empty();
}

Result<bool> Replica::catch_up() {
  WT_ASSIGN(const Rows request, connection_->run(connectors::postgres::kRequestCatalogScanSql));
  const schemas::Lsn goal = schemas::parse_lsn(request.view(0, 0)).value_or(schemas::Lsn());
  base::Instant moved_at = base::now();
  base::Instant read_at = moved_at;
  base::Instant asked_at = moved_at;
  if (!stalled_) {
    WT_TRY(state_tables_.request_position_write(goal));
    // This writes to the WAL, so that the source has a position to advance past.
    WT_TRY(connection_->run("select pg_logical_emit_message(true, 'waltide', '')"));
  }
  for (int64_t revisions = -1; !stalled_;) {
    if (base::now() - asked_at > kRecheck) {
      // Another process's request may have replaced ours.
      WT_ASSIGN(const schemas::Lsn requested, state_tables_.requested_position_lsn());
      if (requested != goal) WT_TRY(state_tables_.request_position_write(goal));
      WT_ASSIGN(const bool is_read, slot_is_read());
      asked_at = base::now();
      if (is_read) read_at = asked_at;
    }
    WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
    const auto has_passed = [&](const ShardPosition& position) { return position.lsn > goal; };
    if (!positions.empty() && std::ranges::all_of(positions, has_passed)) {
      // A position from before a failover can be beyond all that the server has now.
      WT_ASSIGN(const schemas::Lsn now, source_lsn());
      if (std::ranges::max(positions, {}, &ShardPosition::lsn).lsn <= now) break;
    }
    const int64_t sum = std::transform_reduce(positions.begin(), positions.end(), int64_t{0}, std::plus(),
                                              [](const ShardPosition& position) { return position.revision; });
    if (std::exchange(revisions, sum) != sum) moved_at = base::now();
    WT_ASSIGN(const bool has_failed, base::now() - moved_at > kErrorDelay ? has_failed_again() : false);
    stalled_ = has_failed || base::now() - moved_at > stall_timeout_ ||
               base::now() - std::max(moved_at, read_at) > kIdleSlotTimeout;
    if (!base::sleep_for(stop_, kPoll)) return base::fail("stopped");
  }
  if (stalled_) WT_TRY(check_server());
  WT_TRY(load());
  return !stalled_;
}

base::Failure Replica::stall() const {
  if (!errors_.sink.empty()) return base::fail("sink {} has stopped: {}", writer_.spec.name, errors_.sink);
  return base::fail("sink {} is not keeping up with source {}", writer_.spec.name, writer_.source)
      .fix("check with `{}` that both are running; if it is only slow, raise --timeout",
           base::waltide_command("status"));
}

Result<> Replica::check_masks(const TablePair& pair) {
  const sinks::database::ManagedTable* kept = managed_tables_.find(pair.topic);
  if (kept == nullptr || !kept->state.settled()) return {};
  const schemas::Masks& masks = kept->state.masks;
  for (const connectors::postgres::ColumnFingerprint& column : pair.facts.fingerprint.columns) {
    const auto theirs = masks.find(column.name);
    // A column that the sink does not know yet is a schema difference, not a difference in masks.
    if (theirs != masks.end() ? theirs->second == column.rule
                              : column.rule.empty() || !kept->state.shape.find_column(column.name)) {
      continue;
    }
    return base::fail("the target has column {} of table {} under another mask than this pipeline gives it",
                      column.name, pair.name())
        .fix("use the pipeline file and the variables that source {} runs with", writer_.source);
  }
  return {};
}

std::string Replica::why_not_ready(const TablePair& pair) {
  const sinks::database::ManagedTable* kept = managed_tables_.find(pair.topic);
  if (is_unmade(pair)) return errors_.tables.at(pair.topic);
  const std::string awaited = what_is_awaited(pair, kept);
  return awaited.empty() || !stalled_ || errors_.sink.empty() ? awaited : stall().error().message;
}

bool Replica::is_unmade(const TablePair& pair) const {
  return errors_.tables.contains(pair.topic) && managed_tables_.find(pair.topic) == nullptr;
}

std::string Replica::what_is_awaited(const TablePair& pair, const sinks::database::ManagedTable* kept) {
  if (kept == nullptr) return "the sink has not made it yet";
  if (!kept->state.settled()) return "it is being copied";
  if (!check_masks(pair)) return "the sink has yet to follow a change of its masks";
  if (!is_defined_alike(kept->state.shape, pair.shape)) return "the sink has yet to follow a change of its columns";
  return kept->table ? "" : "it is not in the target as the sink's settings and records say";
}

Result<std::string> Replica::await_ready(const TablePair& pair) {
  WT_TRY(managed_tables_.load());
  base::Instant moved_at = base::now();
  base::Instant unsettled_at = moved_at;
  for (int64_t last = -1; !why_not_ready(pair).empty() && base::now() - moved_at < stall_timeout_;
       base::sleep_for(stop_, kRecheck / 10)) {
    if (last < 0) base::log_info("waiting for table {}: {}", pair.name(), why_not_ready(pair));
    WT_ASSIGN(const bool caught_up, catch_up());
    if (!caught_up || !check_masks(pair) || is_unmade(pair)) break;
    if (sinks::database::ManagedTable* kept = managed_tables_.find(pair.topic)) WT_TRY(managed_tables_.inspect(*kept));
    WT_ASSIGN(const int64_t now, applied(pair.topic));
    if (std::exchange(last, now) != now) moved_at = base::now();
    // If the table has changed again, the sink will never have the schema that scan_tables() found.
    const sinks::database::ManagedTable* kept = managed_tables_.find(pair.topic);
    if (kept == nullptr || !kept->state.settled()) unsettled_at = base::now();
    if (base::now() - unsettled_at > 3 * kRecheck) break;
  }
  WT_TRY(check_masks(pair));
  return why_not_ready(pair);
}

Result<int64_t> Replica::estimate_rows(const TablePair& pair) {
  WT_ASSIGN(const Rows rows,
            connection_->run(
                "select sum(greatest(reltuples, pg_stat_get_live_tuples(oid)))::bigint from pg_class "
                "where relkind = 'r' and (oid = $1::oid or oid in (select relid from pg_partition_tree($1::oid)))",
                {std::to_string(pair.facts.relation.oid)}));
  return rows.number(0, 0);
}

Result<> Replica::reading(const sinks::database::Table& table, const std::function<Result<>()>& read) {
  WT_TRY(target_->begin_reading());
  WT_TRY(target_->prepare_access(table, sinks::database::Target::Use::kRead));
  WT_TRY(read());
  return target_->rollback();
}

Result<int64_t> Replica::applied(const std::string& topic) {
  WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
  stream::TopicOffsets offsets = sinks::database::furthest(positions);
  int64_t sum = 0;
  for (const std::string& read : {topic, stream::side_topic(writer_.sink(), topic)})
    sum = std::reduce(offsets[read].begin(), offsets[read].end(), sum);
  return sum;
}

Result<int64_t> Replica::applied_in_all() {
  WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
  int64_t sum = 0;
  for (const auto& [topic, offsets] : sinks::database::furthest(positions))
    sum = std::reduce(offsets.begin(), offsets.end(), sum);
  return sum;
}

Result<> Replica::store_and_notify_sink(sinks::database::ManagedTable& kept) {
  WT_TRY(managed_tables_.record(kept));
  return notify_sink();
}

Result<> Replica::notify_sink() {
  WT_ASSIGN(std::vector<ShardPosition> positions, state_tables_.positions());
  for (ShardPosition& position : positions) {
    WT_ASSIGN(const bool stored, state_tables_.store(position));
    if (!stored) return base::transient("the sink's position in the target has changed");
  }
  return {};
}

Result<Pipeline> pipeline_for(const std::string& file_or_source, const std::string& sink_or_target) {
  std::error_code ignored;
  if (!std::filesystem::exists(file_or_source, ignored) &&
      (file_or_source.contains("://") || file_or_source.contains('=')))
    return running_replication(file_or_source, sink_or_target);
  WT_ASSIGN(Pipeline pipeline, load_pipeline(file_or_source));
  std::erase_if(pipeline.sinks, [](const Sink& sink) { return DatabaseConfig::of(sink) == nullptr; });
  if (pipeline.sinks.empty()) return base::bad_usage("pipeline {} has no database sink", pipeline.name);
  std::vector<std::string> names(pipeline.sinks.size());
  std::ranges::transform(pipeline.sinks, names.begin(), [](const Sink& sink) { return sink.spec.name; });
  std::erase_if(pipeline.sinks, [&](const Sink& sink) { return sink.spec.name != sink_or_target; });
  if (pipeline.sinks.empty()) {
    return base::bad_usage("there is no database sink '{}'", sink_or_target)
        .fix("{}", base::spelling_advice(sink_or_target, names));
  }
  const std::vector<std::string> sources = pipeline.sinks.front().spec.sources();
  std::erase_if(pipeline.sources,
                [&](const Source& source) { return std::ranges::count(sources, source.spec.name) == 0; });
  return pipeline;
}

}  // namespace app::verify
