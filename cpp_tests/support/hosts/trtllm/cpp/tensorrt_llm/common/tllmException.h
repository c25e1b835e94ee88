#pragma once
#include <cstddef>
#include <stdexcept>
#include "tensorrt_llm/common/config.h"

TRTLLM_NAMESPACE_BEGIN
namespace common {
class TllmException : public std::runtime_error {
 public:
  TllmException(char const* /*file*/, std::size_t /*line*/, char const* text) : std::runtime_error(text) {}
};
}  // namespace common
TRTLLM_NAMESPACE_END
