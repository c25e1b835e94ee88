#pragma once
// Builds since November 2025 put everything in an inline ABI namespace; older ones do not.
#ifdef HOST_WITHOUT_ABI_NAMESPACE
#define TRTLLM_NAMESPACE_BEGIN namespace tensorrt_llm {
#define TRTLLM_NAMESPACE_END }
#else
#define TRTLLM_NAMESPACE_BEGIN \
  namespace tensorrt_llm {     \
  inline namespace _v1 {
#define TRTLLM_NAMESPACE_END \
  }                          \
  }
#endif
