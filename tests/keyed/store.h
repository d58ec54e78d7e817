#pragma once

#include <map>
#include <memory>

#include "base/net/address.h"
#include "base/text/json.h"

/// The targets of keyed sinks, read and changed as an application would, without any of the sink's code.
namespace keyed_tests {

/// A row's values as text, by column. A NULL is left out.
using Values = std::map<std::string, std::string>;
/// By the value of the column `id`.
using Rows = std::map<std::string, Values>;

/// A real server of a test's own, on a free port. A table is named as the sink names it by default, without the schema
/// `public`. It has the key `id`, and columns of integers and text. A call that fails throws, unless it gives a Result.
class Store {
 public:
  virtual ~Store() = default;

  /// The key of the pipeline file that makes a sink of its kind.
  [[nodiscard]] virtual std::string kind() const = 0;
  /// With host and port as Address::text() gives them.
  [[nodiscard]] virtual std::string url() const = 0;
  [[nodiscard]] virtual base::Address address() const = 0;

  /// What users read now, with every write that the server has acknowledged. A table that is not there has no rows.
  /// Fails if the server does not answer, or shows one id twice.
  virtual base::Result<Rows> rows(const std::string& table) = 0;
  /// How many copies of tables the sink has in it, published or not.
  virtual int copies() = 0;

  /// Kills the server, and starts it again on the same port with what it had stored.
  virtual void crash() = 0;
  /// Removes all that the sink has put there, while the server goes on.
  virtual void wipe() = 0;
  /// Behind the sink's back, has users read this row. It has a value for each column.
  virtual void put(const std::string& table, const Values& row) = 0;
  /// Likewise, has a row vanish.
  virtual void remove(const std::string& table, const std::string& id) = 0;
  /// Before a sink has run, puts someone else's data with this one row where the sink would keep the table.
  virtual void put_foreign(const std::string& table, const Values& row) = 0;
};

std::unique_ptr<Store> start_clickhouse();
std::unique_ptr<Store> start_opensearch();
std::unique_ptr<Store> start_elasticsearch();
std::unique_ptr<Store> start_redis();
std::unique_ptr<Store> start_valkey();

}  // namespace keyed_tests
