// Initialisation, devices and contexts: rules P.
#include <unistd.h>

#include <cstdio>

#include "driver.h"

namespace cuda_double {
namespace {

constexpr uintptr_t kFirstContext = 0x1000;

// Has no destructor, so that it outlasts the thread's other thread-locals.
thread_local struct {
  std::array<CUcontext, 64> items;
  size_t depth;
} contexts;

CUcontext current_context() { return contexts.depth ? contexts.items[contexts.depth - 1] : nullptr; }

constexpr const char* kNotRetained = "P4: the context is not retained";

int owner_of(CUcontext context) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(context) - kFirstContext);
}

bool is_retained(CUcontext context) { return driver().context_references.count(owner_of(context)); }

// A destroyed primary context can be made current. Only work in it fails.
void push_context(CUcontext context) {
  if (!is_retained(context)) flag(kNotRetained);
  require(contexts.depth < contexts.items.size(), "P5: contexts are pushed and never popped");
  contexts.items[contexts.depth++] = context;
}

void destroy_context(int device) {
  Driver& state = driver();
  state.context_references.erase(device);
  const size_t in_use = state.streams.size() + state.queue.size();
  erase_where(state.queue, [&](const Work& work) { return work.device == device; });
  erase_where(state.streams, [&](const auto& stream) { return stream.second.device == device; });
  bool lost = in_use != state.streams.size() + state.queue.size();
  for (const auto& [address, allocation] : std::map(state.allocations)) {
    if (allocation.device != device) continue;
    lost |= !allocation.is_global;
    deallocate(address);
  }
  erase_where(state.kernels, [&](const auto& kernel) { return kernel.second.device == device; });
  for (auto& library : state.libraries) {
    erase_where(library.second.loaded, [&](const auto& kernel) { return kernel.first == device; });
    erase_where(library.second.globals, [&](const auto& global) { return global.first.first == device; });
  }
  if (lost) flag("P4: the last release destroyed memory, streams or work still in use");
}

const char* error_name(unsigned code) {
#define NAME(error) \
  case error:       \
    return #error;
  switch (code) {
    NAME(CUDA_SUCCESS)
    NAME(CUDA_ERROR_INVALID_VALUE)
    NAME(CUDA_ERROR_OUT_OF_MEMORY)
    NAME(CUDA_ERROR_NOT_INITIALIZED)
    NAME(CUDA_ERROR_DEINITIALIZED)
    NAME(CUDA_ERROR_NO_DEVICE)
    NAME(CUDA_ERROR_INVALID_DEVICE)
    NAME(CUDA_ERROR_INVALID_IMAGE)
    NAME(CUDA_ERROR_INVALID_CONTEXT)
    NAME(CUDA_ERROR_NO_BINARY_FOR_GPU)
    NAME(CUDA_ERROR_INVALID_PTX)
    NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    NAME(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
    NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE)
    NAME(CUDA_ERROR_INVALID_HANDLE)
    NAME(CUDA_ERROR_ILLEGAL_STATE)
    NAME(CUDA_ERROR_NOT_FOUND)
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
    NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED)
    NAME(CUDA_ERROR_LAUNCH_FAILED)
    NAME(CUDA_ERROR_NOT_PERMITTED)
    NAME(CUDA_ERROR_NOT_SUPPORTED)
    NAME(CUDA_ERROR_SYSTEM_NOT_READY)
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    NAME(CUDA_ERROR_UNKNOWN)
  }
#undef NAME
  return nullptr;
}

int attribute_of(const Device& device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return device.sm / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return device.sm % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return 0x7fffffff;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
      return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return 48 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return device.max_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
      return device.multicast;
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
      if (driver().config.driver_version < 12030) refuse(CUDA_ERROR_INVALID_VALUE);
      return device.fabric;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
      return device.rdma;
    default:
      flag("the double does not know this attribute");
      refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

const Device& device_at(CUdevice device) {
  if (static_cast<size_t>(device) >= driver().config.devices.size()) refuse(CUDA_ERROR_INVALID_DEVICE);
  return driver().config.devices[device];
}

CUcontext context_of(int device) { return reinterpret_cast<CUcontext>(kFirstContext + device); }

uint64_t global_device_id(CUdevice device) {
  device_at(device);
  return (uint64_t{1} + driver().config.host) << 32 | device;
}

int current_device() {
  require(current_context(), "P6: no context is current", CUDA_ERROR_INVALID_CONTEXT);
  require(is_retained(current_context()), kNotRetained, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return owner_of(current_context());
}

std::vector<CUcontext> context_stack() {
  return {contexts.items.begin(), contexts.items.begin() + contexts.depth};
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuInit(unsigned flags) {
  const auto body = [&] {
    require(flags == 0, "P1: flags must be 0");
    if (driver().config.devices.empty()) refuse(CUDA_ERROR_NO_DEVICE);
    driver().initialized_in = getpid();
  };
  return call(__func__, body, Needs::kNothing);
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, [&] { output(version) = driver().config.driver_version; }, Needs::kNothing);
}

CUresult cuGetErrorName(CUresult code, const char** name) {
  *name = error_name(code);
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char** text) { return cuGetErrorName(code, text); }

// NVRTC asks for this after cuInit, and crashes if the symbol is missing.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, [&] { output(count) = static_cast<int>(driver().config.devices.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, [&] {
    device_at(ordinal);
    output(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call(__func__, [&] { std::snprintf(&output(name), length, "Double sm_%d", device_at(device).sm); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call(__func__, [&] {
    const uint64_t id = global_device_id(device);
    output(uuid) = {};
    std::memcpy(uuid->bytes, &id, sizeof id);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, [&] { output(value) = attribute_of(device_at(device), attribute); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call(__func__, [&] {
    device_at(device);
    output(context) = context_of(device);
    ++driver().context_references[device];
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, [&] {
    require(driver().context_references.count(device), "P4: a release without a retain",
            CUDA_ERROR_INVALID_CONTEXT);
    if (--driver().context_references[device] == 0) destroy_context(device);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call(__func__, [&] { output(context) = current_context(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call(__func__, [&] {
    if (!current_context()) refuse(CUDA_ERROR_INVALID_CONTEXT);
    output(device) = owner_of(current_context());
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call(__func__, [&] {
    if (contexts.depth) --contexts.depth;
    if (context) push_context(context);
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call(__func__, [&] {
    require(context, "P5: a null context is pushed");
    push_context(context);
    ++driver().pushed_contexts;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call(__func__, [&] {
    require(contexts.depth, "P5: there is no context to pop", CUDA_ERROR_INVALID_CONTEXT);
    if (context) *context = current_context();
    --contexts.depth;
    --driver().pushed_contexts;
  });
}
