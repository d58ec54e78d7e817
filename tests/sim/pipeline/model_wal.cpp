#include <poll.h>

#include <deque>

#include "base/bytes.h"
#include "tests/sim/pipeline/model_session.h"

namespace sim::pipeline {
namespace {

using base::Result;
using postgres::Oid;
using schemas::Op;

/// Builds one of pgoutput's messages.
class WalMessage {
 public:
  explicit WalMessage(char tag) : bytes(1, tag) {}

  WalMessage& add(std::integral auto... numbers) {
    (base::append_be(bytes, numbers), ...);
    return *this;
  }

  WalMessage& add_name(std::string_view name) {
    bytes.append(name).push_back('\0');
    return *this;
  }

  /// `kinds` has a letter for each cell: t for its text, n for null, or u for a large value that has not changed.
  WalMessage& add_tuple(char tag, const ModelRow& row, std::string_view kinds) {
    add(tag, static_cast<uint16_t>(row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      add(kinds[column]);
      if (kinds[column] == 't') add(static_cast<uint32_t>(row[column].size())).bytes += row[column];
    }
    return *this;
  }

  std::string bytes;
};

std::string relation_message(const postgres::Relation& relation) {
  WalMessage message('R');
  message.add(relation.oid).add_name(relation.name.schema).add_name(relation.name.table);
  message.add(relation.full_identity ? 'f' : 'd', static_cast<uint16_t>(relation.columns.size()));
  for (const postgres::RelationColumn& column : relation.columns) {
    message.add(static_cast<uint8_t>(column.in_identity)).add_name(column.name).add(column.type, column.modifier);
  }
  return message.bytes;
}

std::string change_message(const Change& change) {
  const Oid oid = relation_of(change.table).oid;
  if (change.op == Op::kTruncate) return WalMessage('T').add(uint32_t{1}, uint8_t{0}, oid).bytes;
  WalMessage message(change.op == Op::kInsert ? 'I' : change.op == Op::kUpdate ? 'U' : 'D');
  message.add(oid);
  if (change.before && change.table == kTags) message.add_tuple('O', *change.before, "ttt");
  if (change.before && change.table == kAccounts && (!change.after || change.old_key != change.new_key)) {
    message.add_tuple('K', *change.before, "tnn");
  }
  const bool keeps_body =
      change.table == kAccounts && change.before && change.after && change.before->back() == change.after->back();
  if (change.after) message.add_tuple('N', *change.after, keeps_body ? "ttu" : "ttt");
  return message.bytes;
}

class ModelWalSource final : public postgres::WalSource {
 public:
  using Frame = postgres::WalStream::Frame;

  ModelWalSource(const Session& session, Lsn from)
      : session_(session), sent_(std::max(from, session.database.slot_confirmed)) {}

  Result<Frame> read() override {
    World& world = session_.world;
    if (received_.empty() || world.chance(0.1)) WT_TRY(world.travel());
    // What was sent before a successor ended the session is still there to be read.
    if (received_.empty() && session_.is_ended()) return base::transient("the server has closed the stream");
    if (!session_.is_ended() && received_.empty()) receive();
    if (received_.empty() || world.chance(0.02)) return Frame();
    std::tie(current_, current_lsn_) = std::move(received_.front());
    received_.pop_front();
    return Frame{current_.empty() ? Frame::Kind::kKeepalive : Frame::Kind::kMessage, current_, current_lsn_};
  }

  Result<> wait(base::Millis timeout, int also) override {
    pollfd other{also, POLLIN, 0};
    // Looking at the descriptor is a system call, so it waits in short steps in place of a look at every switch.
    for (const base::Instant deadline = base::now() + timeout;
         !has_news() && base::now() < deadline && ::poll(&other, 1, 0) == 0;) {
      session_.world.block(std::min(deadline, base::now() + base::Millis(20)), [this] { return has_news(); });
    }
    return {};
  }

  Result<> confirm(Lsn /*received*/, Lsn durable) override {
    return session_.ask<void>(
        [&] { session_.database.slot_confirmed = std::max(session_.database.slot_confirmed, durable); });
  }

  Result<> ask_position() override {
    return session_.ask<void>([this] { owes_keepalive_ = true; });
  }

  Result<bool> is_far_behind(Lsn /*reached*/, base::Instant /*now*/) override { return false; }
  Result<> catch_up(Lsn /*durable*/) override { return base::fail("the model reads no backlog in bulk"); }
  [[nodiscard]] bool is_catching_up() const override { return false; }

 private:
  [[nodiscard]] bool has_news() const {
    return !received_.empty() || owes_keepalive_ || sent_ < session_.database.wal_end() || session_.is_ended();
  }

  /// Takes some transactions from the WAL.
  void receive() {
    const std::vector<Transaction>& wal = session_.database.wal();
    auto next = std::ranges::lower_bound(wal, sent_, {}, &Transaction::commit_lsn);
    for (int64_t left = session_.world.between(1, 8); left > 0 && next != wal.end(); --left) send(*next++);
    if (next == wal.end() && std::exchange(owes_keepalive_, false)) received_.emplace_back("", sent_);
  }

  void send(const Transaction& transaction) {
    const int64_t time = (transaction.commit_ms - postgres::kPostgresEpochMs) * 1000;
    const auto push = [&](std::string message) { received_.emplace_back(std::move(message), transaction.commit_lsn); };
    push(WalMessage('B').add(transaction.commit_lsn.value, time, transaction.xid).bytes);
    for (const Change& change : transaction.changes) {
      if (!std::exchange(described_[change.table], change.op != Op::kTruncate))
        push(relation_message(relation_of(change.table)));
      push(change_message(change));
    }
    push(WalMessage('C').add(uint8_t{0}, transaction.commit_lsn.value, transaction.end_lsn.value, time).bytes);
    sent_ = transaction.end_lsn;
  }

  const Session session_;
  Lsn sent_;
  bool owes_keepalive_ = true;
  std::array<bool, 2> described_{};
  std::deque<std::pair<std::string, Lsn>> received_;  ///< An empty message stands for a keepalive.
  std::string current_;
  Lsn current_lsn_;
};

}  // namespace

std::unique_ptr<postgres::WalSource> open_wal_source(const Session& session, Lsn from) {
  return std::make_unique<ModelWalSource>(session, from);
}

}  // namespace sim::pipeline
