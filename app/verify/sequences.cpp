#include "app/verify/sequences.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/text.h"
#include "schemas/sql.h"

namespace app::verify {
namespace {

using base::Result;
using base::pg::Rows;
using schemas::SchemaObject;
using sinks::database::Table;
using sinks::database::TextRows;

constexpr const char* kAllSequencesQuery = R"(
  select nspname, relname from pg_class c join pg_namespace n on n.oid = relnamespace
  where relkind = 'S' and relpersistence <> 't'
    and not exists (select from pg_depend where (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e')) order by 1, 2)";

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
  select s.oid::regclass, seqincrement > 0 from pg_attribute, lateral (
    select refobjid from pg_attrdef f join pg_depend on (classid, objid) = ('pg_attrdef'::regclass, f.oid)
    where (adrelid, adnum) = (attrelid, attnum) and refclassid = 'pg_class'::regclass
    union all
    select objid from pg_depend where (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
      and classid = 'pg_class'::regclass and deptype = 'i' offset 0) used(oid)
  join pg_sequence on seqrelid = used.oid join pg_class s on s.oid = used.oid
  where attrelid = $1::regclass and attname = $2 order by s.relname <> $3 limit 1)";

struct SequenceState {
  int64_t value = 0;
  bool used = false;  ///< The next value is the one after.
};

class SequenceSetter {
 public:
  SequenceSetter(DatabaseReplica& replica, std::span<const TablePair> pairs, Cutover& done)
      : replica_(replica), pairs_(pairs), done_(done) {}

  Result<> run() && {
    for (const TablePair& pair : pairs_) WT_TRY(set_sequences_of(pair));
    return replica_.writer().options.full_schema ? set_all_others() : set_loose_sequences();
  }

 private:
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
    if (found.empty()) return {};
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
    if (!counter && (!column || table.columns[*column].kind != schemas::ValueKind::kInteger))
      note_unreadable(object.other);
    return counter ? set_counter(sequence, *counter) : Result<>();
  }

  Result<> set_sequences_of(const TablePair& pair) {
    const Table& table = *replica_.managed_tables().find(pair.topic)->table;
    for (const SchemaObject& object : pair.facts.schema.objects.value_or(std::vector<SchemaObject>())) {
      if (object.kind != SchemaObject::Kind::kSequence && object.kind != SchemaObject::Kind::kIdentity) continue;
      if (table.objects && std::ranges::count(*table.objects, object) > 0) {
        WT_TRY(set_sequence(table, object));
      } else {
        done_.not_copied.push_back(
            fmt::format("the value of sequence {}, since column {} is hidden", object.other.text(), object.name));
      }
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
      if (!selected) continue;
      WT_ASSIGN(const std::optional<SequenceState> counter, read_counter(name));
      if (!counter) note_unreadable(name);
      const std::string sequence = schemas::quoted_table(
          {owner != nullptr ? owner->name.schema : writer.options.renamed(writer.source, name).schema, name.table});
      std::string create = fmt::format("create sequence if not exists {} {}", sequence, rows.view(row, 2));
      if (owner != nullptr && owner->find_column(rows.view(row, 4)))
        create +=
            fmt::format(" owned by {}.{}", schemas::quoted_table(owner->name), base::pg::quote_name(rows.view(row, 4)));
      if (counter && target.execute(create)) {
        WT_ASSIGN(const TextRows plain, target.query({"select $1::regclass", {sequence}}));
        WT_TRY(set_counter(plain.at(0).at(0).value_or(""), *counter));
      }
    }
    return {};
  }

  Result<> set_all_others() {
    WT_ASSIGN(const Rows rows, replica_.connection().run(kAllSequencesQuery));
    for (int row = 0; row < rows.size(); ++row) {
      const schemas::TableName name{rows.text(row, 0), rows.text(row, 1)};
      WT_ASSIGN(const TextRows found,
                replica_.target().query({"select to_regclass($1)", {schemas::quoted_table(name)}}));
      const std::string sequence = found.at(0).at(0).value_or("");
      if (sequence.empty() || std::ranges::count(done_.sequences, sequence, &Cutover::Sequence::name) > 0) continue;
      WT_ASSIGN(const std::optional<SequenceState> counter, read_counter(name));
      if (counter) WT_TRY(set_counter(sequence, *counter));
      if (!counter) note_unreadable(name);
    }
    return {};
  }

  void note_unreadable(const schemas::TableName& sequence) {
    done_.obstacles.push_back(
        fmt::format("the value of sequence {}: the source's role needs SELECT on it", sequence.text()));
  }

  DatabaseReplica& replica_;
  const std::span<const TablePair> pairs_;
  Cutover& done_;
};

}  // namespace

Result<> set_sequences(DatabaseReplica& replica, std::span<const TablePair> ready, Cutover& done) {
  return SequenceSetter(replica, ready, done).run();
}

}  // namespace app::verify
