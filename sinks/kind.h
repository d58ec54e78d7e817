#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/config/setting.h"
#include "base/tasks/worker.h"
#include "base/text/json.h"
#include "schemas/format.h"
#include "sinks/check.h"
#include "sinks/sink.h"

/// All that the rest of Waltide knows of a kind of sink. docs/internals/adding-a-sink.md shows how to add one.
namespace sinks {

/// How a cluster spreads a sink's workers over its nodes.
enum class PlacementClass {
  kManyPerNode,  ///< Each worker is an instance, and a node can run several.
  kOnePerNode,   ///< A node runs one instance at most, and the instances share the work among themselves.
  kLocalFile,    ///< The target is a file on the node, so the one instance stays there while the node lives.
};

/// A key whose value may hold a secret. `waltide apply` refuses to store a file that spells one out.
struct SecretKey {
  enum class Form {
    kSecret,            ///< The whole value is one.
    kConnectionString,  ///< It may have a password.
    kHttpUrl,           ///< A template that may have a password or a token.
    kHttpHeader,        ///< A template that is judged by its name, and by whether it has a token.
  };

  std::string path;  ///< Below the sink, with dots between the keys. A * stands for any run of characters.
  Form form = Form::kSecret;
};

/// A kind's part of the pipeline file's JSON Schema. A sink may have no keys but these and `from`.
struct KindSchema {
  /// Its name among the schema's definitions. Kinds that give the same name must give the same `other_keys`.
  std::string family;
  base::Json own_key;     ///< The `properties` of the one key that names the kind.
  base::Json other_keys;  ///< The `properties` of the keys that can stand beside it.
};

/// What every node is told of a sink, even one that lacks its variables. It holds no secret.
struct SinkSummary {
  int32_t workers = 1;
  bool has_dead_letters = false;
  bool starts_earliest = false;
  bool wants_first_copy = false;
  bool needs_old_rows =
      false;  ///< It decides by them or shows them, so the source must find those that its row store lacks.
};

/// What a source's rules keep out of the log, of one table or partition.
struct HiddenTable {
  bool is_excluded = false;
  std::set<int32_t> columns;  ///< The numbers of those that are masked or excluded.
};

/// Gives them by OID, as they are now in the database at the other end of `connection`, and within its transaction.
/// Rules follow renames, which `log` knows best. It may be null. For any thread.
using FindHiddenTables = std::function<base::Result<std::map<uint32_t, HiddenTable>>(base::pg::Connection& connection,
                                                                                     const stream::Client* log)>;

/// What a sink's settings may depend on of the sources in its file.
struct SourceSummary {
  std::string name;
  int32_t partitions = 0;
  std::string url;
  std::string publication;
  bool hides_columns = false;
  std::string hiding_patterns;   ///< Those of all its rules that hide tables or columns, in one text.
  FindHiddenTables find_hidden;  ///< Null if it has no such rule.
};

/// The settings of one sink, as its kind has read them. Immutable, and shared between threads.
class SinkConfig {
 public:
  virtual ~SinkConfig() = default;

  [[nodiscard]] virtual SinkSummary summary() const { return {}; }

  /// What it has taken from its sources' settings. The sink is started again when that changes.
  [[nodiscard]] virtual std::string source_settings() const { return ""; }

  /// One instance of the sink. `index` tells apart the instances on one node.
  [[nodiscard]] virtual std::unique_ptr<base::Worker> make_worker(const stream::Client& client, const SinkSpec& spec,
                                                                  int32_t index) const = 0;

  /// Checks the settings against a source's tables, and against the target. It changes nothing.
  [[nodiscard]] virtual std::vector<Finding> check(const CheckContext& /*context*/) const { return {}; }

  /// Whether it has a rule that keeps rows out of the target. Such a sink is checked at every start.
  [[nodiscard]] virtual bool hides_rows() const { return false; }

  /// Fails if these settings make no sense for a plain topic. Called only if the kind reads_plain_topics().
  virtual base::Result<> check_plain_topics() const { return {}; }

  /// Fails, at a place in `sink`, if it cannot read the events of a source that has this format.
  virtual base::Result<> check_format(const base::Setting& /*sink*/, const std::string& /*source*/,
                                      const schemas::EventFormat& /*format*/) const {
    return {};
  }
};

/// A kind of sink. It has no state, and lives as long as the process.
class Kind {
 public:
  virtual ~Kind() = default;

  /// The key that makes a sink one of this kind, and its `target` in status. It is stored, so it can never change.
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// What messages call it, as in "a PostgreSQL sink".
  [[nodiscard]] virtual std::string_view title() const { return name(); }

  [[nodiscard]] virtual KindSchema schema() const = 0;
  [[nodiscard]] virtual std::vector<SecretKey> secret_keys() const = 0;
  [[nodiscard]] virtual PlacementClass placement() const = 0;
  /// Whether `from` can name topics that applications write.
  [[nodiscard]] virtual bool reads_plain_topics() const { return false; }

  /// Reads a sink's keys, apart from `from`. The caller has refused those that schema() lacks. It connects to nothing.
  virtual base::Result<std::shared_ptr<const SinkConfig>> read(const base::Setting& sink,
                                                               std::span<const SourceSummary> sources) const = 0;

  /// Reads back the details that its workers' status has added to an entry. Null if the entry has none of them. An
  /// entry does not always name its kind, so two types of details must not have a member of the same name.
  [[nodiscard]] virtual std::shared_ptr<const base::StatusDetails> read_status(const base::Json& /*entry*/) const {
    return nullptr;
  }

  /// For a kind that does not start at the beginning of the log: stores where a new sink starts. It is called before
  /// the sink's sources start, on any node, and must do nothing when it is called again.
  virtual base::Result<> establish_start(const stream::Client& /*client*/, const SinkSpec& /*spec*/,
                                         const SinkSummary& /*summary*/, const FindCurrentPosition& /*present*/) const {
    return {};
  }
};

/// A sink of a pipeline.
struct Sink {
  SinkSpec spec;
  const Kind* kind = nullptr;
  std::shared_ptr<const SinkConfig> config;
};

}  // namespace sinks
