// As in TensorRT-LLM, the class is declared by one header before the other defines it.
#include "tensorrt_llm/common/mcastDevMemUtils.h"

#include <memory>

#include "tensorrt_llm/runtime/mcastDeviceMemory.h"

size_t rankOfWorkspace(void* workspace) {
  return tensorrt_llm::common::findMcastDevMemBuffer(workspace)->getRank();
}

void releaseWorkspace(void* workspace) {
  const std::unique_ptr<tensorrt_llm::runtime::McastDeviceMemory> owner(
      tensorrt_llm::common::findMcastDevMemBuffer(workspace));
}
