// A Redis sink's URL or its key template, and then two values, of which the first is also taken as an index's
// definition. Rows with other values must get other names.

#include "base/assert.h"
#include "base/text/text.h"
#include "sinks/redis/row_encoder.h"
#include "sinks/redis/uniqueness.h"
#include "sinks/redis/url.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/targets/sample_table.h"

namespace fuzz {
namespace {

void run(std::string_view input) {
  static const schemas::TableSchema kTable = sample_table();
  std::vector<std::string_view> lines = base::split(input, '\n');
  lines.resize(3);
  std::ignore = sinks::redis::Url::parse(lines[0]);
  const auto parsed = sinks::redis::KeyTemplate::parse(lines[0]);
  WT_ASSERT(parsed || parsed.error().kind == base::ErrorKind::kUsage);
  if (!parsed) return;
  const auto pattern = parsed->bind(kTable);
  if (!pattern) return;
  sinks::redis::RowEncoder encoder({"id", kTable, sinks::redis::Settings{.pattern = *pattern}.layout(kTable)});
  std::ignore = encoder.entry("name", lines[1]);
  std::ignore = encoder.is_row_named(lines[2], lines[1]);
  schemas::TableSchema indexed = kTable;
  indexed.objects.emplace().push_back({schemas::SchemaObject::Kind::kUniqueIndex, "index", std::string(lines[1])});
  std::ignore = sinks::redis::has_unique_index(indexed, pattern->columns);

  const schemas::Row sample = *sample_changes().front().after;
  std::vector<schemas::Cell> row(sample.begin(), sample.end());
  const size_t text = *kTable.find_column("name");
  row[text] = schemas::Cell::of(lines[1]);
  const std::string first(encoder.name(row));
  row[text] = schemas::Cell::of(lines[2]);
  const bool must_differ = lines[1] != lines[2] && std::ranges::count(pattern->columns, text) > 0;
  WT_ASSERT((encoder.name(row) != first) == must_differ);
}

std::vector<std::string> seeds() {
  return {"rediss://ann:p%40ss@[::1]:6380/2", "item:{{ name }}-{{ \"id\" }}\na-b\na%2Db",
          "n:{{ name }}\nUSING btree (lower(name) DESC, \"name\") WHERE (name IS NOT NULL)",
          "x{{seen}}/{{ tags }}:{{ name }}\n{\"id\":1,\"name\":\"a\",\"seen\":\"b\",\"tags\":[]}\nxb/[]:a"};
}

}  // namespace

const Target kRedisKeys{"redis_keys", run, seeds};

}  // namespace fuzz
