#pragma once

#include <rocksdb/env.h>

namespace base {

/// In place of RocksDB's log file, since failures reach us as statuses. Debian's RocksDB 7.8 aborts the process if it
/// logs again after a write to that file has failed, as on a full disk.
class NoRocksLog final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

}  // namespace base
