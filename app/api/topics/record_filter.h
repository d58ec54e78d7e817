#pragma once

#include "app/api/topics/pager.h"
#include "rules/rule.h"
#include "schemas/formats/registry.h"
#include "stream/avro/plain_reader.h"

namespace app {

/// Tests a topic's records against a rule, as a hook's `where` would, except that a truncate passes if it could
/// have removed a matching row. For one thread.
class RecordFilter {
 public:
  /// `versions` are the schemas of the topic's table, newest first. A plain topic has none, and its records are parsed
  /// as JSON objects. Each partition has a record of a truncate, and a reader of `all_partitions` gets only the
  /// first. Fails if the rule fits no version. `avro` must outlive the filter.
  static base::Result<std::unique_ptr<RecordFilter>> create(std::string topic, rules::Rule rule,
                                                            std::vector<schemas::TableSchema> versions,
                                                            bool all_partitions, stream::PlainAvroReader& avro);

  PageSource::Verdict evaluate(const stream::ConsumerRecord& record);

 private:
  struct Version {
    schemas::TableSchema table;
    base::Result<rules::BoundRule> rule = base::fail("the rule is not bound");
  };

  RecordFilter(std::string topic, rules::Rule rule, stream::PlainAvroReader& avro)
      : topic_(std::move(topic)), rule_(std::move(rule)), avro_(avro) {}
  base::Result<rules::Verdict> test_event(const stream::ConsumerRecord& record);
  base::Result<rules::Verdict> test_plain(const stream::ConsumerRecord& record);

  std::string topic_;
  rules::Rule rule_;
  stream::PlainAvroReader& avro_;
  bool all_partitions_ = true;
  std::set<rules::ColumnName> fields_;
  std::map<int32_t, Version> versions_;
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
};

}  // namespace app
