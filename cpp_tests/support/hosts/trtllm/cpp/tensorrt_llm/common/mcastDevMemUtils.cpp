#include "mcastDevMemUtils.h"

#include <cstdio>

TRTLLM_NAMESPACE_BEGIN
namespace common {
static McastDeviceMemory* last;

void registerMcastDevMemBuffer(void*, McastDeviceMemory* owner) {
  std::puts("original");
  last = owner;
}

void unregisterMcastDevMemBuffer(McastDeviceMemory*) { last = nullptr; }

McastDeviceMemory* findMcastDevMemBuffer(void*) { return last; }
}  // namespace common
TRTLLM_NAMESPACE_END
