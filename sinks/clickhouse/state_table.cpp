#include "sinks/clickhouse/state_table.h"

#include <array>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/versioned.h"
#include "sinks/clickhouse/ddl.h"
#include "sinks/clickhouse/quoting.h"
#include "sinks/clickhouse/value_encoder.h"

namespace sinks::clickhouse {
namespace {

using base::Result;

constexpr std::string_view kStateTable = "_waltide_state";
constexpr size_t kTokenBytes = 8;

/// A row's `kind` is claim, stored, record or request. A request has the epoch 0.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kStateColumns = {{{"owner", "String"},
                                                                                         {"kind", "String"},
                                                                                         {"epoch", "UInt64"},
                                                                                         {"token", "String"},
                                                                                         {"name", "String"},
                                                                                         {"revision", "UInt64"},
                                                                                         {"text", "String"}}};

}  // namespace

StateTable::StateTable(Client& client, std::string owner)
    : client_(client),
      owner_(std::move(owner)),
      table_(quote_table(client.database(), kStateTable)),
      is_owned_("owner = " + quote_string(owner_)) {}

Result<bool> StateTable::exists() {
  WT_ASSIGN(const Client::Rows found,
            client_.select(fmt::format("SELECT comment FROM system.tables WHERE database = {} AND name = '{}'",
                                       quote_string(client_.database()), kStateTable),
                           1));
  if (found.empty()) return false;
  WT_TRY(schemas::parse_versioned(found[0][0], fmt::format("table {}.{}", client_.database(), kStateTable),
                                  kStorageFormat));
  return true;
}

Result<> StateTable::create() {
  WT_ASSIGN(const bool is_there, exists());
  if (is_there) return {};
  std::vector<std::string> columns;
  columns.reserve(kStateColumns.size());
  for (const auto& [name, type] : kStateColumns) columns.push_back(fmt::format("{} {}", name, type));
  WT_TRY(client_.run(fmt::format(R"(CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = ReplacingMergeTree(revision) )"
                                 R"(ORDER BY (owner, kind, epoch, token, name) SETTINGS {} COMMENT '{{"format":{}}}')",
                                 table_, base::join(columns, ", "), kDurableSettings, kStorageFormat)));
  return {};
}

Result<> StateTable::insert(std::string_view mark, Records records) {
  ++revision_;
  std::vector<Client::Insert> inserts = {{"INSERT INTO " + table_}};
  {
    base::ByteWriter out(inserts[0].body);
    append_length(out, kStateColumns.size());
    for (const auto& [name, type] : kStateColumns) append_binary_string(out, name);
    for (const auto& [name, type] : kStateColumns) append_binary_string(out, type);
    const auto append_row = [&](std::string_view kind, std::string_view name, std::string_view text) {
      append_binary_string(out, owner_);
      append_binary_string(out, kind);
      append_little_endian(out, epoch_);
      append_binary_string(out, token_);
      append_binary_string(out, name);
      append_little_endian(out, revision_);
      append_binary_string(out, text);
    };
    for (const auto& [name, text] : records) append_row("record", name, text);
    append_row(mark, "", "");
  }
  return client_.insert(std::move(inserts));
}

Result<keyed::StateRecords> StateTable::read() {
  // A single pass, since a subquery could see the table at another moment.
  WT_ASSIGN(const Client::Rows rows,
            client_.select(fmt::format("SELECT concat(toString(epoch), '/', token), kind, name, argMax(text, revision) "
                                       "FROM {} WHERE {} AND kind != 'request' GROUP BY epoch, token, kind, name "
                                       "ORDER BY epoch, token",
                                       table_, is_owned_),
                           4));
  keyed::StateRecords state;
  for (size_t at = 0; at < rows.size();) {
    keyed::StateRecords records;
    bool has_claim = false;
    bool has_stored = false;
    for (const std::string& claim = rows[at][0]; at < rows.size() && rows[at][0] == claim; ++at) {
      const std::string& kind = rows[at][1];
      has_claim = has_claim || kind == "claim";
      has_stored = has_stored || kind == "stored";
      if (kind == "record" && !rows[at][3].empty()) records[rows[at][2]] = rows[at][3];
    }
    // Rows without their claim came after the table was lost, and are only a part of a state.
    if (has_claim && has_stored) state = std::move(records);
  }
  return state;
}

Result<keyed::StateRecords> StateTable::claim() {
  WT_TRY(create());
  // With the clock in them, epochs go on rising when the table is lost or restored.
  WT_ASSIGN(const Client::Rows next,
            client_.select(fmt::format("SELECT toString(greatest(max(epoch) + 1, toUInt64(toUnixTimestamp64Micro("
                                       "now64(6))))), toString(count()) FROM {} WHERE {}",
                                       table_, is_owned_),
                           2));
  const std::optional<uint64_t> epoch = next.empty() ? std::nullopt : base::parse_number<uint64_t>(next[0][0]);
  if (!epoch) return base::transient("ClickHouse did not give the epoch of the sink's state");
  epoch_ = *epoch;
  token_ = base::random_hex(kTokenBytes);
  revision_ = 0;
  WT_TRY(insert("claim", {}));
  WT_ASSIGN(keyed::StateRecords records, read());
  WT_TRY(store(std::vector<std::pair<std::string, std::string>>(records.begin(), records.end())));
  if (next[0][1] != "0") {
    WT_TRY(client_.run(
        fmt::format("ALTER TABLE {} DELETE WHERE {} AND kind != 'request' AND epoch < {}", table_, is_owned_, epoch_)));
  }
  return records;
}

Result<> StateTable::store(Records records) {
  // After the insert, nothing would show that a restore had taken the state back to an earlier revision.
  WT_TRY(check_claim());
  const Result<> inserted = insert("stored", records);
  if (!inserted && client_.missed_table()) return keyed::lost_claim();
  WT_TRY(inserted);
  return check_claim();
}

Result<> StateTable::check_claim() {
  const Result<Client::Rows> highest = client_.select(
      fmt::format("SELECT token, toString(max(revision)) FROM {} WHERE {} AND kind IN ('claim', 'stored') "
                  "GROUP BY epoch, token HAVING countIf(kind = 'claim') > 0 ORDER BY epoch DESC, token DESC LIMIT 1",
                  table_, is_owned_),
      2);
  if (!highest && !client_.missed_table()) return base::Failure(highest.error());
  if (!highest || *highest != Client::Rows{{token_, std::to_string(revision_)}}) return keyed::lost_claim();
  return {};
}

Result<keyed::StateRecords> StateTable::load() {
  WT_ASSIGN(const bool is_there, exists());
  return is_there ? read() : keyed::StateRecords();
}

Result<> StateTable::set_request(const std::string& request, bool is_open) {
  WT_TRY(create());
  WT_TRY(
      client_.run(fmt::format("INSERT INTO {0} SELECT {1}, 'request', 0, '', {2}, max(revision) + 1, '{3}' FROM {0} "
                              "WHERE {4} AND kind = 'request'",
                              table_, quote_string(owner_), quote_string(request), is_open ? "open" : "", is_owned_)));
  return {};
}

Result<std::vector<std::string>> StateTable::requests() {
  Result<Client::Rows> rows =
      client_.select(fmt::format("SELECT name FROM {} WHERE {} AND kind = 'request' GROUP BY name "
                                 "HAVING argMax(text, revision) != '' ORDER BY name",
                                 table_, is_owned_),
                     1);
  std::vector<std::string> requests;
  if (!rows && client_.missed_table()) return requests;
  WT_TRY(rows);
  for (std::vector<std::string>& row : *rows) requests.push_back(std::move(row[0]));
  return requests;
}

}  // namespace sinks::clickhouse
