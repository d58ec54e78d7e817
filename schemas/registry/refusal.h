#pragma once

#include <fmt/core.h>

#include <expected>
#include <string>

namespace schemas::registry {

/// Confluent's error codes. Clients go by them.
enum class Code {
  kBadRequest = 400,
  kNoSuchRoute = 404,
  kWrongMethod = 405,
  kIncompatible = 409,
  kForbidden = 40301,
  kNoSuchSubject = 40401,
  kNoSuchVersion = 40402,
  kNoSuchSchema = 40403,
  kSubjectSoftDeleted = 40404,
  kSubjectNotSoftDeleted = 40405,
  kVersionSoftDeleted = 40406,
  kVersionNotSoftDeleted = 40407,
  kNoOwnLevel = 40408,
  kNoOwnMode = 40409,
  kInvalidSchema = 42201,
  kInvalidVersion = 42202,
  kInvalidLevel = 42203,
  kInvalidMode = 42204,
  kNotPermitted = 42205,
  kIdDoesNotMatch = 42207,
  kInvalidSubject = 42208,
  kSchemaTooLarge = 42209,
  kStoreFailed = 50001,
  kUnavailable = 50301,
};

/// An error of the registry's protocol.
struct Refusal {
  Code code;
  std::string message;

  /// The first three digits of the code.
  [[nodiscard]] int http_status() const {
    const int number = static_cast<int>(code);
    return number < 1000 ? number : number / 100;
  }
};

template <typename T = void>
using Refusable = std::expected<T, Refusal>;

template <typename... Args>
std::unexpected<Refusal> refuse(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Refusal{code, fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace schemas::registry
