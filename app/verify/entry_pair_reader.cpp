#include "app/verify/entry_pair_reader.h"

#include <algorithm>
#include <future>
#include <unordered_set>

#include "base/text/text.h"

namespace app::verify {
namespace {

using base::Result;
using schemas::Cell;
using schemas::Row;
using sinks::keyed::Entry;

constexpr char kEntryMark = 'e';
constexpr char kUnfitMark = 'u';
constexpr size_t kNamesPerRead = 1000;
constexpr size_t kLabelBytes = 600;

uint64_t hash_of_cells(std::span<const uint64_t> cells) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(cells.data()), cells.size_bytes()});
}

/// As join_key() has it. Empty if the entry does not tell.
std::string source_key_of(const Entry& entry) {
  std::string key;
  for (const std::string& value : entry.key) key.append(value).push_back('\0');
  return key;
}

/// Whether the source finds rows by the values that events have in their keys.
bool is_key_searchable(const TablePair& pair) {
  return std::ranges::none_of(pair.shape.key, [&](size_t index) {
    const schemas::Column& column = pair.shape.columns[index];
    return column.array_delimiter != 0 || column.money_digits || pair.facts.rules.contains(column.name);
  });
}

/// Whether the name stands for just one key.
bool is_named_by_key(const sinks::keyed::Copy& copy) {
  return std::ranges::is_permutation(copy.layout.identity, copy.shape.key);
}

}  // namespace

EntryPairReader::EntryPairReader(KeyedReplica& replica, const TablePair& pair, SourceReader source)
    : replica_(replica),
      pair_(pair),
      copy_(replica.state_of(pair).live->copy),
      labels_(sinks::database::Table::of(copy_.shape)),
      source_(std::move(source)) {}

Result<std::unique_ptr<EntryPairReader>> EntryPairReader::open(KeyedReplica& replica, const TablePair& pair) {
  WT_ASSIGN(SourceReader source, SourceReader::open(replica, pair));
  std::unique_ptr<EntryPairReader> self(new EntryPairReader(replica, pair, std::move(source)));
  const sinks::database::Writer& writer = replica.writer();
  // The target knows the names that the table and its columns have had.
  WT_ASSIGN(const std::optional<rules::Rule> filter, writer.options.filter_for(writer.source, self->copy_.shape));
  if (filter) {
    WT_ASSIGN(self->filter_, filter->bind(self->copy_.shape));
  }
  return self;
}

bool EntryPairReader::is_unfit(std::string_view name) { return name.starts_with(kUnfitMark); }

std::string EntryPairReader::name_of(const Entry& entry) { return kEntryMark + entry.name; }

std::vector<uint64_t> EntryPairReader::hash_cells(const Entry& entry) const {
  // An entry that lacks a cell differs from every value in it.
  std::vector<uint64_t> hashes(copy_.shape.columns.size());
  for (size_t column = 0; column < std::min(hashes.size(), entry.cells.size()); ++column)
    hashes[column] = hash_of(entry.cells[column] ? Cell::of(*entry.cells[column]) : Cell::null());
  return hashes;
}

std::string EntryPairReader::label_of(const Entry& entry) const {
  const std::vector<size_t>& key = copy_.shape.key;
  if (entry.key.size() != key.size()) return "(" + base::abbreviate(entry.name, kLabelBytes) + ")";
  std::vector<Cell> row(copy_.shape.columns.size());
  for (size_t part = 0; part < key.size(); ++part) row[key[part]] = Cell::of(entry.key[part]);
  return labels_.describe(row, key);
}

Result<> EntryPairReader::scan_source(const std::string& condition, bool with_versions, const Visitor& visit) {
  return source_.scan(condition, {}, with_versions, [&](Row row, Row /*extras*/, std::string_view version) -> Result<> {
    const rules::Verdict verdict = filter_ ? filter_->test({.after = row}) : rules::Verdict{.matches = true};
    if (!verdict.matches && !verdict.undecided) return {};
    const Result<Entry> entry = verdict.undecided ? base::within(*verdict.undecided, "`where` has no answer")
                                                  : replica_.target().expected_entry(copy_, row);
    if (!entry && entry.error().kind == base::ErrorKind::kTransient) return base::Failure(entry.error());
    Expected expected =
        entry ? Expected{name_of(*entry), hash_cells(*entry)}
              : Expected{kUnfitMark + join_key(row, copy_.shape.key), {hash_of(row)}, entry.error().message};
    return visit(row, expected, version);
  });
}

Result<> EntryPairReader::checksum_target(RowChecksums& target, const std::stop_token& abandoned) const {
  WT_ASSIGN(const std::unique_ptr<sinks::keyed::Target> connection, replica_.connect_to_target());
  return connection->scan(copy_, [&](const Entry& entry) -> Result<> {
    if (abandoned.stop_requested()) return base::fail("stopped");
    return target.add(name_of(entry), hash_of_cells(hash_cells(entry)), source_key_of(entry));
  });
}

Result<int64_t> EntryPairReader::checksum_entries(RowChecksums& source, RowChecksums& target,
                                                  const std::function<void(int64_t)>& on_progress) {
  std::stop_source abandon;
  auto target_read = std::async(std::launch::async, [&] { return checksum_target(target, abandon.get_token()); });
  int64_t rows = 0;
  const Result<> source_read = source_.for_each_range([&](const std::string& condition) -> Result<> {
    WT_TRY(scan_source(condition, false, [&](Row row, const Expected& expected, std::string_view /*version*/) {
      ++rows;
      return source.add(expected.name, hash_of_cells(expected.cells), join_key(row, copy_.shape.key));
    }));
    on_progress(rows);
    return {};
  });
  if (!source_read) abandon.request_stop();
  WT_TRY(source_read);
  WT_TRY(target_read.get());
  return rows;
}

void EntryPairReader::expect(std::span<const std::string> names, std::span<const std::string> notes) {
  keys_.clear();
  for (size_t i = 0; i < names.size(); ++i) keys_[names[i]] = {notes[i]};
  looks_up_ = is_key_searchable(pair_) && std::ranges::none_of(notes, &std::string::empty);
}

std::string EntryPairReader::stored_rejection(Row row) {
  const auto& rejected = replica_.state_of(pair_).rejected;
  if (rejected.empty()) return "";
  std::string key;
  key_encoder_.append_key(key, row);
  const auto found = rejected.find(key);
  if (found == rejected.end()) return "";
  // The report has the table and the key already.
  std::string_view message = found->second.message;
  const std::string start = fmt::format("table {}, key {}", pair_.name(), key);
  if (message.starts_with(start)) message.remove_prefix(std::min(message.size(), start.size() + 2));
  return std::string(message);
}

Result<ObservedRows> EntryPairReader::read_source(std::span<const std::string> names) {
  ObservedRows observations;
  // The target can spell a key otherwise than the source, so two lookups can find one row.
  std::unordered_set<std::string> seen;
  const auto observe = [&](Row row, Expected& expected, std::string_view version) -> Result<> {
    const auto found = observations.find(expected.name);
    if (found == observations.end()) return {};
    if (looks_up_ && !seen.insert(join_key(row, copy_.shape.key)).second) return {};
    ObservedRow& observed = found->second;
    observed.version += hash_of(Cell::of(version));
    if (observed.copies++ > 0) {
      observed.rejection = "several rows of the source would be this one entry";
      return {};
    }
    observed.cells = std::move(expected.cells);
    observed.label = labels_.describe(row, copy_.shape.key);
    observed.rejection = expected.rejection.empty() ? stored_rejection(row) : expected.rejection;
    return {};
  };
  const auto read = [&](const std::string& condition) { return scan_source(condition, true, observe); };
  if (looks_up_) {
    std::vector<std::string> keys;
    for (const std::string& name : names) std::ranges::copy(keys_.at(name), std::back_inserter(keys));
    observations = empty_observations(names);
    WT_ASSIGN(looks_up_, source_.for_each_lookup(keys, read));
    if (looks_up_) return observations;
  }
  observations = empty_observations(names);
  WT_TRY(source_.for_each_range(read));
  return observations;
}

void EntryPairReader::observe_target(const Entry& entry, ObservedRow& observed) {
  if (observed.copies++ > 0) return;
  observed.cells = hash_cells(entry);
  observed.label = label_of(entry);
  if (is_named_by_key(copy_)) return;
  // Another row may have taken the name since the scan.
  std::vector<std::string>& keys = keys_.at(name_of(entry));
  const std::string key = source_key_of(entry);
  looks_up_ = looks_up_ && !key.empty();
  if (std::ranges::count(keys, key) == 0) keys.push_back(key);
}

Result<ObservedRows> EntryPairReader::read_target(std::span<const std::string> names) {
  ObservedRows observations = empty_observations(names);
  const auto observe = [&](const Entry& entry) -> Result<> {
    if (const auto found = observations.find(name_of(entry)); found != observations.end())
      observe_target(entry, found->second);
    return {};
  };
  for (size_t first = 0; first < names.size(); first += kNamesPerRead) {
    std::vector<std::string> wanted;
    for (const std::string& name : names.subspan(first, std::min(kNamesPerRead, names.size() - first))) {
      if (!is_unfit(name)) wanted.push_back(name.substr(1));
    }
    if (!wanted.empty()) WT_TRY(replica_.target().read(copy_, wanted, observe));
  }
  return observations;
}

}  // namespace app::verify
