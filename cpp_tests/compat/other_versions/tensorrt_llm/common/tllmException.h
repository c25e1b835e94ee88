#pragma once
#include <source_location>
#include <stdexcept>
#include <string>

namespace tensorrt_llm::common {
struct TllmException : std::runtime_error {
  TllmException(std::source_location const&, std::string_view text) : std::runtime_error(std::string(text)) {}
};
}  // namespace tensorrt_llm::common
