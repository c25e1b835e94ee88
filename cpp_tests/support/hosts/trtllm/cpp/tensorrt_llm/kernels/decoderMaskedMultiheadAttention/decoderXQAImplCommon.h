#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include "tensorrt_llm/common/cudaDriverWrapper.h"
#include "tensorrt_llm/common/envUtils.h"

TRTLLM_NAMESPACE_BEGIN
namespace kernels {

// The 40-byte layout of July 2025: compared field by field, but stored with its three padding bytes.
struct XQAKernelFullHashKey {
  uint32_t words[8];
  bool flags[3];
  std::optional<int8_t> position;

  XQAKernelFullHashKey() = default;
  XQAKernelFullHashKey(void const* from, size_t size) {
    TLLM_CHECK(size >= sizeof *this);
    std::memcpy(static_cast<void*>(this), from, sizeof *this);
  }
  bool operator==(XQAKernelFullHashKey const& other) const {
    return !std::memcmp(words, other.words, sizeof words) && !std::memcmp(flags, other.flags, sizeof flags) &&
           position == other.position;
  }
  size_t getSerializationSize() const { return sizeof *this; }
  void serialize(void* to, size_t size) const {
    TLLM_CHECK(size >= sizeof *this);
    std::memcpy(to, this, sizeof *this);
  }
};
static_assert(sizeof(XQAKernelFullHashKey) == 40);

// As weak as the real one: a shift-and-xor fold whose low bits are mostly flags.
struct XQAKernelFullHasher {
  size_t operator()(XQAKernelFullHashKey const& key) const {
    size_t hash = 0;
    for (uint32_t word : key.words) hash = hash << 7 ^ word;
    for (bool flag : key.flags) hash = hash << 1 ^ flag;
    return hash << 4 ^ static_cast<size_t>(key.position.value_or(15));
  }
};

}  // namespace kernels
TRTLLM_NAMESPACE_END
