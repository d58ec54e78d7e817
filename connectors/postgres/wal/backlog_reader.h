#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/files/descriptor.h"
#include "connectors/postgres/wal/backlog_plan.h"
#include "connectors/postgres/wal/wal_stream.h"

namespace connectors::postgres {

/// Reads a slot's backlog through SQL, which costs the server a third of what streaming does. It consumes a temporary
/// copy of the slot, so the slot itself moves only when it is confirmed. A thread of its own has the server decode the
/// next span while the caller takes this one, and each span ends with a keepalive, as the stream would send.
class BacklogReader {
 public:
  /// The slot must be confirmed at exactly `from`. `options` must outlive it.
  BacklogReader(const Options& options, std::string url, schemas::Lsn from);

  /// The next frame that has arrived, or none. An error means that a span broke off, perhaps inside a transaction.
  base::Result<WalStream::Frame> read();
  /// Waits until more has arrived, `also` is readable, or `timeout` has passed.
  void wait(base::Millis timeout, int also);

  /// True once read() has given the last frame, which is the end of a span.
  [[nodiscard]] bool has_ended() const { return ended_; }
  /// After the end: why the server would not give another span, if that is what ended it.
  [[nodiscard]] const std::optional<base::Error>& refusal() const { return refusal_; }

 private:
  /// Messages, each after its LSN and its length.
  struct Block {
    std::string bytes;
    std::optional<schemas::Lsn> span_end;  ///< If one follows them.
  };

  base::Result<> read_spans(const std::string& url, schemas::Lsn from, const std::stop_token& stop);
  base::Result<> receive_span(base::pg::Connection& connection, Block& block, const std::stop_token& stop);
  /// Waits for room, and leaves `block` empty.
  void hand_over(Block& block, const std::stop_token& stop);
  void wake() const;

  const Options& options_;
  base::Descriptor wake_;

  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::deque<Block> blocks_;
  size_t queued_bytes_ = 0;
  std::optional<base::Result<>> outcome_;

  bool inside_span_ = false;  ///< Used only by the caller's thread, as are the members below.
  Block current_;
  std::string_view rest_;
  bool ended_ = false;
  std::optional<base::Error> refusal_;

  std::jthread thread_;
};

}  // namespace connectors::postgres
