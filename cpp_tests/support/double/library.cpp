// Libraries, their kernels and their globals: rules L.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "driver.h"

namespace cuda_double {
namespace {

constexpr int kSharedWithoutOptIn = 48 * 1024;

[[noreturn]] void refuse_ptx(const Library& library, const std::string& complaint, CUresult code) {
  if (library.jit_log) std::snprintf(library.jit_log, library.jit_log_size, "%s\n", complaint.c_str());
  refuse(code);
}

// CUDA 12.x reads PTX up to about 8.x, and 13.x up to 9.x.
void compile_ptx(const Library& library, const Module& module) {
  if (module.ptx_version + 4000 > driver().config.driver_version) {
    refuse_ptx(library, "ptxas fatal   : this .version is too new", CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  }
  if (!module.ptx_error.empty()) refuse_ptx(library, module.ptx_error, CUDA_ERROR_INVALID_PTX);
}

CUdeviceptr global_address(Library& library, int device, const std::string& name) {
  const Module& module = module_for(library, device);
  const auto initial = module.globals.find(name);
  if (module.kernels.count(name)) refuse(CUDA_ERROR_INVALID_VALUE);
  if (initial == module.globals.end()) refuse(CUDA_ERROR_NOT_FOUND);
  if (!library.globals.count({device, name})) {
    const std::string& bytes = initial->second;
    const CUdeviceptr copy = library.globals[{device, name}] = allocate(device, bytes.size(), true);
    bytes.copy(reinterpret_cast<char*>(copy), bytes.size());
    const auto pointee = module.pointers.find(name);
    if (pointee != module.pointers.end() && module.globals.count(pointee->second) &&
        bytes.size() == sizeof copy) {
      *reinterpret_cast<CUdeviceptr*>(copy) = global_address(library, device, pointee->second);
    }
  }
  return library.globals[{device, name}];
}

// Ends the call with the first device's complaint, unless some device can run the library.
void require_usable(const Library& library) {
  for (int device = static_cast<int>(driver().config.devices.size()) - 1; device > 0; --device) {
    try {
      module_for(library, device);
      return;
    } catch (const Refusal&) {
    }
  }
  module_for(library, 0);
}

// What cuFuncSetAttribute sets overrides what cuKernelSetAttribute sets, whichever came first.
void set_kernel_attribute(const Kernel& kernel, int device, CUfunction_attribute attribute, int value) {
  const KernelCode& code = code_for(kernel, device);
  KernelSettings& settings = find_library(kernel.library).settings[{device, kernel.name}];
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    settings.non_portable_clusters = value;
    return;
  }
  require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          "the double does not know this attribute");
  if (value < 0 || value > device_at(device).max_shared_bytes - code.static_shared_bytes) {
    refuse(CUDA_ERROR_INVALID_VALUE);
  }
  (kernel.device < 0 ? settings.kernel_shared_limit : settings.function_shared_limit) = value;
}

}  // namespace

Library& find_library(CUlibrary library) {
  return lookup(driver().libraries, library, "L6: not a loaded library");
}

Kernel find_kernel(const void* kernel) {
  return lookup(driver().kernels, kernel, "L6: not a kernel of a loaded library");
}

const Module& module_for(const Library& library, int device) {
  const auto rank = [](const Module& module) {
    return std::tuple(!module.ptx, module.sm, module.suffix != 0);
  };
  if (library.modules.empty()) refuse(CUDA_ERROR_INVALID_IMAGE);
  const char* const forced = std::getenv("CUDA_FORCE_PTX_JIT");
  const Module* best = nullptr;
  for (const Module& module : library.modules) {
    if (forced && *forced == '1' && !module.ptx) continue;
    if (module.runs_on(device_at(device).sm) && (!best || rank(module) >= rank(*best))) best = &module;
  }
  if (!best && library.is_ptx) {
    refuse_ptx(library, "ptxas fatal   : .target does not suit this GPU", CUDA_ERROR_INVALID_PTX);
  }
  if (!best) refuse(CUDA_ERROR_NO_BINARY_FOR_GPU);
  if (best->needs_linking) refuse(CUDA_ERROR_INVALID_IMAGE);
  if (best->ptx) compile_ptx(library, *best);
  return *best;
}

const KernelCode& code_for(const Kernel& kernel, int device) {
  const auto& kernels = module_for(find_library(kernel.library), device).kernels;
  if (!kernels.count(kernel.name)) refuse(CUDA_ERROR_NOT_FOUND);
  return kernels.at(kernel.name);
}

int dynamic_shared_limit(const Kernel& kernel, int device) {
  const int unasked = std::max(0, kSharedWithoutOptIn - code_for(kernel, device).static_shared_bytes);
  const KernelSettings& settings = find_library(kernel.library).settings[{device, kernel.name}];
  return settings.function_shared_limit.value_or(settings.kernel_shared_limit.value_or(unasked));
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuLibraryLoadData(CUlibrary* handle, const void* image, CUjit_option* jit_options, void** jit_values,
                           unsigned jit_count, CUlibraryOption*, void**, unsigned) {
  return call(__func__, [&] {
    require(image, "L1: the image is null");
    Library library;
    library.modules = read_image(static_cast<const char*>(image));
    for (unsigned index = 0; index < jit_count; ++index) {
      void* const value = jit_values[index];
      if (jit_options[index] == CU_JIT_ERROR_LOG_BUFFER) library.jit_log = static_cast<char*>(value);
      if (jit_options[index] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
        library.jit_log_size = reinterpret_cast<uintptr_t>(value);
      }
    }
    library.is_ptx = !read_ptx(static_cast<const char*>(image)).empty();
    try {
      require_usable(library);  // which writes the log
    } catch (const Refusal&) {
      if (driver().config.eager_loading) throw;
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
    forbid_during_capture();
    for (const auto& context : state.context_references) drain_device(context.first);
    for (const auto& graph : state.graphs) {
      if (uses_it(graph.second.work)) flag("L6: unloaded while a graph holds one of its kernels");
    }
    for (const auto& global : library.globals) deallocate(global.second);
    erase_where(state.kernels, [&](const auto& kernel) { return kernel.second.library == handle; });
    state.libraries.erase(handle);
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  return call(__func__, [&] {
    Library& library = find_library(handle);
    require_usable(library);
    const auto has_it = [&](const Module& module) { return module.kernels.count(&output(name)); };
    if (std::none_of(library.modules.begin(), library.modules.end(), has_it)) refuse(CUDA_ERROR_NOT_FOUND);
    output(kernel) = library.handles.try_emplace(name, new_handle<CUkernel>()).first->second;
    driver().kernels[*kernel] = {handle, name, -1};
  });
}

CUresult cuLibraryEnumerateKernels(CUkernel* kernels, unsigned count, CUlibrary handle) {
  return call(__func__, [&] {
    Library& library = find_library(handle);
    for (const auto& [name, code] : module_for(library, 0).kernels) {
      if (count-- == 0) break;
      *kernels = library.handles.try_emplace(name, new_handle<CUkernel>()).first->second;
      driver().kernels[*kernels++] = {handle, name, -1};
    }
  });
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  return call(__func__,
              [&] { output(name) = lookup(driver().kernels, kernel, "L6: not a kernel").name.c_str(); });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary handle, const char* name) {
  return call(__func__, [&] {
    const int device = current_device();
    Library& library = find_library(handle);
    require(address || size, "L3: both outputs are null");
    const CUdeviceptr copy = global_address(library, device, &output(name));
    if (address) *address = copy;
    if (size) *size = module_for(library, device).globals.at(name).size();
  });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel handle) {
  return call(__func__, [&] {
    Kernel kernel = find_kernel(handle);
    kernel.device = current_device();
    code_for(kernel, kernel.device);
    if (find_library(kernel.library).loaded.emplace(kernel.device, kernel.name).second)
      drain_device(kernel.device);
    driver().kernels[output(function) = new_handle<CUfunction>()] = kernel;
  });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel handle, CUdevice device) {
  return call(__func__, [&] {
    const Kernel kernel = find_kernel(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      output(value) = dynamic_shared_limit(kernel, device);
    } else if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) {
      output(value) = code_for(kernel, device).registers;
    } else if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) {
      output(value) = code_for(kernel, device).max_threads();
    } else {
      require(attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, "the double does not know this attribute");
      output(value) = code_for(kernel, device).static_shared_bytes;
    }
  });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle, CUdevice device) {
  return call(__func__, [&] { set_kernel_attribute(find_kernel(handle), device, attribute, value); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call(__func__, [&] {
    const Kernel kernel = find_kernel(function);
    require(kernel.device >= 0, "L4: a CUkernel is passed as a function", CUDA_ERROR_INVALID_HANDLE);
    set_kernel_attribute(kernel, kernel.device, attribute, value);
  });
}
