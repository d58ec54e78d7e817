#include "app/verify/replica.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/slot/slot.h"
#include "connectors/postgres/tables/catalog_scan_request.h"
#include "stream/topics.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;

constexpr base::Millis kPoll{15};
constexpr base::Millis kRecheck{1000};
/// A sink that works has most often moved by then.
constexpr base::Millis kErrorDelay{300};
/// A running source always reads its slot, except briefly while it restarts.
constexpr base::Millis kIdleSlotTimeout{5000};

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

Result<> Replica::connect() {
  WT_TRY(await_state());
  WT_TRY(connect_to_source());
  WT_TRY(connection_->run("set synchronous_commit = local"));
  WT_ASSIGN(const bool is_read, slot_is_read());
  if (!is_read) WT_TRY(check_server());
  return load();
}

Result<> Replica::await_state() {
  for (const base::Instant deadline = base::now() + kRecheck; base::now() < deadline; base::sleep_for(stop_, kPoll)) {
    WT_ASSIGN(writer_.origin.log_id, read_log_id());
    if (!writer_.origin.log_id.empty()) return {};
  }
  return base::fail("sink {} has never written to its target from source {}", writer_.spec.name, writer_.source)
      .fix("run the pipeline first, under the name {}", writer_.spec.pipeline);
}

Result<> Replica::connect_to_source() {
  WT_ASSIGN(const std::optional<stream::Origin> server, read_server());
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
  WT_ASSIGN(const std::optional<stream::Origin> server, read_server());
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
  const std::optional<KeptTable> kept = find_table(topic);
  for (connectors::postgres::ColumnFingerprint& column : facts.fingerprint.columns) {
    if (!kept || !column.rule.empty() || !kept->masks->contains(column.name)) continue;
    const std::vector<connectors::ColumnRule>& rules = source_.spec.column_rules;
    const std::string& print = kept->masks->at(column.name);
    const auto rule = std::ranges::find(rules, print, connectors::postgres::rule_fingerprint);
    if (rule == rules.end()) continue;
    facts.rules[column.name] = *rule;
    column.rule = print;
  }
}

Result<std::vector<TablePair>> Replica::scan_tables() {
  WT_ASSIGN(auto catalog, connectors::postgres::scan_catalog(*connection_, source_));
  for (const auto& [name, excluded_as] : catalog.withheld) {
    if (!find_table(stream::table_topic(writer_.source, name))) continue;
    catalog.tables.push_back(
        {.schema = {.name = name}, .problem = {{connectors::postgres::withheld_error(name, excluded_as)}}});
  }
  WT_ASSIGN(const auto publication, connectors::postgres::read_publication(*connection_, source_.publication));
  std::vector<TablePair> pairs;
  for (connectors::postgres::TableFacts& facts : catalog.tables) {
    if (facts.logged.is_outbox || !writer_.spec.follows(writer_.source, facts.schema)) continue;
    std::string topic = stream::table_topic(writer_.source, facts.schema.name);
    adopt_rules(facts, topic);
    narrow(facts);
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
    WT_TRY(request_position(goal));
    // This writes to the WAL, so that the source has a position to advance past.
    WT_TRY(connection_->run("select pg_logical_emit_message(true, 'waltide', '')"));
  }
  for (int64_t revision = -1; !stalled_;) {
    if (base::now() - asked_at > kRecheck) {
      // Another process's request may have replaced ours.
      WT_TRY(request_position(goal));
      WT_ASSIGN(const bool is_read, slot_is_read());
      asked_at = base::now();
      if (is_read) read_at = asked_at;
    }
    WT_ASSIGN(const Progress progress, read_progress());
    if (!progress.positions.empty() && std::ranges::min(progress.positions) > goal) {
      // A position from before a failover can be beyond all that the server has now.
      WT_ASSIGN(const schemas::Lsn now, source_lsn());
      if (std::ranges::max(progress.positions) <= now) break;
    }
    if (std::exchange(revision, progress.revision) != progress.revision) moved_at = base::now();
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
  if (!sink_error().empty()) return base::fail("sink {} has stopped: {}", writer_.spec.name, sink_error());
  return base::fail("sink {} is not keeping up with source {}", writer_.spec.name, writer_.source)
      .fix("check with `{}` that both are running; if it is only slow, raise --timeout",
           base::waltide_command("status"));
}

Result<> Replica::check_masks(const TablePair& pair) const {
  const std::optional<KeptTable> kept = find_table(pair.topic);
  if (!kept || !kept->is_settled) return {};
  const schemas::Masks& masks = *kept->masks;
  for (const connectors::postgres::ColumnFingerprint& column : pair.facts.fingerprint.columns) {
    const auto theirs = masks.find(column.name);
    // A column that the sink does not know yet is a schema difference, not a difference in masks.
    if (theirs != masks.end() ? theirs->second == column.rule
                              : column.rule.empty() || !kept->shape->find_column(column.name)) {
      continue;
    }
    return base::fail("the target has column {} of table {} under another mask than this pipeline gives it",
                      column.name, pair.name())
        .fix("use the pipeline file and the variables that source {} runs with", writer_.source);
  }
  return {};
}

std::string Replica::why_not_ready(const TablePair& pair) const {
  if (is_unmade(pair)) return table_error(pair.topic);
  const std::string awaited = what_is_awaited(pair);
  return awaited.empty() || !stalled_ || sink_error().empty() ? awaited : stall().error().message;
}

std::string Replica::what_is_awaited(const TablePair& pair) const {
  const std::optional<KeptTable> kept = find_table(pair.topic);
  if (!kept) return "the sink has not made it yet";
  if (!kept->is_settled) return "it is being copied";
  if (!check_masks(pair)) return "the sink has yet to follow a change of its masks";
  if (!is_defined_alike(*kept->shape, pair.shape)) return "the sink has yet to follow a change of its columns";
  return what_target_lacks(pair);
}

Result<std::string> Replica::await_ready(const TablePair& pair) {
  WT_TRY(load());
  base::Instant moved_at = base::now();
  base::Instant unsettled_at = moved_at;
  for (int64_t last = -1; !why_not_ready(pair).empty() && base::now() - moved_at < stall_timeout_;
       base::sleep_for(stop_, kRecheck / 10)) {
    if (last < 0) base::log_info("waiting for table {}: {}", pair.name(), why_not_ready(pair));
    WT_ASSIGN(const bool caught_up, catch_up());
    if (!caught_up || !check_masks(pair) || is_unmade(pair)) break;
    WT_TRY(inspect(pair.topic));
    WT_ASSIGN(const int64_t now, applied(pair.topic));
    if (std::exchange(last, now) != now) moved_at = base::now();
    // If the table has changed again, the sink will never have the schema that scan_tables() found.
    if (const std::optional<KeptTable> kept = find_table(pair.topic); !kept || !kept->is_settled)
      unsettled_at = base::now();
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

}  // namespace app::verify
