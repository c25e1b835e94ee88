// Times initializing and launching on GPU 0, beside the driver's module calls that TensorRT-LLM makes.
// usage: against_modules REVERSE_CUBIN [OTHER_CUBIN...]. Only the first, of samples/reverse.cu, is launched.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <devreg.hpp>
#include <fstream>
#include <functional>
#include <iterator>
#include <random>
#include <vector>

#include "driver.h"

namespace {

constexpr int kRounds = 401, kLaunchesPerRound = 200;

struct Module {
  explicit Module(const std::string& image) {
    CU(cuModuleLoadData, &handle, image.c_str());
    CU(cuModuleGetFunction, &function, handle, "kernel_mha");
    shared_bytes = read("smemSize");
    read("kernelType");
    CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes);
  }

  unsigned read(const char* global) const {
    CUdeviceptr address;
    unsigned value;
    CU(cuModuleGetGlobal_v2, &address, nullptr, handle, global);
    CU(cuMemcpyDtoH_v2, &value, address, sizeof value);
    return value;
  }

  CUmodule handle;
  CUfunction function;
  unsigned shared_bytes;
};

// Prints each side's median time for one of `steps`. The sides take turns at random, and `after` is not
// timed.
void compare(const std::string& name, int steps, const std::function<void()>& with_module,
             const std::function<void()>& with_devreg, const std::function<void()>& after) {
  std::mt19937 random(1);
  std::vector<double> times[2];
  for (int round = 0; round < kRounds; ++round) {
    const bool first = random() % 2;
    for (const bool is_devreg : {first, !first}) {
      const auto start = std::chrono::steady_clock::now();
      for (int step = 0; step < steps; ++step) (is_devreg ? with_devreg : with_module)();
      const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
      times[is_devreg].push_back(time.count() / steps);
      after();
    }
  }
  for (std::vector<double>& side : times) std::sort(side.begin(), side.end());
  const double module = times[0][kRounds / 2], devreg = times[1][kRounds / 2];
  std::printf("| %s | %.2f | %.2f | %.2f |\n", name.c_str(), devreg, module, module / devreg);
}

void compare_initializing(const std::string& image) {
  std::vector<Module> modules;
  std::vector<devreg::Cubin> cubins;
  const auto unload = [&] {
    for (const Module& module : modules) CU(cuModuleUnload, module.handle);
    modules.clear();
    cubins.clear();
  };
  compare(
      "initialize, " + std::to_string(image.size()) + " bytes", 1, [&] { modules.emplace_back(image); },
      [&] { cubins.emplace_back(image).initialize(); }, unload);
}

void compare_launching(const std::string& image) {
  const Module module(image);
  const devreg::Cubin cubin(image);
  cubin.initialize();
  CUstream stream;
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  void* nothing = nullptr;
  int count = 0;
  void* arguments[] = {&nothing, &nothing, &count};
  CUlaunchAttribute no_pdl{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
  const CUlaunchConfig config{1, 1, 1, 32, 1, 1, module.shared_bytes, stream, &no_pdl, 1};
  compare(
      "launch", kLaunchesPerRound,
      [&] { CU(cuLaunchKernelEx, &config, module.function, arguments, nullptr); },
      [&] { cubin.launch({1, 1, 1}, {32, 1, 1}, stream, arguments); },
      [&] { CU(cuStreamSynchronize, stream); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: against_modules REVERSE_CUBIN [OTHER_CUBIN...]");
  CUcontext context;
  CU(cuInit, 0);
  CU(cuDevicePrimaryCtxRetain, &context, 0);
  CU(cuCtxSetCurrent, context);
  std::puts("| µs | devreg | modules | modules / devreg |\n|---|--:|--:|--:|");
  for (int index = 1; index < argc; ++index) {
    std::ifstream file(argv[index], std::ios::binary);
    if (!file) throw std::runtime_error("cannot open argument " + std::to_string(index));
    const std::string image(std::istreambuf_iterator<char>(file), {});
    devreg::Cubin(image).initialize();  // which checks it before the driver's module calls see it
    if (index == 1) compare_launching(image);
    compare_initializing(image);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "against_modules: %s\n", error.what());
  return 1;
}
