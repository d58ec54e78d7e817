#pragma once

#include "connectors/postgres/tables/source_database.h"
#include "connectors/postgres/wal/wal_source.h"
#include "tests/sim/pipeline/model_database.h"

namespace sim::pipeline {

namespace postgres = connectors::postgres;

/// What one source's connections to the ModelDatabase share. They fail once a successor has begun its own session.
class Session {
 public:
  Session(World& in, ModelDatabase& to) : world(in), database(to), number_(to.session) {}

  [[nodiscard]] bool is_ended() const { return database.session != number_; }

  template <typename T>
  base::Result<T> ask(const std::function<T()>& query) const {
    return world.call([&]() -> base::Result<T> {
      if (is_ended()) return base::transient("terminating connection due to administrator command");
      if constexpr (std::is_void_v<T>) {
        query();
        return {};
      } else {
        return query();
      }
    });
  }

  World& world;
  ModelDatabase& database;

 private:
  int64_t number_;
};

/// How the stream describes a table.
postgres::Relation relation_of(TableId table);

/// Its publication is an administrator's, and has both tables. `spec` must outlive it.
std::unique_ptr<postgres::SourceDatabase> open_source_database(const Session& session,
                                                               const connectors::SourceSpec& spec);

/// Streams pgoutput's messages for the transactions that commit at or after `from`.
std::unique_ptr<postgres::WalSource> open_wal_source(const Session& session, Lsn from);

}  // namespace sim::pipeline
