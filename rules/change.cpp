#include "rules/change.h"

namespace rules {

std::string_view op_name(schemas::Op op) {
  switch (op) {
    case schemas::Op::kInsert:
      return "insert";
    case schemas::Op::kUpdate:
      return "update";
    case schemas::Op::kDelete:
      return "delete";
    case schemas::Op::kTruncate:
      return "truncate";
    case schemas::Op::kRead:
      break;
  }
  return "read";
}

}  // namespace rules
