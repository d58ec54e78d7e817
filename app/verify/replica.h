#pragma once

#include "app/pipeline/pipeline.h"
#include "connectors/postgres/catalog/catalog.h"
#include "schemas/masks.h"
#include "sinks/database/options.h"

/// Compares a sink's target with its source, using only those two servers. It needs no broker.
namespace app::verify {

/// A table that the sink selects, as both sides have it.
struct TablePair {
  connectors::postgres::TableFacts facts;
  schemas::TableSchema shape;  ///< As events have it.
  std::string topic;

  [[nodiscard]] std::string name() const { return facts.schema.name.text(); }
};

/// One sink's target, and one of its sources. It follows the sink's progress by the state that the sink stores in the
/// target, which a subclass reads. For one thread.
class Replica {
 public:
  virtual ~Replica() = default;

  /// Reads the source's catalog. A table that cannot be captured has its problem in its facts.
  base::Result<std::vector<TablePair>> scan_tables();

  /// Reads the sink's tables and errors again.
  virtual base::Result<> load() = 0;
  /// Waits until the target has all that the source has committed by now, and calls load(). Returns false if the sink
  /// has stalled. Later calls then return false without waiting.
  base::Result<bool> catch_up();
  [[nodiscard]] bool stalled() const { return stalled_; }
  /// Why it could not catch up.
  [[nodiscard]] base::Failure stall() const;

  /// Fails if the table's rows in the target were masked by other rules than ours.
  base::Result<> check_masks(const TablePair& pair) const;
  /// Why the table's rows cannot be compared yet. Empty if they can.
  [[nodiscard]] std::string why_not_ready(const TablePair& pair) const;
  /// Whether the sink goes on without the table, which it could not create.
  [[nodiscard]] bool is_unmade(const TablePair& pair) const { return !table_error(pair.topic).empty(); }
  /// Waits until the table is ready, for as long as the sink makes progress on it. Returns the final why_not_ready().
  base::Result<std::string> await_ready(const TablePair& pair);
  base::Result<int64_t> estimate_rows(const TablePair& pair);
  /// A number that the sink stores, and that rises with each record of the topic that it applies.
  virtual base::Result<int64_t> applied(const std::string& topic) = 0;
  base::Result<schemas::Lsn> source_lsn();

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] const sinks::database::Writer& writer() const { return writer_; }
  [[nodiscard]] base::pg::Connection& connection() { return *connection_; }
  [[nodiscard]] base::Millis stall_timeout() const { return stall_timeout_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

 protected:
  /// What the sink has stored of a table. It lasts until the next load().
  struct KeptTable {
    const schemas::TableSchema* shape = nullptr;
    const schemas::Masks* masks = nullptr;
    bool is_settled = false;
  };

  struct Progress {
    std::vector<schemas::Lsn> positions;  ///< One for each of the sink's shards.
    int64_t revision = 0;                 ///< Changes whenever the sink gets on.
  };

  /// `source` must outlive it. A wait for the sink ends once that has made no progress for `stall_timeout`.
  Replica(const Sink& sink, const sinks::database::Options& options, const Source& source, base::Millis stall_timeout,
          std::stop_token stop)
      : source_(source),
        writer_{sink.spec, options, source.spec.name},
        stall_timeout_(stall_timeout),
        stop_(std::move(stop)) {}

  /// Connects to the source, and calls load().
  base::Result<> connect();

 private:
  // These ask the target.

  /// Empty if the sink has stored nothing.
  virtual base::Result<std::string> read_log_id() = 0;
  /// The server that the target was last filled from.
  virtual base::Result<std::optional<stream::Origin>> read_server() = 0;
  virtual base::Result<Progress> read_progress() = 0;
  /// Has the sink store its position once that is past `goal`, if it would not do so by itself.
  virtual base::Result<> request_position(schemas::Lsn /*goal*/) { return {}; }
  /// Logs the error that has stopped the sink, if one has. True once the sink has tried again in vain, since someone
  /// may just have removed the cause.
  virtual base::Result<bool> has_failed_again() { return false; }
  /// Reads what load() leaves out of one table.
  virtual base::Result<> inspect(const std::string& /*topic*/) { return {}; }

  // These go by what was loaded.

  [[nodiscard]] virtual std::optional<KeptTable> find_table(const std::string& topic) const = 0;
  /// The error that has stopped the sink. Empty if none has.
  [[nodiscard]] virtual std::string sink_error() const { return ""; }
  /// Why the sink goes on without the table. Empty if it does not.
  [[nodiscard]] virtual std::string table_error(const std::string& topic) const = 0;
  /// Why a settled table with the right columns and masks cannot be compared. Empty if it can.
  [[nodiscard]] virtual std::string what_target_lacks(const TablePair& pair) const = 0;
  /// Removes from a table's definition what the sink does not keep.
  virtual void narrow(connectors::postgres::TableFacts& facts) const = 0;

  /// Waits a little for a sink that has only just been started.
  base::Result<> await_state();
  [[nodiscard]] std::string what_is_awaited(const TablePair& pair) const;
  base::Result<bool> slot_is_read();
  /// Of the URL's hosts, takes the one that the target was last filled from.
  base::Result<> connect_to_source();
  /// Fails unless the connected server is the one that the target was filled from. Needed only when the sink makes no
  /// progress, since progress proves the same.
  base::Result<> check_server();
  /// Applies to each column the masking rule that the target has recorded for it, if the pipeline file has that rule
  /// for any column. The source may have followed a column rename that only its topics record.
  void adopt_rules(connectors::postgres::TableFacts& facts, const std::string& topic);

  const Source& source_;
  sinks::database::Writer writer_;
  std::optional<base::pg::Connection> connection_;
  const base::Millis stall_timeout_;
  const std::stop_token stop_;
  bool stalled_ = false;
};

}  // namespace app::verify
