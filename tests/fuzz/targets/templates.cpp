// A template. If it passes as one of JSON, then whatever it gives must be JSON.

#include "base/assert.h"
#include "base/text/json.h"
#include "rules/template.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/targets/sample_table.h"

namespace fuzz {
namespace {

void run(std::string_view input) {
  static const schemas::TableSchema kTable = sample_table();
  const auto parsed = rules::Template::parse(input);
  WT_ASSERT(parsed || parsed.error().kind == base::ErrorKind::kUsage);
  if (!parsed) return;
  const bool is_json = parsed->check_json().has_value();
  const auto bound = parsed->bind(kTable);
  if (!bound) return;
  for (const rules::Change& change : sample_changes()) {
    std::ignore = bound->render_text(change, [](std::string& out, std::string_view text) { out += text; });
    if (!is_json) continue;
    const base::Result<std::string> json = bound->render_json(change);
    WT_ASSERT(json ? base::Json::parse(*json).has_value() : bound->evaluation_error(change).has_value());
  }
}

std::vector<std::string> seeds() {
  return {"{{ name }} has {{ price * 2 }} left, and had {{ old.price }}",
          R"({"id": {{ id }}, "text": "is {{ name }}\n", "list": [{{ data->'a' }}, {{ tags }}], "o": {{ old.day }}})",
          R"({"a": {"b": {{ weight }}, "c": {{ seen }} }, "d": {{ sold and changed(name) }} })"};
}

}  // namespace

const Target kTemplates{"templates", run, seeds};

}  // namespace fuzz
