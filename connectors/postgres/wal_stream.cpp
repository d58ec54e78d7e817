#include "connectors/postgres/wal_stream.h"

#include "base/bytes.h"
#include "connectors/postgres/pgoutput.h"

namespace connectors::postgres {

using base::Result;
using base::pg::Connection;

Result<WalStream> WalStream::start(const Options& options, schemas::Lsn from, std::stop_token stop) {
  WT_ASSIGN(Connection connection, Connection::open(options.url, std::move(stop), Connection::Mode::kReplication));
  // With messages on, the transaction that ends a copy's chunk arrives at once, although it changes no row.
  const Result<> started = connection.begin_copy(
      fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', messages 'true', publication_names {})",
                  base::pg::quote_name(options.slot), schemas::lsn_text(from),
                  base::pg::quote_text(base::pg::quote_name(options.publication))));
  if (!started) return base::within(started.error(), "cannot stream slot {}", options.slot);
  return WalStream(std::move(connection));
}

Result<WalStream::Frame> WalStream::read() {
  Result<Connection::CopyData> data = connection_.get_copy();
  if (data && data->data.empty() && !data->ended) {
    WT_TRY(connection_.wait_readable({}));
    data = connection_.get_copy();
  }
  if (!data) return base::within(data.error(), "the replication stream broke");
  if (data->ended) return base::transient("PostgreSQL at {} ended the replication stream", connection_.label());
  // Where older versions fail on a missing publication, version 18 warns and leaves the changes out.
  if (const std::string warning = connection_.take_warning(); warning.contains("skipped loading publication")) {
    return base::fail("PostgreSQL is leaving changes out of the stream: {}", warning);
  }
  if (data->data.empty()) return Frame();

  base::ByteReader reader(data->data);
  const char tag = reader.read<char>();
  const schemas::Lsn lsn(reader.read<uint64_t>());
  reader.take(tag == 'w' ? 16 : 8);
  if (tag == 'w' && reader.ok()) return Frame{.kind = Frame::Kind::kMessage, .message = reader.rest()};
  const bool wants_reply = reader.read<char>() != 0;
  if (tag != 'k' || !reader.ok()) return base::fail("PostgreSQL sent a replication frame that cannot be read");
  return Frame{.kind = Frame::Kind::kKeepalive, .sent_lsn = lsn, .wants_reply = wants_reply};
}

Result<> WalStream::confirm(schemas::Lsn received, schemas::Lsn durable) {
  std::string status = "r";
  for (const schemas::Lsn lsn : {received, durable, durable}) base::append_be(status, lsn.value);
  base::append_be(status, (base::unix_ms() - kPostgresEpochMs) * 1000);
  status += '\0';
  return connection_.put_copy(status);
}

}  // namespace connectors::postgres
