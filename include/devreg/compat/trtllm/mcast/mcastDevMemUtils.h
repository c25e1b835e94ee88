// devreg's replacement for TensorRT-LLM's common/mcastDevMemUtils.h in a tree whose mcastDeviceMemory.h is
// replaced too. That class is in an inline namespace, so its forward declaration must be.
// SPDX-License-Identifier: Apache-2.0
#pragma once
#ifndef __linux__
#error "devreg runs only on Linux: for this platform, restore mcastDevMemUtils.h with 'devreg-swap undo'"
#else

#include <devreg/compat/trtllm_namespace.hpp>

#define DEVREG_TRTLLM_MCAST_MEMORY
namespace tensorrt_llm::runtime {
inline namespace DEVREG_TRTLLM_COMPAT {
class McastDeviceMemory;
}
}  // namespace tensorrt_llm::runtime

#include <devreg/compat/trtllm/mcastDevMemUtils.h>

#endif  // __linux__
