// A manager on the packed CUDA allocator, on the driver double.
#pragma once

#include <algorithm>

#include "support/double/fixture.h"
#include "support/testing.h"

namespace packed {

using support::failed;
using support::throws;

constexpr size_t kMiB = 1 << 20;

// Holds both GPUs' contexts, as a host does.
class Packed : public cuda_double::Test {
 protected:
  Packed() {
    cuInit(0);
    for (const int gpu : {0, 1}) cuDevicePrimaryCtxRetain(&contexts_[gpu], gpu);
  }
  ~Packed() override {
    EXPECT_EQ(Om2VarManager_Finalize(manager.handle()), DEVREG_OK);
    for (const int gpu : {0, 1}) {
      EXPECT_EQ(devreg::allocator_stats(devreg_allocator_cuda_packed(), gpu).held_bytes, 0u);
      cuDevicePrimaryCtxRelease(gpu);
    }
  }

  static void use_gpus_of(size_t bytes) {
    cuda_double::Config config;
    for (cuda_double::Device& device : config.devices) device.memory_bytes = bytes;
    config.fills_with_junk = bytes < 1024 * kMiB;
    cuda_double::reset(config);
  }

  void on_gpu(int gpu, const std::function<void()>& work) const {
    cuCtxPushCurrent(contexts_[gpu]);
    work();
    cuCtxPopCurrent(nullptr);
  }

  // By the driver's account.
  size_t used(int gpu = 0) const {
    size_t free = 0, total = 0;
    on_gpu(gpu, [&] { cuMemGetInfo(&free, &total); });
    return total - free;
  }

  // The double's device memory is host memory, and faults where nothing is mapped.
  char* load(const std::string& key, int gpu, size_t size) {
    const auto fill = [&](void* to, size_t) { ++loads, std::memset(to, key[0], size); };
    return static_cast<char*>(manager.get_or_load(key, gpu, size, fill));
  }
  bool is_intact(const std::string& key, int gpu, size_t size) const {
    return manager.is_loaded(key, gpu) &&
           std::memcmp(manager.find(key, gpu), std::string(size, key[0]).data(), size) == 0;
  }

  // Several pieces on two GPUs, with variables that share one and that span two.
  struct Weight {
    const char* key;
    int gpu;
    size_t size;
  };
  static constexpr Weight kModel[] = {{"a", 0, 1000}, {"b", 0, 3 * kMiB}, {"c", 0, 7}, {"d", 1, kMiB}};
  void load_model() {
    for (const auto& [key, gpu, size] : kModel) load(key, gpu, size);
  }
  bool model_is_intact() const {
    return std::all_of(std::begin(kModel), std::end(kModel),
                       [&](const Weight& weight) { return is_intact(weight.key, weight.gpu, weight.size); });
  }

  // Calls `attempt(fault)` for each driver call that `measured` makes.
  static void for_each_call(const std::function<void()>& measured,
                            const std::function<void(const cuda_double::Fault&)>& attempt) {
    const size_t before = cuda_double::call_history().size();
    measured();
    const std::vector<std::string> history = cuda_double::call_history();
    std::map<std::string, int> seen;
    for (size_t index = before; index < history.size() && !HasFailure(); ++index) {
      const std::string& name = history[index];
      const int occurrence = ++seen[name];
      SCOPED_TRACE(name + " " + std::to_string(occurrence));
      // Nothing could be tidy after these unless they take effect as they fail.
      const bool undoes = name == "cuCtxPopCurrent" || name == "cuStreamDestroy" || name == "cuMemFreeHost" ||
                          (name == "cuThreadExchangeStreamCaptureMode" && occurrence % 2 == 0);
      attempt({name, 5000, occurrence, false, undoes});
    }
  }

  devreg::VarManager manager{devreg_allocator_cuda_packed()};
  int loads = 0;

 private:
  CUcontext contexts_[2];
};

}  // namespace packed
