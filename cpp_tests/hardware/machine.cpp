// Asks the driver what this machine has, in a child process so that the tests can still fork.
#include <sys/mman.h>

#include "hardware.h"

namespace hardware {
namespace {

int attribute(CUdevice_attribute which, CUdevice device) {
  int value = 0;
  CU(cuDeviceGetAttribute, &value, which, device);
  return value;
}

void survey_gpus(Machine& found) {
  int count = 0;
  CUdevice devices[Machine::kMaxGpus];
  CU(cuDriverGetVersion, &found.driver_version);
  CU(cuInit, 0);
  CU(cuDeviceGetCount, &count);
  found.multicast = found.peer_access = found.rdma = true;
  for (int gpu = 0; gpu < std::min(count, Machine::kMaxGpus); found.gpus = ++gpu) {
    CU(cuDeviceGet, &devices[gpu], gpu);
    const CUdevice device = devices[gpu];
    CU(cuDeviceGetName, found.name[gpu], static_cast<int>(sizeof found.name[gpu]), device);
    found.sm[gpu] = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) +
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    found.multicast &= attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, device) != 0;
    found.rdma &= attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device) != 0;
    for (int peer = 0; peer < gpu; ++peer) {
      int can = 0;
      CU(cuDeviceCanAccessPeer, &can, device, devices[peer]);
      found.peer_access &= can != 0;
    }
  }
}

// A granularity stays 0 if the driver does not give it.
void survey_memory(Machine& found) {
  const Context context(0);
  CUmemAllocationProp memory{};
  memory.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  memory.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  memory.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  size_t& granule = found.allocation_granularity;
  CU(cuMemGetAllocationGranularity, &granule, &memory, CU_MEM_ALLOC_GRANULARITY_MINIMUM);

  const CUmulticastObjectProp team{static_cast<unsigned>(std::max(2, found.gpus)), granule,
                                   memory.requestedHandleTypes, 0};
  for (const auto kind : {CU_MULTICAST_GRANULARITY_MINIMUM, CU_MULTICAST_GRANULARITY_RECOMMENDED}) {
    CU_SYMBOL(cuMulticastGetGranularity)(&found.multicast_granularity[kind], &team, kind);
  }

  CUmemGenericAllocationHandle handle;
  memory.requestedHandleTypes = CU_MEM_HANDLE_TYPE_FABRIC;
  found.fabric_result = CU_SYMBOL(cuMemCreate)(&handle, granule, &memory, 0);
  if (found.fabric_result == CUDA_SUCCESS) CU(cuMemRelease, handle);
}

void survey(Machine& found) {
  found.fabric_result = CUDA_ERROR_UNKNOWN;
  try {
    survey_gpus(found);
    survey_memory(found);
  } catch (const std::exception& error) {
    if (found.gpus) throw;
    std::snprintf(found.no_gpu_reason, sizeof found.no_gpu_reason, "%s", error.what());
  }
}

}  // namespace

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

}  // namespace hardware
