#pragma once

#include <chrono>
#include <list>

/// How this process's writes and syncs through local_disk() are faring. Thread-safe.
namespace base {

/// Times one write or sync, for as long as it lives.
class DiskCall {
 public:
  DiskCall();
  ~DiskCall();
  DiskCall(const DiskCall&) = delete;
  DiskCall& operator=(const DiskCall&) = delete;

 private:
  std::list<std::chrono::steady_clock::time_point>::iterator began_;
};

/// Notes the errno with which the disk has refused to create, write or sync a file.
void note_disk_refusal(int code);

struct DiskCondition {
  int refusal = 0;       ///< The errno of a refusal in the last few seconds, or zero.
  bool is_slow = false;  ///< A call has been running for over a second, or took that long a moment ago.
};

DiskCondition disk_condition();

}  // namespace base
