// The little of CUDA that this runtime needs itself. It is found at run time, so the example builds anywhere.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

// GPU 0 if there is one. Otherwise the host, whose memory stands in for a device's.
class Device {
 public:
  Device() {
    const char* const file = std::getenv("DEVREG_CUDA_LIBRARY");
    driver_ = dlopen(file && *file ? file : "libcuda.so.1", RTLD_NOW);
    void* context = nullptr;
    gpu_ = driver_ && call("cuInit", 0) == 0 && call("cuDevicePrimaryCtxRetain", &context, 0) == 0;
    if (gpu_) require("cuCtxSetCurrent", context);
  }
  Device(const Device&) = delete;
  ~Device() {
    if (!gpu_) return;
    call("cuCtxSetCurrent", nullptr);
    call("cuDevicePrimaryCtxRelease_v2", 0);
  }

  bool is_gpu() const { return gpu_; }

  void upload(void* to, const void* from, size_t size) const { copy("cuMemcpyHtoD_v2", to, from, size); }
  void download(void* to, const void* from, size_t size) const { copy("cuMemcpyDtoH_v2", to, from, size); }

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, name));
    return function ? function(arguments...) : -1;
  }

  template <class... Arguments>
  void require(const char* name, Arguments... arguments) const {
    if (const int code = call(name, arguments...))
      throw std::runtime_error(name + (" gave " + std::to_string(code)));
  }

  void copy(const char* name, void* to, const void* from, size_t size) const {
    if (!gpu_) return static_cast<void>(std::memcpy(to, from, size));
    require("cuCtxSynchronize");
    require(name, to, from, size);
    require("cuCtxSynchronize");
  }

  void* driver_;
  bool gpu_;
};
