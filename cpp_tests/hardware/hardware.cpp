#include "hardware.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <fstream>
#include <iterator>

namespace hardware {
namespace {

const char* setting(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value && *value ? value : otherwise;
}

int attribute(CUdevice_attribute which, int ordinal) {
  int value = 0;
  CUdevice device;
  CU(cuDeviceGet, &device, ordinal);
  CU(cuDeviceGetAttribute, &value, which, device);
  return value;
}

void survey(Machine& found) {
  try {
    int count = 0;
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    found.multicast = true;
    for (int gpu = 0; gpu < std::min(count, Machine::kMaxGpus); found.gpus = ++gpu) {
      found.sm[gpu] = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu) +
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu);
      found.multicast &= attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, gpu) != 0;
    }
  } catch (const std::exception& error) {
    std::snprintf(found.no_gpu_reason, sizeof found.no_gpu_reason, "%s", error.what());
  }
}

}  // namespace

void* driver_symbol(const char* name) {
  static void* const driver = dlopen(setting("DEVREG_CUDA_LIBRARY", "libcuda.so.1"), RTLD_NOW);
  void* const symbol = driver ? dlsym(driver, name) : nullptr;
  if (!symbol) throw std::runtime_error(dlerror());
  return symbol;
}

const Machine& machine() {
  static const Machine* const surveyed = [] {
    void* shared = mmap(nullptr, sizeof(Machine), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Machine* found = new (shared) Machine{};
    ranks::run(1, [&](const ranks::Rank&) { supervise([&] { survey(*found); }); });
    if (!found->gpus && std::getenv("DEVREG_REQUIRE_GPU"))
      ADD_FAILURE() << "no GPU: " << found->no_gpu_reason;
    return found;
  }();
  return *surveyed;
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
