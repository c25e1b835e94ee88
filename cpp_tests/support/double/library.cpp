// Libraries, kernels and launches: rules L.
#include <algorithm>

#include "driver.h"

namespace cuda_double {
namespace {

constexpr int kSharedWithoutOptIn = 48 * 1024;
constexpr uint64_t kMaxThreadsPerBlock = 1024;

Library& find_library(CUlibrary library) {
  return lookup(driver().libraries, library, "L6: not a loaded library");
}

Kernel find_kernel(const void* kernel) {
  return lookup(driver().kernels, kernel, "L6: not a kernel of a loaded library");
}

const Module& module_for(const Library& library, int device) {
  for (const Module& module : library.modules) {
    if (module.runs_on(device_at(device).sm)) return module;
  }
  refuse(CUDA_ERROR_NO_BINARY_FOR_GPU);
}

bool asks_for_dependent_launch(const CUlaunchConfig& config) {
  require(config.attrs || config.numAttrs == 0, "L5: attributes are counted but null");
  return std::any_of(config.attrs, config.attrs + config.numAttrs, [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
           attribute.value.programmaticStreamSerializationAllowed;
  });
}

void check_shape(const Launch& launch, const Library& library) {
  const auto volume = [](const std::array<unsigned, 3>& size) { return 1.0 * size[0] * size[1] * size[2]; };
  const auto opted_in = library.shared_limits.find({launch.device, launch.kernel});
  const unsigned limit = opted_in == library.shared_limits.end() ? kSharedWithoutOptIn : opted_in->second;
  if (launch.shared_bytes > limit || volume(launch.grid) == 0 || volume(launch.block) == 0 ||
      volume(launch.block) > kMaxThreadsPerBlock) {
    refuse(CUDA_ERROR_INVALID_VALUE);
  }
}

void run_kernel(const Launch& launch) {
  Driver& state = driver();
  const auto emulation = state.emulations.find(launch.kernel);
  if (emulation != state.emulations.end() && !state.device_fault) {
    state.device_fault = emulation->second(launch);
  }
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

CUresult cuLibraryLoadData(CUlibrary* handle, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  return call(__func__, [&] {
    require(image, "L1: the image is null");
    const Library library{read_image(static_cast<const char*>(image)), {}, {}};
    if (library.modules.empty()) refuse(CUDA_ERROR_INVALID_IMAGE);
    if (driver().config.eager_loading) {
      for (const auto& context : driver().context_references) module_for(library, context.first);
    }
    driver().libraries[output(handle) = new_handle<CUlibrary>()] = library;
  });
}

CUresult cuLibraryUnload(CUlibrary handle) {
  return call(__func__, [&] {
    Driver& state = driver();
    const Library& library = find_library(handle);
    const auto uses_it = [&](const auto& queue) {
      return std::any_of(queue.begin(), queue.end(),
                         [&](const Work& work) { return work.library == handle; });
    };
    if (uses_it(state.queue)) flag("L6: unloaded while one of its kernels is running");
    for (const auto& graph : state.graphs) {
      if (uses_it(graph.second)) flag("L6: unloaded while a graph holds one of its kernels");
    }
    for (const auto& global : library.globals) {
      require_idle(global.second, state.allocations.at(global.second).size, "L6: a global is being copied");
      deallocate(global.second);
    }
    erase_where(state.kernels, [&](const auto& kernel) { return kernel.second.library == handle; });
    state.libraries.erase(handle);
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return call(__func__, [&] {
    if (!find_library(library).modules.front().kernels.count(&output(name))) refuse(CUDA_ERROR_NOT_FOUND);
    driver().kernels[output(kernel) = new_handle<CUkernel>()] = {library, name, -1};
  });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  return call(__func__, [&] {
    const int device = current_device();
    Library& library = find_library(handle);
    require(address || size, "L3: both outputs are null");
    const auto& globals = module_for(library, device).globals;
    const auto initial = globals.find(&output(name));
    if (initial == globals.end()) refuse(CUDA_ERROR_NOT_FOUND);
    const std::string& bytes = initial->second;
    if (!library.globals.count({device, name})) {
      const CUdeviceptr copy = allocate(device, bytes.size(), true);
      bytes.copy(reinterpret_cast<char*>(copy), bytes.size());
      library.globals[{device, name}] = copy;
    }
    if (address) *address = library.globals[{device, name}];
    if (size) *size = bytes.size();
  });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel handle) {
  return call(__func__, [&] {
    Kernel kernel = find_kernel(handle);
    kernel.device = current_device();
    module_for(find_library(kernel.library), kernel.device);
    driver().kernels[output(function) = new_handle<CUfunction>()] = kernel;
  });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle, CUdevice device) {
  return call(__func__, [&] {
    const Kernel kernel = find_kernel(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            "the double does not know this attribute");
    Library& library = find_library(kernel.library);
    module_for(library, device);
    if (value < 0 || value > device_at(device).max_shared_bytes) refuse(CUDA_ERROR_INVALID_VALUE);
    library.shared_limits[{device, kernel.name}] = value;
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return call(__func__, [&] {
    const Kernel kernel = find_kernel(function);
    Launch launch;
    launch.kernel = kernel.name;
    launch.stream = output(config).hStream;
    launch.device = stream_device(launch.stream);
    launch.grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
    launch.block = {config->blockDimX, config->blockDimY, config->blockDimZ};
    launch.shared_bytes = config->sharedMemBytes;
    launch.programmatic_dependent_launch = asks_for_dependent_launch(*config);
    require(kernel.device < 0 || kernel.device == launch.device, "L5: the function is another context's",
            CUDA_ERROR_INVALID_HANDLE);
    require(!extra, "the double does not read `extra`");
    const Library& library = find_library(kernel.library);
    const Module& module = module_for(library, launch.device);
    check_shape(launch, library);
    launch.globals = module.globals;

    std::vector<CUdeviceptr> pointers;
    for (const size_t size : module.kernels.at(kernel.name)) {
      const size_t index = launch.arguments.size();
      if (!arguments) refuse(CUDA_ERROR_INVALID_VALUE);
      require(arguments[index], "L5: an argument is null");
      launch.arguments.emplace_back(static_cast<const char*>(arguments[index]), size);
      if (size == sizeof(CUdeviceptr)) pointers.push_back(launch.argument<CUdeviceptr>(index));
    }
    enqueue({launch.device, launch.stream, kernel.library, pointers, [launch] { run_kernel(launch); }});
    driver().last_launch = launch;
  });
}
