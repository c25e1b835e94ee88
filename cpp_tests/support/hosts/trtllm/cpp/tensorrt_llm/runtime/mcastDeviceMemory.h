// Stands in for the original, which devreg-swap replaces only when asked to.
#pragma once

namespace tensorrt_llm::runtime {

class McastDeviceMemory {
 public:
  const char* checkpointPrepare();
  unsigned getRank() const { return 0; }
};

}  // namespace tensorrt_llm::runtime
