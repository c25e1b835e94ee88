// devreg's replacement for TensorRT-LLM's common/mcastDevMemUtils.h. Remove mcastDevMemUtils.cpp from the
// build. SPDX-License-Identifier: Apache-2.0
#pragma once
#ifndef __linux__
#error "devreg runs only on Linux: for this platform, restore mcastDevMemUtils.h with 'devreg-swap undo'"
#else

#include <devreg.h>
#include <devreg/compat/trtllm_namespace.hpp>

#ifndef DEVREG_TRTLLM_MCAST_MEMORY  // else mcast/mcastDevMemUtils.h has declared devreg's class
namespace tensorrt_llm::runtime {
class McastDeviceMemory;
}
#endif

DEVREG_TRTLLM_BEGIN
namespace common {

using McastDeviceMemory = ::tensorrt_llm::runtime::McastDeviceMemory;

inline namespace DEVREG_TRTLLM_COMPAT {

inline void registerMcastDevMemBuffer(void* ptr, McastDeviceMemory* owner) {
  ::registerMcastDevMemBuffer(ptr, owner);
}

inline void unregisterMcastDevMemBuffer(McastDeviceMemory* owner) { ::unregisterMcastDevMemBuffer(owner); }

inline McastDeviceMemory* findMcastDevMemBuffer(void* ptr) {
  return static_cast<McastDeviceMemory*>(::findMcastDevMemBuffer(ptr));
}

}  // namespace DEVREG_TRTLLM_COMPAT
}  // namespace common
DEVREG_TRTLLM_END

#endif  // __linux__
