#include "connectors/postgres/wal/backlog_reader.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/bytes.h"
#include "connectors/postgres/slot/slot.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::quote_text;
using schemas::Lsn;

constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kQueueBytes = 48 << 20;
constexpr base::Millis kStopCheck{50};

/// COPY's binary form opens with a signature, flags and the length of an extension that is always empty.
constexpr std::string_view kCopyHeader{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};
constexpr std::string_view kCopyTrailer = "\377\377";

Result<BacklogPosition> read_backlog_position(Connection& connection, const std::string& slot) {
  WT_ASSIGN(const base::pg::Rows rows,
            connection.run("select restart_lsn, confirmed_flush_lsn, pg_current_wal_flush_lsn() "
                           "from pg_replication_slots where slot_name = $1 and restart_lsn is not null",
                           {slot}));
  if (rows.empty()) return base::transient("slot {} was invalidated", slot);
  const auto lsn = [&](int column) { return schemas::parse_lsn(rows.view(0, column)).value_or(Lsn()); };
  return BacklogPosition{lsn(0), lsn(1), lsn(2)};
}

/// It never raises the server's own limit.
Result<> limit_temporary_files(Connection& connection, uint64_t bytes) {
  const Result<base::pg::Rows> set = connection.run(
      "select set_config(name, least(nullif(reset_val::int, -1), $1::int)::text, false) from pg_settings "
      "where name = 'temp_file_limit'",
      {std::to_string(bytes >> 10)});
  if (set) return {};
  if (connection.sqlstate() != "42501") return base::Failure(set.error());
  WT_ASSIGN(const base::pg::Rows role, connection.run("select quote_ident(current_user)"));
  return base::fail(
      "the role may not limit its temporary files. From PostgreSQL 15 on, allow that with GRANT SET ON PARAMETER "
      "temp_file_limit TO {};",
      role.view(0, 0));
}

}  // namespace

BacklogReader::BacklogReader(const Options& options, std::string url, Lsn from)
    : options_(options),
      wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      thread_([this, from, url = std::move(url)](const std::stop_token& stop) {
        Result<> outcome = read_spans(url, from, stop);
        const std::scoped_lock lock(mutex_);
        outcome_ = std::move(outcome);
        wake();
      }) {}

Result<> BacklogReader::read_spans(const std::string& url, Lsn from, const std::stop_token& stop) {
  const std::string copy = backlog_slot_name(options_.slot);
  WT_ASSIGN(Connection connection, Connection::open(url, stop));
  WT_TRY(connection.run(fmt::format("set work_mem = {}", kResultMemoryBytes >> 10)));
  WT_TRY(limit_temporary_files(connection, 0));
  WT_TRY(connection.run("select pg_copy_logical_replication_slot($1, $2, true)", {options_.slot, copy}));
  WT_ASSIGN(BacklogPosition position, read_backlog_position(connection, copy));
  if (position.reached != from) return base::transient("the copy of slot {} is not where the stream is", options_.slot);
  Block block;
  while (const std::optional<Lsn> end = next_span_end(position, from, options_.spec.catch_up_bytes)) {
    WT_TRY(limit_temporary_files(connection, max_temporary_bytes(position, *end)));
    WT_TRY(connection.begin_copy(fmt::format(
        "copy (select lsn, data from pg_logical_slot_get_binary_changes({}, '{}', null, 'proto_version', '1', "
        "'messages', 'true', 'publication_names', {})) to stdout (format binary)",
        quote_text(copy), schemas::lsn_text(*end), quote_text(base::pg::quote_name(options_.publication)))));
    WT_TRY(receive_span(connection, block, stop));
    const Lsn before = position.reached;
    WT_ASSIGN(position, read_backlog_position(connection, copy));
    block.span_end = position.reached;
    hand_over(block, stop);
    // The flushed WAL can end inside a record.
    if (position.reached == before) break;
  }
  return {};
}

Result<> BacklogReader::receive_span(Connection& connection, Block& block, const std::stop_token& stop) {
  for (bool first = true;;) {
    WT_ASSIGN(Connection::CopyData row, connection.get_copy());
    if (row.ended) return {};
    if (row.data.empty()) {
      WT_TRY(connection.wait_readable(kStopCheck));
      continue;
    }
    if (std::exchange(first, false)) {
      // The server decodes the whole span before it sends a row. Where it warns, it may have left changes out.
      if (!connection.take_warning().empty()) return base::transient("the server gave a warning while decoding");
      if (!row.data.starts_with(kCopyHeader)) return base::transient("the server's COPY has an unknown form");
      row.data.remove_prefix(kCopyHeader.size());
    }
    if (row.data == kCopyTrailer) continue;
    base::ByteReader fields(row.data);
    const bool has_lsn = fields.read<uint16_t>() == 2 && fields.read<uint32_t>() == sizeof(uint64_t);
    const std::string_view entry = fields.rest();
    fields.take(sizeof(uint64_t));
    const size_t length = fields.read<uint32_t>();
    if (!has_lsn || length != fields.rest().size() || !fields.ok()) {
      return base::transient("the server's COPY has an unknown form");
    }
    if (block.bytes.size() + row.data.size() > kBlockBytes && !block.bytes.empty()) hand_over(block, stop);
    block.bytes.reserve(kBlockBytes);
    block.bytes.append(entry);
  }
}

void BacklogReader::hand_over(Block& block, const std::stop_token& stop) {
  Block full = std::exchange(block, {});
  std::unique_lock lock(mutex_);
  if (!has_room_.wait(lock, stop, [&] { return queued_bytes_ < kQueueBytes; })) return;
  queued_bytes_ += full.bytes.capacity();
  blocks_.push_back(std::move(full));
  if (blocks_.size() == 1) wake();
}

void BacklogReader::wake() const { std::ignore = ::eventfd_write(wake_.get(), 1); }

Result<WalStream::Frame> BacklogReader::read() {
  using Kind = WalStream::Frame::Kind;
  while (rest_.empty()) {
    if (const std::optional<Lsn> end = std::exchange(current_.span_end, {})) {
      inside_span_ = false;
      return WalStream::Frame{.kind = Kind::kKeepalive, .sent_lsn = *end};
    }
    const std::scoped_lock lock(mutex_);
    if (blocks_.empty()) {
      if (outcome_ && !*outcome_) {
        if (inside_span_) return base::transient("reading the backlog broke off: {}", outcome_->error().message);
        refusal_ = outcome_->error();
      }
      ended_ = outcome_.has_value();
      return WalStream::Frame();
    }
    queued_bytes_ -= blocks_.front().bytes.capacity();
    current_ = std::move(blocks_.front());
    blocks_.pop_front();
    rest_ = current_.bytes;
    has_room_.notify_one();
  }
  inside_span_ = true;
  base::ByteReader entry(rest_);
  const Lsn lsn(entry.read<uint64_t>());
  const std::string_view message = entry.take(entry.read<uint32_t>());
  rest_ = entry.rest();
  return WalStream::Frame{.kind = Kind::kMessage, .message = message, .sent_lsn = lsn};
}

void BacklogReader::wait(base::Millis timeout, int also) {
  pollfd watched[] = {{wake_.get(), POLLIN, 0}, {also, POLLIN, 0}};
  ::poll(watched, std::size(watched), static_cast<int>(timeout.count()));
  eventfd_t count = 0;
  std::ignore = ::eventfd_read(wake_.get(), &count);
}

}  // namespace connectors::postgres
