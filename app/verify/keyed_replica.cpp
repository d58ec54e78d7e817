#include "app/verify/keyed_replica.h"

#include <algorithm>

#include "sinks/keyed/kind/kind.h"

namespace app::verify {

using base::Result;
using sinks::keyed::FoundCopy;
using sinks::keyed::KeptCopy;
using sinks::keyed::KeyedConfig;
using sinks::keyed::SinkState;

KeyedReplica::KeyedReplica(const Sink& sink, const Source& source, base::Millis stall_timeout, std::stop_token stop)
    : Replica(sink, KeyedConfig::of(sink)->options().tables, source, stall_timeout, std::move(stop)),
      options_(KeyedConfig::of(sink)->options()) {}

Result<std::unique_ptr<KeyedReplica>> KeyedReplica::open(const Sink& sink, const Source& source,
                                                         base::Millis stall_timeout, const std::stop_token& stop) {
  std::unique_ptr<KeyedReplica> self(new KeyedReplica(sink, source, stall_timeout, stop));
  if (const Result<> verifiable = self->options_.target->check_verifiable(); !verifiable)
    return base::within(verifiable.error(), "sink {}", sink.spec.name);
  WT_ASSIGN(self->target_, self->connect_to_target());
  WT_TRY(self->connect());
  return self;
}

Result<std::unique_ptr<sinks::keyed::Target>> KeyedReplica::connect_to_target() const {
  return options_.connect(writer().spec, writer().source, stop());
}

Result<SinkState> KeyedReplica::read_state() {
  WT_ASSIGN(const sinks::keyed::StateRecords records, target_->load());
  return SinkState::decode(records);
}

Result<> KeyedReplica::load() {
  WT_ASSIGN(state_, read_state());
  WT_ASSIGN(const std::vector<FoundCopy> found, target_->list_copies());
  copies_.clear();
  for (const FoundCopy& copy : found) copies_.emplace(copy.id, copy);
  return {};
}

Result<std::string> KeyedReplica::read_log_id() {
  WT_ASSIGN(const std::optional<stream::Origin> origin, read_server());
  return origin ? origin->log_id : "";
}

Result<std::optional<stream::Origin>> KeyedReplica::read_server() {
  WT_ASSIGN(const SinkState state, read_state());
  return state.position ? std::optional(state.position->origin) : std::nullopt;
}

Result<Replica::Progress> KeyedReplica::read_progress() {
  WT_ASSIGN(const SinkState state, read_state());
  if (!state.position) return Progress();
  Progress progress{{state.position->lsn}, state.position->mark_offset};
  for (const auto& [topic, table] : state.tables) progress.revision += static_cast<int64_t>(table.records);
  return progress;
}

Result<int64_t> KeyedReplica::applied(const std::string& topic) {
  WT_ASSIGN(const SinkState state, read_state());
  return state.tables.contains(topic) ? static_cast<int64_t>(state.tables.at(topic).records) : 0;
}

Result<> KeyedReplica::request_rebuild(const TablePair& pair) {
  replaced_ = state_of(pair).live->copy.id;
  return target_->add_request(sinks::keyed::rebuild_request(pair.topic));
}

std::optional<Replica::KeptTable> KeyedReplica::find_table(const std::string& topic) const {
  const auto found = state_.tables.find(topic);
  if (found == state_.tables.end() || found->second.newest() == nullptr) return std::nullopt;
  const sinks::keyed::TableState& table = found->second;
  // The sink stores its state first. It then publishes the copy, and drops the one before, whose entries can be among
  // the new one's until then.
  const bool is_swapping = std::ranges::any_of(table.retired, [&](const auto& id) { return copies_.contains(id); });
  return KeptTable{&table.newest()->copy.shape, &table.masks,
                   table.is_settled() && !table.is_being_copied && !is_swapping && table.live->copy.id != replaced_};
}

std::string KeyedReplica::table_error(const std::string& topic) const {
  const auto found = state_.tables.find(topic);
  if (found == state_.tables.end()) return "";
  const sinks::keyed::TableState& table = found->second;
  if (table.error) return table.error->text();
  if (!table.next || table.next->phase != KeptCopy::Phase::kComplete || table.rejected.empty()) return "";
  return fmt::format("the sink does not swap in its new copy, which lacks over {} rows that the target cannot hold: {}",
                     sinks::keyed::TableState::kMaxRejected, table.rejected.begin()->second.text());
}

std::string KeyedReplica::what_target_lacks(const TablePair& pair) const {
  const sinks::keyed::TableState& table = state_of(pair);
  if (table.is_left_out) return "the sink runs with a `from` that leaves it out";
  const sinks::keyed::Copy& copy = table.live->copy;
  const Result<std::optional<rules::Rule>> filter = options_.tables.filter_for(writer().source, copy.shape);
  if (!filter) return filter.error().text();
  if (table.live->filter != (*filter ? (*filter)->text() : ""))
    return "the target has it under another `where` than this pipeline gives it";
  const auto found = copies_.find(copy.id);
  if (found == copies_.end()) return "it is gone from the target";
  const int32_t version = found->second.published_version;
  if (found->second.is_published && (version == 0 || version == copy.shape.version)) return "";
  return fmt::format("the sink has yet to publish it as {}", copy.layout.place);
}

}  // namespace app::verify
