#pragma once

#include <memory>

#include "base/files/descriptor.h"
#include "base/result.h"
#include "base/tasks/scheduler.h"

namespace base {

/// The real Scheduler: Asio on one thread, and workers for blocking calls. Its threads take no signals.
class EventLoop : public Scheduler {
 public:
  /// Owns a non-blocking descriptor and reports when it is ready. Destroying it drops the waiting tasks.
  class Watch {
   public:
    virtual ~Watch() = default;
    virtual void when_readable(Task task) = 0;
    virtual void when_writable(Task task) = 0;
    [[nodiscard]] virtual int descriptor() = 0;
  };

  /// Nothing runs until start(), so the creating thread may set things up first.
  static Result<std::unique_ptr<EventLoop>> create();

  virtual void start() = 0;
  /// Waits for the running task and for offloaded work that has begun. Nothing else runs afterwards. Timers and
  /// watches must be destroyed before the loop, unless one of its own tasks holds them.
  virtual void stop() = 0;

  virtual Result<std::unique_ptr<Watch>> watch(Descriptor descriptor) = 0;
};

}  // namespace base
