// Calls TensorRT-LLM's three C++ functions, and asks devreg's C function whether it saw the calls.
#include <dlfcn.h>

#include <cstdio>

#include "tensorrt_llm/common/mcastDevMemUtils.h"

int main() {
  using namespace tensorrt_llm::common;
  const auto devreg_find = reinterpret_cast<void* (*)(void*)>(dlsym(RTLD_DEFAULT, "findMcastDevMemBuffer"));
  char buffer[2] = {};
  auto* const owner = reinterpret_cast<McastDeviceMemory*>(buffer + 1);

  registerMcastDevMemBuffer(buffer, owner);
  if (findMcastDevMemBuffer(buffer) != owner) return 1;
  const bool seen = devreg_find && devreg_find(buffer) == owner;
  unregisterMcastDevMemBuffer(owner);
  if (findMcastDevMemBuffer(buffer)) return 1;
  if (seen && !devreg_find(buffer)) std::puts("devreg");
}
