// libdevreg-trtllm.so: the three multicast functions under TensorRT-LLM's C++ names, for a host that links or
// preloads it. They only forward. They are not in libdevreg.so.0, where they would capture the calls of any
// TensorRT-LLM in a process that links devreg for another reason.
#include <devreg.h>

namespace tensorrt_llm {
namespace runtime {
class McastDeviceMemory;
}
using runtime::McastDeviceMemory;

#define FORWARDING_FUNCTIONS                                                                           \
  namespace common {                                                                                   \
  void registerMcastDevMemBuffer(void* ptr, McastDeviceMemory* owner) {                                \
    ::registerMcastDevMemBuffer(ptr, owner);                                                           \
  }                                                                                                    \
  void unregisterMcastDevMemBuffer(McastDeviceMemory* owner) { ::unregisterMcastDevMemBuffer(owner); } \
  McastDeviceMemory* findMcastDevMemBuffer(void* ptr) {                                                \
    return static_cast<McastDeviceMemory*>(::findMcastDevMemBuffer(ptr));                              \
  }                                                                                                    \
  }

FORWARDING_FUNCTIONS

// Builds since November 2025 have this ABI namespace.
namespace _v1 {
FORWARDING_FUNCTIONS
}

}  // namespace tensorrt_llm
