#pragma once

#include "schemas/table.h"

namespace schemas::debezium {

/// A column's type, as far as Debezium tells types apart. A domain is its base type.
struct Type {
  enum class Kind {
    kUnknown,
    kNone,  ///< Left out even where unknown types are not.
    kBool,
    kInt16,
    kInt32,
    kInt64,
    kFloat,
    kDouble,
    kNumeric,
    kMoney,
    kText,
    kAddressOrRange,
    kJson,
    kXml,
    kUuid,
    kLtree,
    kTsvector,
    kEnum,
    kHstore,
    kBytes,
    kBits,
    kDate,
    kTime,
    kTimeTz,
    kTimestamp,
    kTimestampTz,
    kInterval,
    kPoint,
    kLine,
    kCircle,
    kSegment,
    kBox,
    kPath,
    kPolygon,
    kGeometry,
    kGeography,
    kVector,
    kHalfVector,
    kSparseVector,
  };

  Kind kind = Kind::kUnknown;  ///< Of the elements, if it is an array.
  bool array = false;
  std::optional<int32_t> size;  ///< The first modifier: a precision or a length.
  int32_t scale = 0;
  std::vector<std::string> labels;  ///< Of an enum.
};

/// `spelling` is as in SQL, and `types` has those that are not built in.
Type type_of(std::string_view spelling, const std::vector<UserType>& types);

}  // namespace schemas::debezium
