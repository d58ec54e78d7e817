#include "connectors/postgres/wal/wal_stream.h"

#include "base/bytes.h"
#include "connectors/postgres/slot/continuity.h"
#include "connectors/postgres/wal/pgoutput.h"

namespace connectors::postgres {

using base::Result;
using base::pg::Connection;

constexpr std::string_view kPublicationIsNewer = "the publication did not exist when some of the changes were made";
constexpr std::string_view kOversizedRow = "PostgreSQL cannot send a row that it prints as more than 1 GB";

bool is_oversized_row(const base::Error& error) { return error.message == kOversizedRow; }

Result<WalStream> WalStream::connect(const std::string& url, const Options& options, std::stop_token stop) {
  WT_ASSIGN(Connection connection, Connection::open(url, std::move(stop), Connection::Mode::kReplication));
  WT_TRY(connection.run(fmt::format(
      "select set_config('application_name', {}, false) where current_setting('application_name') = 'waltide'",
      base::pg::quote_text(reader_name(options.owner)))));
  return WalStream(std::move(connection));
}

Result<std::string> WalStream::history_of(uint32_t timeline) {
  const Result<base::pg::Rows> rows = connection_.run(fmt::format("TIMELINE_HISTORY {}", timeline));
  // A server that was restored without its history file has an unknown past.
  if (!rows && connection_.sqlstate() != "58P01") return base::Failure(rows.error());
  return rows ? rows->text(0, 1) : "";
}

Result<> WalStream::start(const Options& options, schemas::Lsn from, bool binary) {
  binary_ = binary;
  slot_ = options.slot;
  // With messages on, the transaction that ends a copy's chunk arrives at once, although it changes no row.
  const Result<> started = connection_.begin_copy(
      fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', messages 'true', publication_names {}{})",
                  base::pg::quote_name(options.slot), schemas::lsn_text(from),
                  base::pg::quote_text(base::pg::quote_name(options.publication)), binary ? ", binary 'true'" : ""));
  if (!started && connection_.sqlstate() == "55006") {
    return base::transient("cannot stream slot {}: {}", options.slot, started.error().message)
        .fix("that process was told to end, and has not; see whether it is frozen, or comes back as another reader");
  }
  if (!started) return base::within(started.error(), "cannot stream slot {}", options.slot);
  return {};
}

base::Failure WalStream::broken(base::Error error) const {
  const std::string& sqlstate = connection_.sqlstate();
  if (sqlstate == "42704") return history_lost(kPublicationIsNewer);
  if (sqlstate == "54000" || error.message.starts_with("invalid memory alloc request size"))
    return base::transient("{}", kOversizedRow).fix("it is asked for again in binary form");
  if (sqlstate == "22021" || sqlstate == "22P05") {
    error.fix = fmt::format(
        "correct the value that cannot be put in UTF-8. Then have the tables copied again with SELECT "
        "pg_drop_replication_slot({});",
        base::pg::quote_text(slot_));
  }
  return base::within(std::move(error), "the replication stream broke");
}

Result<WalStream::Frame> WalStream::read() {
  Result<Connection::CopyData> data = connection_.get_copy();
  if (data && data->data.empty() && !data->ended) {
    WT_TRY(connection_.wait_readable({}));
    data = connection_.get_copy();
  }
  if (!data) return broken(data.error());
  if (data->ended) return base::transient("PostgreSQL at {} ended the replication stream", connection_.label());
  // Where older versions fail on a missing publication, version 18 warns and leaves the changes out.
  if (connection_.take_warning() == "55000") return history_lost(kPublicationIsNewer);
  if (data->data.empty()) return Frame();

  base::ByteReader reader(data->data);
  const char tag = reader.read<char>();
  const schemas::Lsn lsn(reader.read<uint64_t>());
  reader.take(tag == 'w' ? 16 : 8);
  if (tag == 'w' && reader.ok()) return Frame{.kind = Frame::Kind::kMessage, .message = reader.rest(), .sent_lsn = lsn};
  const bool wants_reply = reader.read<char>() != 0;
  if (tag != 'k' || !reader.ok()) return base::fail("PostgreSQL sent a replication frame that cannot be read");
  return Frame{.kind = Frame::Kind::kKeepalive, .sent_lsn = lsn, .wants_reply = wants_reply};
}

Result<> WalStream::send_status(schemas::Lsn received, schemas::Lsn durable, bool wants_reply) {
  std::string status = "r";
  for (const schemas::Lsn lsn : {received, durable, durable}) base::append_be(status, lsn.value);
  base::append_be(status, (base::unix_ms() - kPostgresEpochMs) * 1000);
  status += static_cast<char>(wants_reply);
  return connection_.put_copy(status);
}

}  // namespace connectors::postgres
