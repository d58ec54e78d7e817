#include "app/runtime/supervisor/task_thread.h"

#include <pthread.h>

namespace app {
namespace {

constexpr size_t kThreadNameBytes = 15;

}  // namespace

TaskThread::TaskThread(const std::string& name, std::unique_ptr<base::Worker> worker)
    : worker_(std::move(worker)), thread_([this, label = name.substr(0, kThreadNameBytes)](std::stop_token stop) {
        ::pthread_setname_np(::pthread_self(), label.c_str());
        worker_->run(std::move(stop));
        ended_ = true;
      }) {}

}  // namespace app
