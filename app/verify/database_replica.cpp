#include "app/verify/database_replica.h"

#include <algorithm>
#include <numeric>

#include "base/logging/log.h"
#include "sinks/database/kind/kind.h"
#include "stream/topics.h"

namespace app::verify {

using base::Result;
using sinks::database::DatabaseConfig;
using sinks::database::ManagedTable;
using sinks::database::ShardPosition;

DatabaseReplica::DatabaseReplica(const Sink& sink, const Source& source,
                                 std::unique_ptr<sinks::database::Target> target, base::Millis stall_timeout,
                                 std::stop_token stop)
    : Replica(sink, DatabaseConfig::of(sink)->options(), source, stall_timeout, std::move(stop)),
      target_(std::move(target)) {}

Result<std::unique_ptr<DatabaseReplica>> DatabaseReplica::open(const Sink& sink, const Source& source,
                                                               base::Millis stall_timeout,
                                                               const std::stop_token& stop) {
  WT_ASSIGN(auto target, DatabaseConfig::of(sink)->open_target(stop));
  std::unique_ptr<DatabaseReplica> self(new DatabaseReplica(sink, source, std::move(target), stall_timeout, stop));
  WT_TRY(self->connect());
  return self;
}

Result<> DatabaseReplica::load() {
  WT_ASSIGN(errors_, state_tables_.errors());
  return managed_tables_.load();
}

Result<bool> DatabaseReplica::has_failed_again() {
  WT_ASSIGN(const sinks::database::StateTables::Errors errors, state_tables_.errors());
  if (errors.sink.empty()) return false;
  if (!first_failure_ms_) base::log_warn("sink {} has stopped on an error: {}", writer().spec.name, errors.sink);
  first_failure_ms_ = first_failure_ms_.value_or(errors.failed_at_ms);
  return first_failure_ms_ != errors.failed_at_ms;
}

Result<std::string> DatabaseReplica::read_log_id() {
  WT_ASSIGN(const bool exist, state_tables_.exist());
  return exist ? state_tables_.log_id() : std::string();
}

Result<Replica::Progress> DatabaseReplica::read_progress() {
  WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
  Progress progress;
  for (const ShardPosition& position : positions) {
    progress.positions.push_back(position.lsn);
    progress.revision += position.revision;
  }
  return progress;
}

Result<> DatabaseReplica::request_position(schemas::Lsn goal) {
  WT_ASSIGN(const schemas::Lsn requested, state_tables_.requested_position_lsn());
  return requested == goal ? Result<>() : state_tables_.request_position_write(goal);
}

Result<> DatabaseReplica::inspect(const std::string& topic) {
  if (ManagedTable* kept = managed_tables_.find(topic)) WT_TRY(managed_tables_.inspect(*kept));
  return {};
}

std::optional<Replica::KeptTable> DatabaseReplica::find_table(const std::string& topic) const {
  const ManagedTable* kept = managed_tables_.find(topic);
  if (kept == nullptr) return std::nullopt;
  return KeptTable{&kept->state.shape, &kept->state.masks, kept->state.settled()};
}

std::string DatabaseReplica::table_error(const std::string& topic) const {
  return errors_.tables.contains(topic) && managed_tables_.find(topic) == nullptr ? errors_.tables.at(topic) : "";
}

std::string DatabaseReplica::what_target_lacks(const TablePair& pair) const {
  return managed_tables_.find(pair.topic)->table ? ""
                                                 : "it is not in the target as the sink's settings and records say";
}

void DatabaseReplica::narrow(connectors::postgres::TableFacts& facts) const {
  if (!target_->dialect().has_source_sql()) return;
  // The target has a masked one as an ordinary column.
  std::erase_if(facts.schema.generated, [&](const schemas::GeneratedColumn& column) {
    return column.is_published &&
           std::ranges::count(facts.logged.generated, column.name, &schemas::GeneratedColumn::name) == 0;
  });
  facts.schema = schemas::without_computed_columns(std::move(facts.schema));
}

Result<> DatabaseReplica::reading(const sinks::database::Table& table, const std::function<Result<>()>& read) {
  WT_TRY(target_->begin_reading());
  WT_TRY(target_->prepare_access(table, sinks::database::Target::Use::kRead));
  WT_TRY(read());
  return target_->rollback();
}

Result<int64_t> DatabaseReplica::applied(const std::string& topic) {
  WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
  stream::TopicOffsets offsets = sinks::database::furthest(positions);
  int64_t sum = 0;
  for (const std::string& read : {topic, stream::side_topic(writer().sink(), topic)})
    sum = std::reduce(offsets[read].begin(), offsets[read].end(), sum);
  return sum;
}

Result<int64_t> DatabaseReplica::applied_in_all() {
  WT_ASSIGN(const std::vector<ShardPosition> positions, state_tables_.positions());
  int64_t sum = 0;
  for (const auto& [topic, offsets] : sinks::database::furthest(positions))
    sum = std::reduce(offsets.begin(), offsets.end(), sum);
  return sum;
}

Result<> DatabaseReplica::store_and_notify_sink(ManagedTable& kept) {
  WT_TRY(managed_tables_.record(kept));
  return notify_sink();
}

Result<> DatabaseReplica::notify_sink() {
  WT_ASSIGN(std::vector<ShardPosition> positions, state_tables_.positions());
  for (ShardPosition& position : positions) {
    WT_ASSIGN(const bool stored, state_tables_.store(position));
    if (!stored) return base::transient("the sink's position in the target has changed");
  }
  return {};
}

}  // namespace app::verify
