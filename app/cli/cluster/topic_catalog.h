#pragma once

#include "base/text/json.h"
#include "stream/client/client.h"

/// What the topic and group commands share.
namespace app {

/// The timeout of a request that changes the cluster's metadata.
inline constexpr base::Seconds kChangeTimeout{30};

/// A cluster's topics as they were when a command began.
class TopicCatalog {
 public:
  using Partitions = std::vector<stream::Metadata::Partition>;

  static base::Result<TopicCatalog> fetch(const std::string& brokers);

  [[nodiscard]] const stream::Client& client() const { return client_; }
  [[nodiscard]] const std::map<std::string, Partitions>& topics() const { return metadata_.topics; }
  /// Fails, with the nearest name, if there is no such topic.
  base::Result<Partitions> partitions_of(const std::string& topic) const;
  /// The given partition of the topic, or else all of its partitions.
  base::Result<std::vector<stream::TopicPartition>> select(const std::string& topic,
                                                           std::optional<int32_t> partition) const;
  /// See Client::offsets_at().
  base::Result<stream::Offsets> offsets_at(std::span<const stream::TopicPartition> places, int64_t time) const;
  /// Fails unless the partition holds that offset, or ends at it.
  base::Result<> check_offset(const stream::TopicPartition& place, int64_t offset) const;
  /// Fails if pipelines rely on the topic. `harm` is the consequence, which follows "so" in the message.
  base::Result<> check_not_pipeline_owned(const std::string& topic, std::string_view harm) const;

 private:
  TopicCatalog(stream::Client client, stream::Metadata metadata)
      : client_(std::move(client)), metadata_(std::move(metadata)) {}

  stream::Client client_;
  stream::Metadata metadata_;
};

/// Reads the KEY=VALUE items of a flag.
base::Result<std::vector<std::pair<std::string, std::string>>> parse_pairs(std::string_view flag,
                                                                           const std::vector<std::string>& items);

/// A table with a row for each object of a JSON array. A list is joined by commas, and null is a dash.
std::string table_of(std::vector<std::string> headings, const base::Json& objects);

template <typename T>
base::Json or_null(const std::optional<T>& value) {
  return value ? base::Json(*value) : base::Json();
}

}  // namespace app
