#include <random>

#include "base/postgres/connection.h"
#include "base/postgres/scratch_postgres.h"
#include "base/text/text.h"
#include "rules/rule.h"
#include "rules/template.h"
#include "schemas/formats/waltide/event_decoder.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "tests/support/expect.h"

namespace rules {
namespace {

using schemas::ValueKind;
using support::must;
using Choices = std::vector<std::string>;

struct SampledColumn {
  schemas::Column column;
  Choices values;
};

const std::vector<SampledColumn>& sampled_columns() {
  static const std::vector<SampledColumn> kColumns = {
      {{"i", "bigint", ValueKind::kInteger}, {"0", "1", "-7", "10", "9007199254740993"}},
      {{"n", "numeric", ValueKind::kNumeric},
       {"0", "0.10", "-2.5", "10.000", "0.00007", "123456789012345678901234.5", "NaN", "Infinity", "-Infinity"}},
      {{"r", "real", ValueKind::kFloat}, {"0", "0.1", "2.5", "-3", "NaN"}},
      {{"f", "double precision", ValueKind::kFloat}, {"-0", "0.1", "2.5", "1e20", "NaN", "-Infinity"}},
      {{"t", "text"}, {"", "a", "ab ", "Ab", "a%b", "é_b", "10"}},
      {{"w", "text"}, {"", "Ab", "é_b", "Éß ΟΔΟΣ", "İıǅⱥ𐐀"}},
      {{"c", "character(3)"}, {"a", "ab", "Ab"}},
      {{"b", "boolean", ValueKind::kBool}, {"t", "f"}},
      {{"d", "date", ValueKind::kDate}, {"2024-02-29", "1969-12-31", "0044-03-15 BC", "12000-01-01", "infinity"}},
      {{"ts", "timestamp", ValueKind::kTimestamp},
       {"2024-02-29", "2024-02-29 23:30:00.5", "0044-03-15 01:00 BC", "-infinity"}},
      {{"tz", "timestamptz", ValueKind::kTimestampTz},
       {"2024-03-01 01:30:00.5+02", "2024-02-29", "12000-01-01", "infinity"}},
      {{"e", "public.size"}, {"small", "medium", "large"}},
      {{"u", "uuid"}, {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-00000000000f"}},
      {{"j", "jsonb", ValueKind::kJson},
       {R"({"a": 1.0, "b": {"a": "a"}})", R"({"a": "x\",]", "b": [10, null]})", R"([1, [2, {"a": 3}]])",
        R"({"a": null})"}},
  };
  return kColumns;
}

/// Makes expressions that are well typed, and leaves out parentheses at random so that precedence is tested too.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  std::string pick(const Choices& choices) { return choices[random_() % choices.size()]; }
  bool one_in(unsigned count) { return random_() % count == 0; }

  /// Expands each capital letter that follows a $. Once `depth` is used up it takes only rules that end.
  std::string expand(std::string_view pattern, int depth) {
    std::string out;
    for (size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '$') {
        out += pattern[at];
        continue;
      }
      const auto& [ending, nesting] = kGrammar.at(pattern[++at]);
      out += expand(pick(depth <= 0 || nesting.empty() || one_in(3) ? ending : nesting), depth - 1);
    }
    return out;
  }

 private:
  inline static const std::map<char, std::pair<Choices, Choices>> kGrammar = {
      {'B',
       {{"b",
         "$N $C $N",
         "$T $C $T",
         "$M $C $M",
         "$X $C $X",
         "$N IS DISTINCT FROM $N",
         "$T is not distinct from $T",
         "$N $!BETWEEN $N AND $N",
         "$X $!IN ($X, $X, NULL)",
         "r $!in (0.1, 2.5)",
         "$T $!IN ($T, $T)",
         "$T $!LIKE $P",
         "w $!ILIKE $I",
         "w ilike upper(w)",
         "lower(w) $C upper($W)",
         "coalesce($N, $N) $C $N",
         "coalesce($M, $M) $C $M",
         "coalesce(c, t) $C 'ab '",
         "CASE WHEN b THEN t ELSE c END = 'ab '",
         "coalesce(e, 'large') $C 'medium'",
         "coalesce(u, '00000000-0000-0000-0000-00000000000F') = u",
         "coalesce(j -> 'b', j, '{}') = j",
         "$N IS $!NULL",
         "$J IS NULL",
         "$J = $J",
         "j -> 'a' <> '1'",
         "e $C 'medium'",
         "c $C 'ab'",
         "b $C 'no'",
         "u $C 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'",
         "tz $C '2024-02-29T18:00:00.5-05:30'",
         "ts $C '2024-02-29 23:30:00.5+09'",
         "i $C '10'",
         "r $C '0.1'",
         "NULL"},
        {"$B AND $B", "$B or $B", "NOT $B", "($B)", "($B) IS $!TRUE", "($B) IS FALSE", "($B) $C ($B)",
         "coalesce($B, b)", "CASE WHEN $B THEN b WHEN b THEN $B END"}}},
      {'C', {{"=", "<>", "!=", "<", "<=", ">", ">="}, {}}},
      {'!', {{"", "NOT "}, {}}},
      {'X',
       {{"i", "N", "n", "0", "3", "10", "0.1", "2.50", "1e3", ".5"},
        {"$X + $X", "$X - $X", "$X * $X", "$X / $X", "$X % $X", "($X)", "- $X", "($X)::bigint", "($X)::numeric",
         "coalesce($X, NULL, $X)", "CASE WHEN $B THEN $X ELSE $X END", "case $X when $X then $X when 0 then 1 end"}}},
      {'N', {{"$X", "$X", "r", "f"}, {"$N + $N", "$N - $N", "$N * $N", "$N / $N", "($N)", "- $N"}}},
      {'T',
       {{"t", "t", "c::text", "'ab'", "'a'", "'it''s'", "$J ->> $S", "e::text", "n::text", "b::text", "lower($W)",
         "UPPER($W)", "coalesce(t, c, 'none')", "CASE e WHEN 'small' THEN t WHEN 'large' THEN 'L' END"},
        {}}},
      {'W', {{"w", "coalesce(w, 'Straße')"}, {}}},
      {'P', {{"'%'", "'a%'", "'%b'", "'_b%'", "'___'", "'a\\%b'", "'%\\_%'", "'%a%b_'", "''", "t"}, {}}},
      {'I', {{"'A%'", "'%B'", "'É\\_%'", "'é_ οδοσ'", "'%ς'", "'i%'", "'%ǆȺ𐐨'", "'_____'", "w"}, {}}},
      {'M', {{"d", "ts", "tz", "tz::date", "date '2024-02-29'", "timestamptz '2024-03-01 00:00+00:30'"}, {}}},
      {'J', {{"j", "j -> 'b'", "j -> 1"}, {}}},
      {'S', {{"'a'", "'b'", "0", "1", "-1", "5"}, {}}},
  };

  std::mt19937_64 random_;
};

/// Compares rules with PostgreSQL, on rows that have been through the log's encoding.
class RuleOracle : public testing::Test {
 protected:
  static constexpr int kRows = 24;

  RuleOracle() {
    table_.types = {{schemas::UserType::Kind::kEnum, "public", "size", {"small", "medium", "large"}}};
    Choices definitions = {"place integer"};
    for (const auto& [column, values] : sampled_columns()) {
      table_.columns.push_back(column);
      definitions.push_back(column.name + " " + column.type + (column.name == "w" ? " collate public.unicode_c" : ""));
    }
    // The database's own locale is C, which knows only the letters of ASCII.
    must(connection_.run("create collation public.unicode_c (locale = 'C.UTF-8')"));
    must(connection_.run("create type public.size as enum ('small', 'medium', 'large'); create table public.sample (" +
                         base::join(definitions, ", ") + ")"));
    // A row on which PostgreSQL raises an error gives "error".
    must(connection_.run(
        R"(create function public.try(expression text, place integer) returns text language plpgsql as $$
      declare result text;
      begin
        execute format('select (%s)::text from public.sample where place = %s', expression, place) into result;
        return coalesce(result, 'null');
      exception when data_exception or feature_not_supported then return 'error';
      end $$)"));
    for (int place = 0; place < kRows; ++place) add_row(place);
  }

  /// Gives on how many rows PostgreSQL had an answer.
  int compare(const std::string& expression, bool is_condition) {
    const auto expected =
        must(connection_.run("select public.try($1, place) from public.sample order by place", {expression}));
    const auto printer = must(must(Template::parse("{{ " + expression + " }}")).bind(table_));
    const auto rule = is_condition ? std::optional(must(must(Rule::parse(expression)).bind(table_))) : std::nullopt;
    int answered = 0;
    for (int place = 0; place < kRows; ++place) {
      const Change change{.after = rows_[place]};
      const std::string ours =
          printer.render_text(change, [](std::string& out, std::string_view text) { out += text; });
      if (expected.view(place, 0) == "error") continue;
      ++answered;
      EXPECT_EQ(ours, expected.view(place, 0)) << expression << " on " << encoded_[place];
      if (rule) {
        EXPECT_EQ(rule->test(change).matches, ours == "true") << expression;
      }
    }
    return answered;
  }

  Generator generator{support::test_seed()};

 private:
  void add_row(int place) {
    Choices values;
    Choices names;
    for (const auto& [column, choices] : sampled_columns()) {
      values.push_back(generator.one_in(7) ? "null" : base::pg::quote_text(generator.pick(choices)));
      names.push_back(column.name);
    }
    const auto stored = must(connection_.run(fmt::format("insert into public.sample values ({}, {}) returning {}",
                                                         place, base::join(values, ", "), base::join(names, ", "))));
    std::vector<schemas::Cell> cells(stored.width());
    for (int at = 0; at < stored.width(); ++at) {
      cells[at] = stored.is_null(0, at) ? schemas::Cell::null() : schemas::Cell::of(stored.view(0, at));
    }
    schemas::EventEncoder(table_, "shop", "shop").append_row(encoded_.emplace_back(), cells);
    rows_.push_back(must(schemas::EventDecoder().decode_row(encoded_.back(), table_, arena_)));
  }

  std::unique_ptr<base::ScratchPostgres> server_ = must(base::ScratchPostgres::start());
  base::pg::Connection connection_ = must(base::pg::Connection::open(server_->url()));
  schemas::TableSchema table_;
  base::Arena arena_;
  Choices encoded_;
  std::vector<schemas::Row> rows_;
};

TEST_F(RuleOracle, RandomExpressionsMeanWhatTheyDoInPostgres) {
  constexpr int kRounds = 600;
  int answered = 0;
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    answered += compare(generator.expand("$B", 3), true);
    answered += compare(generator.expand(round % 4 == 0 ? "$T" : "$X", 3), false);
  }
  EXPECT_GT(answered, kRounds * kRows);
}

}  // namespace
}  // namespace rules
