#pragma once

#include "schemas/evolution.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/keyed/apply/write_buffer.h"

namespace sinks::keyed {

/// One event of a row, decoded into the write buffer's arena.
struct RowChange {
  schemas::Stamp stamp;
  uint64_t number = 0;  ///< Among the table's records, from 1.
  std::string_view record_key;
  std::optional<schemas::Row> before;
  std::optional<schemas::Row> after;
};

/// Turns the changes of one version of a table into writes to the table's copies. It is valid while the table's
/// `revision` stays the same. No I/O.
class ChangeRouter {
 public:
  /// `table` and `version` must outlive it.
  ChangeRouter(KeyedTable& table, const schemas::TableSchema& version, bool builds_in_place);

  /// Gives the reason if the table's newest copy cannot take the change, and so has to be replaced. Otherwise null.
  [[nodiscard]] const char* route(const RowChange& change, WriteBuffer& buffer);

  [[nodiscard]] const schemas::TableSchema& version() const { return version_; }
  [[nodiscard]] bool is_current() const { return revision_ == table_.revision; }
  [[nodiscard]] bool has_copies() const { return !routes_.empty() || loss_ != nullptr; }

 private:
  struct Route {
    KeptCopy* kept;
    schemas::RowMapping mapping;
    bool must_be_exact;  ///< It is to end up with every row. Any other copy gets what can be given to it.
  };

  /// What the filter says of a change.
  struct Verdicts {
    rules::Verdict after;
    bool before_may_match = true;
  };

  void add_route(KeptCopy& kept);
  [[nodiscard]] Verdicts judge(const RowChange& change, base::Arena& arena) const;
  const char* write(const Route& route, const RowChange& change, const Verdicts& verdicts, Write write,
                    WriteBuffer& buffer);
  /// For an update that lacks a value.
  const char* postpone(const Route& route, std::string_view key);
  /// Whether the copy may have an entry from before the change.
  [[nodiscard]] bool may_have_row(const Route& route, const RowChange& change, const Verdicts& verdicts) const;

  KeyedTable& table_;
  const schemas::TableSchema& version_;
  const int64_t revision_;
  std::vector<Route> routes_;
  const char* loss_ = nullptr;                  ///< Why the newest copy cannot take any of these changes.
  std::optional<schemas::RowMapping> to_plan_;  ///< Set with `filter_`.
  std::optional<rules::BoundRule> filter_;
  std::optional<schemas::EventEncoder> encoder_;  ///< Set if a record's key is not the row's key in JSON.
  std::string key_;
};

}  // namespace sinks::keyed
