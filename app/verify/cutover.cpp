#include "app/verify/cutover.h"

#include <algorithm>
#include <set>

#include "app/verify/missing_objects.h"
#include "base/logging/log.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/schema_objects.h"
#include "schemas/sql.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;
using schemas::SchemaObject;
using sinks::database::Table;
using sinks::database::TextRows;
using sinks::database::UnbuiltObject;

constexpr base::Millis kSwitchoverPoll{100};
/// The source takes up to this long to notice a change that sends no rows.
constexpr base::Millis kCatalogScanDelay{1200};
/// How long to wait for an object that the sink has failed to build and will retry.
constexpr base::Seconds kRetryTimeout{10};

// $1 is the tables that the sink keeps.
constexpr const char* kLeftBehindQuery = R"(
  with own as (
    select oid from pg_namespace where nspname !~ '^pg_' and nspname not in ('information_schema', 'waltide')
  ), kept as (select unnest($1::oid[]) oid), items(rank, class, id, what) as (
    select 1, 'pg_class'::regclass, oid, format('table %s', oid::regclass) from pg_class
    where relkind in ('r', 'p', 'f') and not relispartition and relnamespace in (table own) and oid not in (table kept)
    union all select 2, 'pg_class', oid, format('%sview %s', case when relkind = 'm' then 'materialized ' end, oid::regclass)
    from pg_class where relkind in ('v', 'm') and relnamespace in (table own)
    union all select 3, 'pg_proc', oid, format('%s %s', case when prokind = 'p' then 'procedure' else 'function' end, oid::regprocedure)
    from pg_proc where pronamespace in (table own)
    union all select 4, 'pg_trigger', oid, format('trigger %I on %s', tgname, tgrelid::regclass)
    from pg_trigger where not tgisinternal and tgrelid in (table kept)
    union all select 5, 'pg_class', oid, format('grants on %s to %s', oid::regclass, grantees) from pg_class,
      lateral (select string_agg(distinct case grantee when 0 then 'public' else grantee::regrole::text end, ', ') grantees from (
        select grantee from aclexplode(relacl) union select grantee from pg_attribute, aclexplode(attacl) where attrelid = pg_class.oid) g
        where grantee <> relowner) acl
    where oid in (table kept) and grantees is not null
    union all select 6, 'pg_policy', oid, format('policy %I on %s', polname, polrelid::regclass) from pg_policy where polrelid in (table kept)
    union all select 6, 'pg_rewrite', oid, format('rule %I on %s', rulename, ev_class::regclass) from pg_rewrite where ev_class in (table kept)
    union all select 7, 'pg_class', oid, format('the partitioning of %s', oid::regclass) from pg_class where relkind = 'p' and oid in (table kept)
    union all select 7, 'pg_class', attrelid, format('GENERATED ALWAYS on column %I of %s, which is BY DEFAULT so that the sink can write it',
                                                     attname, attrelid::regclass)
    from pg_attribute where attidentity = 'a' and not attisdropped and attrelid in (table kept)
    union all select 8, 'pg_type', oid, format('the constraints and default of domain %s', oid::regtype) from pg_type t
    where typtype = 'd' and typnamespace in (table own)
      and (typnotnull or typdefault is not null or exists (select from pg_constraint where contypid = t.oid))
    union all select 9, 'pg_extension', oid, format('extension %I, unless a column has one of its types', extname)
    from pg_extension where extname <> 'plpgsql'
    union all select 10, 'pg_largeobject', 0, 'large objects' where exists (select from pg_largeobject_metadata))
  select what from items where not exists (select from pg_depend where (classid, objid) = (class, id) and deptype in ('e', 'i')
                                           and (deptype = 'e' or class = 'pg_proc'::regclass))
  order by rank, what)";

// Those that no column takes its values from, each with the table and the column that own it, if any do.
constexpr const char* kLooseSequencesQuery = R"(
  select nspname, relname, format('as %s increment %s minvalue %s maxvalue %s start %s cache %s %s', format_type(seqtypid, null),
    seqincrement, seqmin, seqmax, seqstart, seqcache, case when seqcycle then 'cycle' else 'no cycle' end), attrelid, attname
  from pg_sequence join pg_class c on c.oid = seqrelid join pg_namespace n on n.oid = relnamespace
  left join pg_depend o on (o.classid, o.objid, o.refclassid) = ('pg_class'::regclass, c.oid, 'pg_class'::regclass) and o.deptype = 'a'
  left join pg_attribute on (attrelid, attnum) = (o.refobjid, o.refobjsubid)
  where relpersistence <> 't' and not exists (
    select from pg_depend where (classid, objid) = ('pg_class'::regclass, c.oid) and deptype in ('i', 'e')
                             or (refclassid, refobjid) = ('pg_class'::regclass, c.oid) and classid = 'pg_attrdef'::regclass)
  order by 1, 2)";

// The sequence of column $2 of table $1, preferring one called $3.
constexpr const char* kColumnSequenceQuery = R"(
  select s.oid::regclass, seqincrement > 0 from pg_attribute a, pg_class s join pg_sequence on seqrelid = s.oid
  where attrelid = $1::regclass and attname = $2 and (
    exists (select from pg_attrdef f join pg_depend on (classid, objid) = ('pg_attrdef'::regclass, f.oid)
            where (adrelid, adnum) = (attrelid, attnum) and (refclassid, refobjid) = ('pg_class'::regclass, s.oid))
    or exists (select from pg_depend where (classid, objid) = ('pg_class'::regclass, s.oid) and deptype = 'i'
               and (refobjid, refobjsubid) = (attrelid, attnum)))
  order by s.relname <> $3 limit 1)";

struct SequenceState {
  int64_t value = 0;
  bool used = false;  ///< The next value is the one after.
};

class CutoverPreparation {
 public:
  explicit CutoverPreparation(Replica& replica) : replica_(replica) {}

  Result<Cutover> run() && {
    WT_TRY(await_rows());
    WT_TRY(await_objects());
    // Building indexes and constraints takes time, in which the source may have changed.
    WT_TRY(await_rows_once());
    for (const TablePair& pair : pairs_) {
      if (pair.facts.problem) {
        done_.obstacles.push_back(
            fmt::format("table {} is not captured: {}", pair.name(), pair.facts.problem->error.text()));
      } else if (const std::string reason = replica_.why_not_ready(pair); !reason.empty()) {
        done_.obstacles.push_back(fmt::format("table {}: {}", pair.name(), reason));
      } else {
        ++done_.tables;
        WT_TRY(finish_table(pair));
      }
    }
    WT_TRY(set_loose_sequences());
    WT_TRY(list_left_behind());
    return std::move(done_);
  }

 private:
  [[nodiscard]] bool is_postgres() const { return replica_.target().dialect().has_source_sql(); }

  Result<> await_rows_once() {
    WT_ASSIGN(done_.lsn, replica_.source_lsn());
    WT_ASSIGN(const bool caught_up, replica_.catch_up());
    return caught_up ? Result<>() : replica_.stall();
  }

  /// What a table waits for, or nothing.
  std::string awaited(const TablePair& pair) {
    if (pair.facts.problem) return "";
    if (std::string reason = replica_.why_not_ready(pair); !reason.empty()) return reason;
    const bool has_objects = replica_.managed_tables().find(pair.topic)->state.shape.objects == pair.shape.objects;
    return has_objects ? "" : "the sink has yet to learn of its indexes";
  }

  Result<> await_rows() {
    if (!base::sleep_for(replica_.stop(), kCatalogScanDelay)) return base::fail("stopped");
    base::Instant progress_at = base::now();
    std::string last;
    for (int64_t last_applied = 0;; base::sleep_for(replica_.stop(), kSwitchoverPoll)) {
      WT_TRY(await_rows_once());
      WT_ASSIGN(pairs_, replica_.scan_tables());
      for (const TablePair& pair : pairs_) WT_TRY(pair.facts.problem ? Result<>() : replica_.check_masks(pair));
      const auto behind = std::ranges::find_if(pairs_, [&](const TablePair& pair) { return !awaited(pair).empty(); });
      if (behind == pairs_.end()) return {};
      const std::string now = fmt::format("table {}: {}", behind->name(), awaited(*behind));
      WT_ASSIGN(const int64_t applied, replica_.applied(behind->topic));
      if (now != last) base::log_info("waiting for {}", now);
      if (now != last || applied != last_applied) progress_at = base::now();
      last = now;
      last_applied = applied;
      if (base::now() - progress_at > replica_.stall_timeout())
        return base::fail("{}", now).fix("see `waltide status`");
    }
  }

  Result<> await_objects() {
    std::vector<Table> tables;
    for (const TablePair& pair : pairs_) {
      if (!pair.facts.problem) tables.push_back(*replica_.managed_tables().find(pair.topic)->table);
    }
    std::vector<const Table*> pointers(tables.size());
    std::ranges::transform(tables, pointers.begin(), [](const Table& table) { return &table; });
    WT_ASSIGN(std::vector<UnbuiltObject> unbuilt, replica_.target().unbuilt(pointers, true));
    base::Instant progress_at = base::now();
    for (std::string last;;) {
      const auto next =
          std::ranges::find_if(unbuilt, [](const UnbuiltObject& each) { return each.pending && each.reason.empty(); });
      const std::string now = next == unbuilt.end() ? "" : next->what;
      if (std::exchange(last, now) != now) {
        progress_at = base::now();
        if (!now.empty()) base::log_info("waiting for {}", now);
      }
      if (std::ranges::none_of(unbuilt, &UnbuiltObject::pending) ||
          base::now() - progress_at > (now.empty() ? base::Millis(kRetryTimeout) : replica_.stall_timeout())) {
        break;
      }
      if (!base::sleep_for(replica_.stop(), kSwitchoverPoll)) return base::fail("stopped");
      WT_ASSIGN(unbuilt, replica_.target().unbuilt(pointers, false));
    }
    for (const UnbuiltObject& each : unbuilt) {
      unbuilt_.insert(each.what);
      (each.pending ? done_.obstacles : done_.not_copied)
          .push_back(fmt::format("{}: {}", each.what, each.reason.empty() ? "it is not built yet" : each.reason));
    }
    return {};
  }

  /// Nothing if the role may not read it.
  Result<std::optional<SequenceState>> read_counter(const schemas::TableName& sequence) {
    base::pg::Connection& source = replica_.connection();
    const Result<Rows> rows = source.run("select last_value, is_called from " + schemas::quoted_table(sequence));
    if (rows) return std::optional(SequenceState{rows->number(0, 0), rows->flag(0, 1)});
    if (source.sqlstate() != "42501") return base::Failure(rows.error());
    return std::nullopt;
  }

  Result<> set_counter(const std::string& sequence, SequenceState counter) {
    const Result<TextRows> set = replica_.target().query(
        {"select setval($1::regclass, $2, $3)", {sequence, std::to_string(counter.value), counter.used ? "t" : "f"}});
    if (!set && set.error().kind == base::ErrorKind::kTransient) return base::Failure(set.error());
    if (!set) done_.obstacles.push_back(fmt::format("cannot set sequence {}: {}", sequence, set.error().text()));
    if (!set) return {};
    std::erase_if(done_.sequences, [&](const Cutover::Sequence& known) { return known.name == sequence; });
    done_.sequences.push_back({sequence, counter.value});
    return {};
  }

  Result<> set_sequence(const Table& table, const SchemaObject& object) {
    sinks::database::Target& target = replica_.target();
    const std::string relation = schemas::quoted_table(table.name);
    WT_ASSIGN(const TextRows found, target.query({kColumnSequenceQuery, {relation, object.name, object.other.table}}));
    if (found.empty()) {
      done_.not_copied.push_back(fmt::format("sequence {}, since column {} of {} has none in the target",
                                             object.other.text(), object.name, table.name.text()));
      return {};
    }
    const std::string sequence = found[0][0].value_or("");
    const bool rises = found[0][1] == "t";
    WT_ASSIGN(std::optional<SequenceState> counter, read_counter(object.other));
    if (!counter)
      base::log_warn("the source's role may not read sequence {}, so it is set by the rows alone", object.other.text());
    const auto pass = [&](int64_t value) {
      if (!counter || (rises ? value >= counter->value : value <= counter->value)) counter = {value, true};
    };
    // The table may have rows of other sources, and the sequence may serve other tables.
    const std::optional<size_t> column = table.find_column(object.name);
    if (column && table.columns[*column].kind == schemas::ValueKind::kInteger && (!counter || table.shared())) {
      WT_ASSIGN(const TextRows last, target.query({fmt::format("select {}({}) from {}", rises ? "max" : "min",
                                                               base::pg::quote_name(object.name), relation)}));
      if (const auto value = base::parse_number<int64_t>(last.at(0).at(0).value_or(""))) pass(*value);
    }
    const auto earlier = std::ranges::find(done_.sequences, sequence, &Cutover::Sequence::name);
    if (earlier != done_.sequences.end() && counter && earlier->value != counter->value) pass(earlier->value);
    return counter ? set_counter(sequence, *counter) : Result<>();
  }

  /// What the target's catalog says that the table has. Only PostgreSQL's is read.
  Result<std::vector<SchemaObject>> read_objects(const Table& table) {
    if (!is_postgres()) return {};
    if (!catalog_) {
      WT_ASSIGN(catalog_, base::pg::Connection::open(replica_.writer().options.url, replica_.stop()));
    }
    // This waits for any running DDL, which would keep the schema objects from being read.
    WT_TRY(catalog_->run(fmt::format("begin; lock table {} in access share mode", schemas::quoted_table(table.name))));
    WT_ASSIGN(const Rows oid, catalog_->run("select $1::regclass::oid", {schemas::quoted_table(table.name)}));
    std::vector<connectors::postgres::TableFacts> facts(1);
    facts[0].relation.oid = static_cast<uint32_t>(oid.number(0, 0));
    WT_TRY(connectors::postgres::add_schema_objects(*catalog_, facts));
    WT_TRY(catalog_->run("rollback"));
    return facts[0].schema.objects.value_or(std::vector<SchemaObject>());
  }

  Result<> list_row_security(const TablePair& pair, const Table& table) {
    constexpr const char* kQuery = "select relrowsecurity, relforcerowsecurity from pg_class where oid = $1::regclass";
    WT_ASSIGN(const Rows ours, replica_.connection().run(kQuery, {schemas::quoted_table(pair.facts.schema.name)}));
    WT_ASSIGN(const TextRows theirs, is_postgres()
                                         ? replica_.target().query({kQuery, {schemas::quoted_table(table.name)}})
                                         : Result<TextRows>(TextRows{{"f", "f"}}));
    const bool is_on = theirs.at(0).at(0) == "t";
    if (ours.flag(0, 0) != is_on) {
      done_.not_copied.push_back(
          fmt::format("{} ROW LEVEL SECURITY on table {}", is_on ? "DISABLE" : "ENABLE", pair.name()));
    }
    if (ours.flag(0, 1) && theirs[0].at(1) != "t")
      done_.not_copied.push_back("FORCE ROW LEVEL SECURITY on table " + pair.name());
    return {};
  }

  Result<> finish_table(const TablePair& pair) {
    const sinks::database::ManagedTable& kept = *replica_.managed_tables().find(pair.topic);
    const Table& table = *kept.table;
    const std::vector<SchemaObject> adapted = table.objects.value_or(std::vector<SchemaObject>());
    WT_ASSIGN(const std::vector<SchemaObject> present, read_objects(table));
    for (SchemaObject object : pair.facts.schema.objects.value_or(std::vector<SchemaObject>())) {
      const bool carried = is_postgres() && std::ranges::any_of(adapted, [&](const SchemaObject& own) {
                             return own.kind == object.kind && own.name == object.name;
                           });
      const bool counts = object.kind == SchemaObject::Kind::kSequence || object.kind == SchemaObject::Kind::kIdentity;
      if (carried && counts) {
        WT_TRY(set_sequence(table, object));
        continue;
      }
      if (object.kind == SchemaObject::Kind::kForeignKey || object.kind == SchemaObject::Kind::kParent)
        object.other = replica_.writer().options.renamed(replica_.writer().source, object.other);
      const std::string what = object.describe();
      // A masked column's sequence is not set, and so is listed even if the target has one.
      if (comes_with_key(table, object) || (!counts && has_counterpart(present, object)) ||
          unbuilt_.contains(fmt::format("{} of table {}", what, table.name.text()))) {
        continue;
      }
      done_.not_copied.push_back(fmt::format("{} of table {}{}", what, pair.name(),
                                             is_postgres() || kept.state.made ? "" : ", unless you made it"));
    }
    WT_TRY(list_row_security(pair, table));
    for (const schemas::GeneratedColumn& column : pair.facts.schema.generated) {
      if (!is_postgres() || std::ranges::count(table.generated, column.name, &schemas::GeneratedColumn::name) == 0)
        done_.not_copied.push_back(fmt::format("generated column {} of table {}", column.name, pair.name()));
    }
    return {};
  }

  /// Null unless the source's table of that OID is in the target.
  const Table* kept_table(int64_t oid) {
    const auto pair =
        std::ranges::find_if(pairs_, [&](const TablePair& each) { return each.facts.relation.oid == oid; });
    const sinks::database::ManagedTable* kept =
        pair == pairs_.end() ? nullptr : replica_.managed_tables().find(pair->topic);
    return kept != nullptr && kept->table ? &*kept->table : nullptr;
  }

  Result<> set_loose_sequences() {
    WT_ASSIGN(const Rows rows, replica_.connection().run(kLooseSequencesQuery));
    const sinks::database::Writer& writer = replica_.writer();
    sinks::database::Target& target = replica_.target();
    for (int row = 0; row < rows.size(); ++row) {
      const schemas::TableName name{rows.text(row, 0), rows.text(row, 1)};
      const bool owned = !rows.is_null(row, 3);
      const Table* owner = owned ? kept_table(rows.number(row, 3)) : nullptr;
      const bool selected =
          owned ? owner != nullptr : replica_.source().spec.selects(name) && writer.spec.selects(writer.source, name);
      WT_ASSIGN(const std::optional<SequenceState> counter,
                is_postgres() && selected ? read_counter(name) : std::nullopt);
      const std::string sequence = schemas::quoted_table(
          {owner != nullptr ? owner->name.schema : writer.options.renamed(writer.source, name).schema, name.table});
      std::string create = fmt::format("create sequence if not exists {} {}", sequence, rows.view(row, 2));
      if (owner != nullptr && owner->find_column(rows.view(row, 4)))
        create +=
            fmt::format(" owned by {}.{}", schemas::quoted_table(owner->name), base::pg::quote_name(rows.view(row, 4)));
      if (counter && target.execute(create)) {
        WT_ASSIGN(const TextRows plain, target.query({"select $1::regclass", {sequence}}));
        WT_TRY(set_counter(plain.at(0).at(0).value_or(""), *counter));
      } else {
        done_.not_copied.push_back("sequence " + name.text());
      }
    }
    return {};
  }

  Result<> list_left_behind() {
    std::vector<std::string> kept;
    kept.reserve(pairs_.size());
    for (const TablePair& pair : pairs_) kept.push_back(std::to_string(pair.facts.relation.oid));
    WT_ASSIGN(const Rows rows, replica_.connection().run(kLeftBehindQuery, {"{" + base::join(kept, ",") + "}"}));
    for (int row = 0; row < rows.size(); ++row) done_.not_copied.push_back(rows.text(row, 0));
    // The sink's commits do not wait for the disk, and the application is about to rely on them.
    if (is_postgres()) WT_TRY(replica_.target().execute("set synchronous_commit = on"));
    return replica_.state_tables().request_position_write(done_.lsn);
  }

  Replica& replica_;
  std::vector<TablePair> pairs_;
  std::set<std::string> unbuilt_;  ///< The schema objects that are listed already.
  std::optional<base::pg::Connection> catalog_;
  Cutover done_;
};

}  // namespace

Result<Cutover> prepare_cutover(Replica& replica) { return CutoverPreparation(replica).run(); }

}  // namespace app::verify
