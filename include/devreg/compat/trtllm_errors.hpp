// Passes devreg's errors and warnings to TensorRT-LLM in its own way. Nothing here is for users.
// It compiles only within that host's tree.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_COMPAT_TRTLLM_ERRORS_HPP
#define DEVREG_COMPAT_TRTLLM_ERRORS_HPP

#include <cstdio>
#include <type_traits>
#if __cplusplus >= 202002L && __has_include(<source_location>)
#include <source_location>
#endif

#include "../core.hpp"
#include "per_library.hpp"
#include "tensorrt_llm/common/tllmException.h"
#if __has_include("tensorrt_llm/common/logger.h")
#include "tensorrt_llm/common/logger.h"
#endif

namespace devreg {
namespace compat {
namespace trtllm {

// Not through TLLM_THROW: its format syntax differs between versions, and a message is not a format.
template <class Exception = ::tensorrt_llm::common::TllmException>
[[noreturn]] void raise(char const* message) {
#ifdef __cpp_lib_source_location
  if constexpr (std::is_constructible_v<Exception, std::source_location, char const*>) {
    throw Exception(std::source_location::current(), message);
  } else
#endif
  {
    throw Exception(__FILE__, __LINE__, message);
  }
}

// Calls devreg, and throws as the host does.
template <class Call>
auto translated(Call call) {
  try {
    return call();
  } catch (Error const& error) {
    raise(error.what());
  }
}

struct DEVREG_PER_LIBRARY Log {
  static char const* name() { return "TensorRT-LLM"; }

  static void warn(char const* message) {
#ifdef TLLM_LOG_WARNING
    TLLM_LOG_WARNING("[devreg] %s", message);
#else
    std::fprintf(stderr, "devreg: %s\n", message);
#endif
  }
};

// Sends devreg's warnings to the host's log from now on.
DEVREG_PER_LIBRARY inline void logWarnings() { HostLogger<Log>::start(); }

}  // namespace trtllm
}  // namespace compat
}  // namespace devreg

#endif
