#include "hardware.h"

#include <dlfcn.h>

#include <fstream>
#include <iterator>

namespace hardware {

const char* setting(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value && *value ? value : otherwise;
}

void* driver_symbol(const char* name) {
  static void* const driver = dlopen(setting("DEVREG_CUDA_LIBRARY", "libcuda.so.1"), RTLD_NOW);
  void* const symbol = driver ? dlsym(driver, name) : nullptr;
  if (!symbol) throw std::runtime_error(dlerror());
  return symbol;
}

void in_processes(int count, const std::function<void(const ranks::Rank&)>& body) {
  const int killed = ranks::run(count, [&](const ranks::Rank& self) {
    supervise([&] {
      CU(cuInit, 0);
      body(self);
    });
  });
  EXPECT_EQ(killed, 0);
}

std::string sample(const std::string& name) {
  std::ifstream file(setting("DEVREG_SAMPLES", DEVREG_SAMPLES) + ("/" + name), std::ios::binary);
  if (!file) throw std::runtime_error("cannot read the sample " + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

Context::Context(int ordinal) {
  CU(cuDeviceGet, &device_, ordinal);
  CU(cuDevicePrimaryCtxRetain, &context, device_);
  CU(cuCtxPushCurrent_v2, context);
  CU(cuStreamCreate, &stream, CU_STREAM_DEFAULT);
}

Context::~Context() {
  CU_SYMBOL(cuStreamDestroy_v2)(stream);
  CU_SYMBOL(cuCtxPopCurrent_v2)(&context);
  CU_SYMBOL(cuDevicePrimaryCtxRelease_v2)(device_);
}

CUcontext current_context() {
  CUcontext context;
  CU(cuCtxGetCurrent, &context);
  return context;
}

}  // namespace hardware
