#include "app/cli/pipeline/init.h"

#include <algorithm>

#include "app/cli/common/output.h"
#include "app/pipeline/pipeline.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "connectors/postgres/startup/preflight.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using connectors::postgres::TableFacts;

constexpr size_t kWidestName = 48;

/// A YAML value that reads back as `text`.
std::string yaml_value(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  if (text.contains('.') && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("${")) escaped += '$';
    escaped += text[at];
  }
  return printable(Json(escaped).dump());
}

/// Text that stays on the line of its comment.
std::string remark(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return printable(text);
}

std::string url_value(const std::string& url, const std::string& variable) {
  const std::string without_secrets = base::pg::public_url(url);
  if (without_secrets.find_first_of("{}$") != std::string::npos) return fmt::format("${{{}}}", variable);
  return Json(fmt::format("${{{}:-{}}}", variable, without_secrets)).dump();
}

std::string key_text(const schemas::TableSchema& table) {
  std::vector<std::string> names;
  names.reserve(table.key.size());
  for (const size_t column : table.key) names.push_back(table.columns[column].name);
  return table.keyless() ? "no key" : "key " + base::join(names, ", ");
}

std::string table_list(const std::vector<TableFacts>& tables,
                       const std::map<connectors::postgres::Oid, connectors::postgres::TableSize>& sizes) {
  const bool any_works = std::ranges::any_of(tables, [](const TableFacts& table) { return !table.problem; });
  std::string text = any_works
                         ? "    # A pattern, such as public.*, also takes in tables that are made later.\n    tables:\n"
                         : "    # No table can be captured yet. Without a list, each is as soon as it can be.\n";
  size_t width = 0;
  for (const TableFacts& table : tables) width = std::max(width, yaml_value(table.schema.name.text()).size());
  for (const TableFacts& table : tables) {
    const std::string name = yaml_value(table.schema.name.text());
    if (table.problem) {
      text += fmt::format("      # {}\n      # - {}\n", remark(table.problem->error.text()), name);
      continue;
    }
    const auto size = sizes.find(table.relation.oid);
    text += fmt::format("      - {:<{}}  # {}{}\n", name, std::min(width, kWidestName), remark(key_text(table.schema)),
                        size == sizes.end() ? "" : fmt::format("; about {} rows", size->second.rows));
  }
  return text;
}

/// Sinks for the user to uncomment, on the first table that has a column with a plain name besides its key.
std::string sink_examples(const std::string& source, const std::vector<TableFacts>& tables) {
  std::string from = Json(source).dump();
  std::string rule;
  for (const TableFacts& table : tables) {
    const schemas::TableSchema& shape = table.schema;
    for (size_t column = 0; column < shape.columns.size() && rule.empty() && !table.problem; ++column) {
      if (std::ranges::count(shape.key, column) > 0) continue;
      const std::string condition = fmt::format("changed({})", base::pg::quote_name(shape.columns[column].name));
      if (condition.find_first_of("'$\n\r\t") != std::string::npos || printable(condition) != condition) continue;
      from = yaml_value(source + "." + shape.name.text());
      rule = fmt::format("#     where: '{}'\n", condition);
    }
  }
  return fmt::format(R"(
# Without sinks, the events wait in their topics for `waltide tail` or any Kafka client. Uncomment those you want.
# sinks:
#   to_replica:                      # Keeps another database equal to this one.
#     from: {}
#     postgres: ${{REPLICA_URL}}       # Or mysql: URL, or sqlite: PATH.
#   to_service:                      # Posts each change that passes the rule.
#     from: {}
{}#     webhook: ${{WEBHOOK_URL}}
#   to_slack:
#     from: {}
#     ops: [insert]
#     slack: ${{SLACK_WEBHOOK_URL}})",
                     Json(source).dump(), from, rule, from);
}

}  // namespace

Result<> init_command(const InitArguments& arguments) {
  const Result<std::string> label = base::pg::describe_url(arguments.source);
  if (!label) return base::bad_usage("SOURCE: {}", label.error().message).fix("{}", label.error().fix);
  if (!arguments.name.empty() && !is_valid_name(arguments.name)) {
    return base::bad_usage("'{}' cannot be a name", arguments.name).fix("use {}", to_valid_name(arguments.name));
  }
  WT_ASSIGN(auto connection, base::pg::Connection::open(arguments.source));
  WT_ASSIGN(const base::pg::Rows database, connection.run("select current_database()"));
  Source source{.spec = {.pipeline = "init", .name = to_valid_name(database.view(0, 0))}, .url = arguments.source};
  const std::string& name = source.spec.name;
  source.slot = source.publication = default_slot_name(source.spec.pipeline, name);
  WT_ASSIGN(const auto inspection, connectors::postgres::inspect(connection, source));
  std::vector<connectors::postgres::Oid> oids;
  Json tables = Json::array();
  for (const TableFacts& table : inspection.tables) {
    oids.push_back(table.relation.oid);
    tables.push(Json::object(
        {{"name", table.schema.name.text()}, {"problem", table.problem ? Json(table.problem->error.text()) : Json()}}));
  }
  WT_ASSIGN(const auto sizes, connectors::postgres::read_sizes(connection, oids));

  std::string variable = fmt::format("{}{}_URL", std::isdigit(name[0]) != 0 ? "DB_" : "", name);
  for (char& letter : variable) letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  std::string text =
      fmt::format("# A pipeline for {}. Save it, then: waltide check FILE && waltide run FILE\n", remark(*label));
  for (const base::Error& blocker : inspection.blockers) text += fmt::format("# First: {}\n", remark(blocker.text()));
  if (!arguments.name.empty()) text += fmt::format("name: {}\n", Json(arguments.name).dump());
  const bool is_word = std::isalpha(name[0]) != 0;
  text += fmt::format(
      "\nsources:\n  {}:\n    # Export {} with the whole connection string. No password is written here.\n"
      "    postgres: {}\n{}",
      is_word ? name : Json(name).dump(), variable, url_value(arguments.source, variable),
      table_list(inspection.tables, sizes));
  text +=
      "    # retention: {time: 7d}          # How long events are kept.\n"
      "    # exclude_columns: [\"*.secret\"]  # These never reach the log.\n";
  text += sink_examples(name, inspection.tables);
  print_line(
      arguments.json
          ? Json::object({{"source", name}, {"variable", variable}, {"tables", tables}, {"text", text + "\n"}}).dump()
          : text);
  return {};
}

}  // namespace app
