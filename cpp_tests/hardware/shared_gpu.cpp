// Lets two ranks share one GPU, which devreg refuses. devreg opens this library in place of the driver, and
// finds every other function in the real libcuda.so.1, which it depends on.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

// Each process has a GPU of its own. Not by its id, which is 1 in every container.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice) {
  static CUuuid own;
  static const bool is_drawn = getentropy(&own, sizeof own) == 0;
  *uuid = own;
  return is_drawn ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

// It has no multicast, since nothing says what adding one device to a team twice would do.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto real = reinterpret_cast<decltype(&cuDeviceGetAttribute)>(dlsym(driver, __func__));
  const CUresult result = real(value, attribute, device);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) *value = 0;
  return result;
}
