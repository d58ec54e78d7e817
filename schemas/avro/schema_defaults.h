#pragma once

#include "schemas/avro/schema.h"

namespace schemas::avro {

/// Tells whether the defaults of one schema fit their types. Unions of records can make that take exponential time, so
/// all its checks share a budget.
class DefaultChecker {
 public:
  bool fits(const base::Json& value, const Type& type) { return fits(value, type, 0); }
  /// From then on nothing fits.
  [[nodiscard]] bool exhausted() const { return steps_ > kMaxSteps; }

 private:
  static constexpr size_t kMaxSteps = 4'000'000;

  bool fits(const base::Json& value, const Type& type, int depth);
  bool fits_record(const base::Json& value, const Type& record, int depth);

  size_t steps_ = 0;
};

}  // namespace schemas::avro
