// Launches, their attributes and their limits: rules L4 and L5.
#include <algorithm>

#include "driver.h"

namespace cuda_double {
namespace {

using Shape = std::array<unsigned, 3>;

constexpr Shape kLargestGrid{0x7fffffff, 65535, 65535}, kLargestBlock{1024, 1024, 64};
constexpr double kMaxThreadsPerBlock = 1024, kMaxThreadsPerMultiprocessor = 2048;
constexpr double kPortableClusterSize = 8, kLargestClusterSize = 16;

double volume(const Shape& size) { return 1.0 * size[0] * size[1] * size[2]; }

void read_attributes(const CUlaunchConfig& config, Launch& launch) {
  require(config.attrs || config.numAttrs == 0, "L5: attributes are counted but null");
  for (unsigned index = 0; index < config.numAttrs; ++index) {
    const CUlaunchAttributeValue& value = config.attrs[index].value;
    unsigned id;  // it may lie outside the enum
    std::memcpy(&id, &config.attrs[index].id, sizeof id);
    launch.attributes.push_back(id);
    if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      launch.programmatic_dependent_launch = value.programmaticStreamSerializationAllowed;
    } else if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      launch.cooperative = value.cooperative;
    } else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    } else if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY ||
               id > CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE) {
      refuse(CUDA_ERROR_INVALID_VALUE);  // for streams only, or unknown
    }
  }
}

void check_shape(const Launch& launch) {
  for (int axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] > kLargestGrid[axis] || launch.block[axis] > kLargestBlock[axis]) {
      refuse(CUDA_ERROR_INVALID_VALUE);
    }
  }
  if (volume(launch.grid) == 0 || volume(launch.block) == 0 || volume(launch.block) > kMaxThreadsPerBlock) {
    refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void check_cluster(Launch& launch, const KernelCode& code, const KernelSettings& settings) {
  if (launch.cluster == Shape{}) launch.cluster = code.required_cluster;
  if (launch.cluster == Shape{}) return;
  const double size = volume(launch.cluster);
  bool is_valid =
      size > 0 && size <= (settings.non_portable_clusters ? kLargestClusterSize : kPortableClusterSize);
  is_valid &= device_at(launch.device).sm >= 90 || size == 1;
  is_valid &= code.required_cluster == Shape{} || code.required_cluster == launch.cluster;
  for (int axis = 0; is_valid && axis < 3; ++axis) is_valid = launch.grid[axis] % launch.cluster[axis] == 0;
  if (!is_valid) refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE);
}

// Every block of a cooperative launch must be resident at once. Registers are not counted.
void check_residency(const Launch& launch, const KernelCode& code) {
  const Device& device = device_at(launch.device);
  const int by_threads = static_cast<int>(kMaxThreadsPerMultiprocessor / volume(launch.block));
  const int by_memory =
      device.max_shared_bytes / std::max<int>(1, launch.shared_bytes + code.static_shared_bytes);
  if (volume(launch.grid) > device.multiprocessors * std::min({32, by_threads, by_memory})) {
    refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  }
}

void run_kernel(const Launch& launch) {
  Driver& state = driver();
  const auto emulation = state.emulations.find(launch.kernel);
  if (emulation != state.emulations.end() && !state.device_fault) {
    state.device_fault = emulation->second(launch);
  }
}

void enqueue_launch(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  const Kernel kernel = find_kernel(function);
  Launch launch;
  launch.kernel = kernel.name;
  launch.stream = output(config).hStream;
  launch.device = stream_device(launch.stream);
  launch.grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
  launch.block = {config->blockDimX, config->blockDimY, config->blockDimZ};
  launch.shared_bytes = config->sharedMemBytes;
  read_attributes(*config, launch);
  require(kernel.device < 0 || kernel.device == launch.device, "L5: the function is another context's",
          CUDA_ERROR_INVALID_HANDLE);
  require(!extra, "the double does not read `extra`");
  Library& library = find_library(kernel.library);
  const KernelCode& code = code_for(kernel, launch.device);
  check_shape(launch);
  if (volume(launch.block) > code.max_threads()) refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  if (launch.shared_bytes > static_cast<unsigned>(dynamic_shared_limit(kernel, launch.device))) {
    refuse(CUDA_ERROR_INVALID_VALUE);
  }
  check_cluster(launch, code, library.settings[{launch.device, kernel.name}]);
  if (launch.cooperative) check_residency(launch, code);
  launch.globals = module_for(library, launch.device).globals;
  for (const auto& [place, address] : library.globals) {
    if (place.first == launch.device) launch.global_addresses[place.second] = address;
  }

  std::vector<CUdeviceptr> pointers;
  for (const size_t size : code.parameter_sizes) {
    const size_t index = launch.arguments.size();
    if (!arguments) refuse(CUDA_ERROR_INVALID_VALUE);
    require(arguments[index], "L5: an argument is null");
    launch.arguments.emplace_back(static_cast<const char*>(arguments[index]), size);
    if (size == sizeof(CUdeviceptr)) pointers.push_back(launch.argument<CUdeviceptr>(index));
  }
  enqueue({launch.device, launch.stream, kernel.library, pointers, [launch] { run_kernel(launch); }});
  driver().last_launch = launch;
}

}  // namespace

CUresult reverse_kernel(const Launch& launch) {
  if (launch.shared_bytes < launch.global<unsigned>("smemSize")) return CUDA_ERROR_ILLEGAL_ADDRESS;
  const int* in = launch.argument<const int*>(1);
  const std::vector<int> staged(in, in + launch.argument<int>(2));
  std::reverse_copy(staged.begin(), staged.end(), launch.argument<int*>(0));
  return CUDA_SUCCESS;
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return call(__func__, [&] {
    try {
      enqueue_launch(config, function, arguments, extra);
    } catch (...) {
      if (config) spoil_capture(config->hStream);
      throw;
    }
  });
}
