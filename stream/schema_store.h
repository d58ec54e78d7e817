#pragma once

#include <map>
#include <set>

#include "schemas/table.h"
#include "stream/client/client.h"

namespace stream {

/// Follows one source's schemas topic. The schemas that it hands out live as long as it does. For one thread.
class SchemaStore {
 public:
  /// Reads all that the topic holds so far. `on_ready` tells that refresh() has work.
  static base::Result<SchemaStore> open(const Client& client, std::string_view source, OnReady on_ready = {});

  /// Reads the records that have arrived, without waiting. True if there were any.
  base::Result<bool> refresh();

  /// Reads up to the topic's current end.
  base::Result<> catch_up();

  /// A version that a record or a mark refers to. The source writes a schema before using it, so this waits briefly for
  /// one that has not been read yet.
  base::Result<const schemas::TableSchema*> get(std::string_view topic, int32_t version);

  /// The newest version of a table, or null.
  [[nodiscard]] const schemas::TableSchema* latest(std::string_view topic) const;
  /// The newest version of each table.
  [[nodiscard]] std::vector<const schemas::TableSchema*> tables() const;
  /// Every version of a table, newest first.
  [[nodiscard]] std::vector<const schemas::TableSchema*> versions(std::string_view topic) const;

  /// The versions that a table has under the names that it got after this one, newest first for each. The table is left
  /// out under a name that another has had, since the name then stays with its own history.
  [[nodiscard]] std::vector<const schemas::TableSchema*> after_renames(const schemas::TableSchema& version) const;

  /// A copy of `version` that also has the names which the table, its columns and its labels get in later versions.
  /// They are among its former names, so that what names either one applies to it.
  [[nodiscard]] schemas::TableSchema with_later_names(const schemas::TableSchema& version) const;
  /// Tells a version from those of all tables. It is the offset of its record.
  [[nodiscard]] int64_t serial_of(const schemas::TableSchema& version) const { return serials_.at(&version); }
  /// Null if there is none.
  [[nodiscard]] const schemas::TableSchema* find_serial(int64_t serial) const;

  /// For the source: makes `schema` the newest version of its table, under a new number unless it already is.
  base::Result<const schemas::TableSchema*> publish(Producer& producer, schemas::TableSchema schema);
  /// The same for tables that have no version yet, with one wait for them all.
  base::Result<> publish_first(Producer& producer, std::vector<schemas::TableSchema> schemas);

 private:
  /// Appends them, and reads them back.
  base::Result<> append(Producer& producer, std::span<const schemas::TableSchema> schemas);
  SchemaStore(Client client, std::string topic) : client_(std::move(client)), topic_(std::move(topic)) {}
  base::Result<bool> take(base::Millis timeout);
  base::Result<> read_to(int64_t end);

  Client client_;
  std::string topic_;
  std::unique_ptr<Reader> reader_;
  int64_t next_offset_ = 0;
  std::map<std::string, std::map<int32_t, schemas::TableSchema>, std::less<>> by_topic_;
  std::map<const schemas::TableSchema*, int64_t> serials_;
  std::map<int64_t, const schemas::TableSchema*> by_serial_;
  std::map<schemas::TableName, std::set<std::string>> by_former_name_;  ///< Topics.
};

}  // namespace stream
