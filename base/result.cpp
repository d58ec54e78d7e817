#include "base/result.h"

namespace base {

Failure::Failure(Error&& error) : error_(std::move(error)) {}
Failure::Failure(const Error& error) : error_(error) {}
Failure::Failure(const Failure& other) = default;
Failure::Failure(Failure&& other) noexcept = default;
Failure::~Failure() = default;

}  // namespace base
