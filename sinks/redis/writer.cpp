#include "sinks/redis/writer.h"

#include <algorithm>
#include <ranges>

#include "base/text/text.h"
#include "sinks/redis/scripts.h"

namespace sinks::redis {
namespace {

using base::Result;
using keyed::Write;

/// The server does nothing else during a call, so these keep one to a few milliseconds.
constexpr size_t kCallRows = 500;
constexpr size_t kCallBytes = 512 << 10;
constexpr size_t kShownNameBytes = 200;

std::string_view script_for(Mode mode) {
  return mode == Mode::kSet ? scripts::set() : mode == Mode::kInvalidate ? scripts::invalidate() : scripts::append();
}

base::Error refusal_error(int64_t refusal, std::string_view name) {
  const std::string shown = base::Json(base::abbreviate(name, kShownNameBytes)).dump();
  if (refusal == scripts::kCrowded)
    return base::fail("other rows have the Redis key {} too", shown).fix("make `key` of unique columns").error();
  return base::fail("Redis already has the key {}, and the sink has no record of writing it for this table", shown)
      .fix("give `key` another prefix, or set `existing: replace` and then backfill the table")
      .error();
}

}  // namespace

RowEncoder& Writer::encoder_of(const keyed::Copy& copy) {
  const auto known = encoders_.find(copy.id);
  if (known != encoders_.end() &&
      (known->second.copy().shape.version != copy.shape.version || known->second.copy().layout != copy.layout))
    encoders_.erase(known);
  return encoders_.try_emplace(copy.id, copy).first->second;
}

Result<std::vector<keyed::Rejection>> Writer::write(std::span<const keyed::CopyWrites> batch) {
  const auto is_stored = [&](const keyed::CopyWrites& writes) { return state_.copies.contains(writes.copy->id); };
  if (!std::ranges::all_of(batch, is_stored)) return base::transient("Redis has lost a table of the sink's");
  sent_.clear();
  rejections_.clear();
  std::multimap<int64_t, const keyed::CopyWrites*> by_serial;
  for (const keyed::CopyWrites& writes : batch) by_serial.emplace(state_.copies.at(writes.copy->id).serial, &writes);
  Handover handover(state_);
  for (const auto& [serial, writes] : std::views::reverse(by_serial))
    WT_TRY(handover.prepare(*writes, encoder_of(*writes->copy)));
  std::map<std::string_view, StoredCopy> written;
  for (const auto& [serial, writes] : by_serial) {
    const std::string& id = writes->copy->id;
    WT_TRY(send_writes(*writes, written.try_emplace(id, state_.copies.at(id)).first->second, handover));
  }
  // If only some calls have worked, the state has another revision than is known here, and needs a new claim.
  WT_ASSIGN(const std::vector<Reply> replies, state_.receive());
  for (const keyed::CopyWrites& writes : batch) state_.copies.at(writes.copy->id) = written.at(writes.copy->id);
  for (size_t call = 0; call < sent_.size(); ++call) {
    const Reply& refused = replies[call];
    for (size_t at = 0; at < refused.items.size(); at += 2) {
      if (static_cast<size_t>(refused[at].integer) >= sent_[call].writes.size())
        return base::transient("Redis has given an answer that the sink's script cannot give");
      const Write* write = sent_[call].writes[refused[at].integer];
      rejections_.push_back({write, "", refusal_error(refused[at + 1].integer, sent_[call].encoder->name(write->row))});
    }
  }
  return std::move(rejections_);
}

Result<> Writer::send_writes(const keyed::CopyWrites& writes, StoredCopy& stored, const Handover& handover) {
  RowEncoder& encoder = encoder_of(*writes.copy);
  const bool is_stream = encoder.settings().mode == Mode::kStream;
  if (is_stream && !stored.version) {
    stored.version = 0;
    WT_TRY(send_call(encoder, stored));
  }
  for (const Write& write : writes.writes) {
    const bool is_replay = stored.has_had(write);
    if (!is_replay) stored.version = write.version;
    if (handover.leaves_out(write)) continue;
    is_stream ? add_entry(encoder, write, is_replay) : add_key(encoder, write, is_replay);
    if (ops_.size() == kCallRows || names_.bytes().size() + rows_.bytes().size() >= kCallBytes)
      WT_TRY(send_call(encoder, stored));
  }
  return ops_.empty() ? Result<>() : send_call(encoder, stored);
}

void Writer::add_key(RowEncoder& encoder, const Write& write, bool is_replay) {
  const bool sets = encoder.settings().mode == Mode::kSet;
  if (const schemas::Column* column = encoder.null_in_name(write.row)) {
    if (sets && !write.removes) rejections_.push_back({&write, column->name, null_name_error().error()});
    return;
  }
  const std::string_view value = sets && !write.removes ? encoder.value(write.row) : "";
  const bool is_too_long = value.size() > RowEncoder::kMaxValueBytes;
  if (is_too_long) rejections_.push_back({&write, "", long_value_error(value.size()).error()});
  const bool removes = write.removes || is_too_long;
  if (is_replay && (removes || !sets)) return;
  const char put = write.op == schemas::Op::kUpdate ? scripts::kPut : scripts::kInsert;
  ops_ += is_replay ? scripts::kReplay : removes ? scripts::kRemove : put;
  writes_.push_back(&write);
  names_.add(encoder.name(write.row));
  if (sets) rows_.add(is_replay || removes ? "" : value);
  if (encoder.can_share_names() || !sets) rows_.add(encoder.can_share_names() ? encoder.row_id(write.row) : "");
}

void Writer::add_entry(RowEncoder& encoder, const Write& write, bool is_replay) {
  const std::string_view value = write.removes ? "" : encoder.value(write.row);
  const bool is_too_long = value.size() > RowEncoder::kMaxValueBytes;
  if (is_too_long) rejections_.push_back({&write, "", long_value_error(value.size()).error()});
  if (is_replay) return;
  const bool removes = write.removes || is_too_long;
  ops_ += removes ? scripts::kRemove : scripts::kPut;
  rows_.add(rules::op_name(removes ? schemas::Op::kDelete : write.op));
  rows_.add(encoder.key(write.row));
  rows_.add(removes ? "" : value);
  position_.clear();
  write.position.append_to(position_);
  rows_.add(position_);
}

Result<> Writer::send_call(RowEncoder& encoder, const StoredCopy& stored) {
  const Settings& settings = encoder.settings();
  const bool is_stream = settings.mode == Mode::kStream;
  keys_.clear();
  keys_.add(state_.names_key(stored.place));
  is_stream ? keys_.add(stored.stream) : keys_.add(names_);
  arguments_.clear();
  arguments_.add(State::version_field(encoder.copy().id));
  arguments_.add(std::to_string(stored.version.value_or(0)));
  arguments_.add(std::to_string(stored.serial));
  arguments_.add(std::to_string(is_stream ? settings.max_length : settings.expiry.count()));
  arguments_.add(replaces_existing_ ? "1" : "0");
  arguments_.add(ops_);
  arguments_.add(rows_);
  sent_.push_back({&encoder, writes_});
  writes_.clear();
  ops_.clear();
  names_.clear();
  rows_.clear();
  return state_.send(script_for(settings.mode), keys_, arguments_);
}

}  // namespace sinks::redis
