// Times loading and launching on GPU 0, beside the driver's own calls.
// usage: against_driver [--launch REVERSE_CUBIN] FILE...
//
// A cubin with `kernel_mha`, such as an XQA kernel, is initialized beside the calls that TensorRT-LLM makes.
// Any other file is a library, whose fatbins are each loaded up to a first kernel; with no GPU, they are only
// checked. What is launched is a cubin of samples/reverse.cu, since its arguments are known.
#include <elf.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <devreg.hpp>
#include <fstream>
#include <functional>
#include <iterator>
#include <mutex>
#include <random>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "driver.h"

namespace {

constexpr int kRounds = 401, kLibraryRounds = 11, kLaunchesPerRound = 200;

CUlibrary load(const void* image) {
  CUlibrary library;
  CU(cuLibraryLoadData, &library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
  return library;
}

// What TensorRT-LLM's CubinObj does.
struct Original {
  explicit Original(const std::string& content) : image(content), library(load(image.c_str())) {
    CU(cuLibraryGetKernel, &kernel, library, "kernel_mha");
    shared_bytes = read("smemSize");
    read("kernelType");
    if (shared_bytes < 46 * 1024) return;
    CU(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes, kernel, 0);
  }

  unsigned read(const char* global) const {
    CUdeviceptr address;
    unsigned value;
    CU(cuLibraryGetGlobal, &address, nullptr, library, global);
    CU(cuMemcpyDtoH_v2, &value, address, sizeof value);
    return value;
  }

  std::string image;
  CUlibrary library;
  CUkernel kernel;
  unsigned shared_bytes;
};

using Step = std::function<void()>;

// Prints each side's median time for one of `steps`. The sides take turns at random, and `after` is not
// timed.
void compare(const std::string& name, int rounds, int steps, const Step& baseline, const Step& with_devreg,
             const Step& after) {
  std::mt19937 random(1);
  std::vector<double> times[2];
  for (int round = 0; round < rounds; ++round) {
    const bool first = random() % 2;
    for (const bool is_devreg : {first, !first}) {
      const auto start = std::chrono::steady_clock::now();
      for (int step = 0; step < steps; ++step) (is_devreg ? with_devreg : baseline)();
      const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
      times[is_devreg].push_back(time.count() / steps);
      after();
    }
  }
  for (std::vector<double>& side : times) std::sort(side.begin(), side.end());
  const double theirs = times[0][rounds / 2], ours = times[1][rounds / 2];
  std::printf("| %s | %.2f | %.2f | %.2f |\n", name.c_str(), ours, theirs, ours / theirs);
}

void compare_initializing(const std::string& image) {
  std::vector<Original> originals;
  std::vector<devreg::Cubin> cubins;
  const auto unload = [&] {
    for (const Original& original : originals) CU(cuLibraryUnload, original.library);
    originals.clear();
    cubins.clear();
  };
  compare(
      "initialize, " + std::to_string(image.size()) + " bytes", kRounds, 1,
      [&] { originals.emplace_back(image); }, [&] { cubins.emplace_back(image).initialize(); }, unload);
}

void compare_launching(const std::string& image) {
  const std::unordered_map<int, Original> originals{{1, Original(image)}};
  std::mutex mutex;
  devreg::TypedRegistry<int> registry;
  registry.insert_compiled(1, [&] { return devreg::Cubin(image); }, true);
  CUstream stream;
  CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  void* nothing = nullptr;
  int count = 0;
  void* arguments[] = {&nothing, &nothing, &count};
  const auto launch_original = [&] {
    const Original& original = (std::lock_guard(mutex), originals.at(1));
    CUlaunchAttribute no_pdl{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
    const CUlaunchConfig config{1, 1, 1, 32, 1, 1, original.shared_bytes, stream, &no_pdl, 1};
    CU(cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(original.kernel), arguments, nullptr);
  };
  compare(
      "getCubin and launch", kRounds, kLaunchesPerRound, launch_original,
      [&] { registry.find(1)->launch({1, 1, 1}, {32, 1, 1}, stream, arguments); },
      [&] { CU(cuStreamSynchronize, stream); });
}

std::vector<std::string_view> fatbins_in(std::string_view file) {
  constexpr std::string_view kStart("\x50\xed\x55\xba\x01\x00\x10\x00", 8);
  std::vector<std::string_view> fatbins;
  for (size_t at = 0; (at = file.find(kStart, at)) != file.npos && file.size() - at > 16;) {
    uint64_t body;
    std::memcpy(&body, &file[at + 8], sizeof body);
    const bool fits = body <= file.size() - at - 16;
    if (fits) fatbins.push_back(file.substr(at, 16 + body));
    at += 16 + (fits ? body : 0);
  }
  if (fatbins.empty()) throw std::runtime_error("a file is neither a cubin nor a library with fatbins");
  return fatbins;
}

// Empty if it has no kernel for this GPU. Needs driver 12.4.
std::string first_kernel(std::string_view fatbin) try {
  const CUlibrary library = load(std::string(fatbin).c_str());
  const std::shared_ptr<void> unload(nullptr, [&](void*) { CU(cuLibraryUnload, library); });
  CUkernel kernel = nullptr;
  CUfunction function;
  const char* name;
  CU(cuLibraryEnumerateKernels, &kernel, 1, library);
  if (!kernel) return "";
  CU(cuKernelGetFunction, &function, kernel);
  CU(cuKernelGetName, &name, kernel);
  return name;
} catch (const std::runtime_error&) {
  return "";
}

void compare_loading(const std::vector<std::string_view>& all) {
  std::vector<std::pair<std::string_view, std::string>> fatbins;
  for (const std::string_view fatbin : all) {
    if (const std::string name = first_kernel(fatbin); !name.empty()) fatbins.emplace_back(fatbin, name);
  }
  if (fatbins.empty()) throw std::runtime_error("a library has no kernel that this driver lists for GPU 0");
  std::vector<std::string> copies;
  std::vector<CUlibrary> libraries;
  std::vector<devreg::Cubin> cubins;
  const auto with_driver = [&] {
    for (const auto& [fatbin, name] : fatbins) {
      CUkernel kernel;
      CUfunction function;
      libraries.push_back(load(copies.emplace_back(fatbin).c_str()));
      CU(cuLibraryGetKernel, &kernel, libraries.back(), name.c_str());
      CU(cuKernelGetFunction, &function, kernel);
    }
  };
  const auto with_devreg = [&] {
    for (const auto& [fatbin, name] : fatbins) {
      const DevregCubinOptions names{sizeof names, name.c_str(), "", ""};
      cubins.emplace_back(fatbin, &names).initialize();
    }
  };
  compare("load " + std::to_string(fatbins.size()) + " fatbins", kLibraryRounds, 1, with_driver, with_devreg,
          [&] {
            for (const CUlibrary library : libraries) CU(cuLibraryUnload, library);
            libraries.clear(), copies.clear(), cubins.clear();
          });
}

// With no GPU, initializing stops where it would call the driver. The baseline is one copy of each image,
// into memory that is already mapped.
void compare_checking(const std::vector<std::string_view>& fatbins) {
  const std::vector<devreg::Cubin> cubins(fatbins.begin(), fatbins.end());
  std::vector<std::string> copies(fatbins.begin(), fatbins.end());
  const auto check = [&] {
    for (const devreg::Cubin& cubin : cubins) {
      if (CubinObj_initialize(cubin.handle()) != DEVREG_UNAVAILABLE)
        throw std::runtime_error(devreg_last_error());
    }
  };
  compare(
      "check " + std::to_string(fatbins.size()) + " fatbins, against a copy", kLibraryRounds, 1,
      [&] { std::copy(fatbins.begin(), fatbins.end(), copies.begin()); }, check, [] {});
}

bool start_gpu() try {
  CUcontext context;
  CU(cuInit, 0);
  CU(cuDevicePrimaryCtxRetain, &context, 0);
  CU(cuCtxSetCurrent, context);
  return true;
} catch (const std::runtime_error& error) {
  std::fprintf(stderr, "against_driver: no GPU: %s\n", error.what());
  return false;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: against_driver [--launch REVERSE_CUBIN] FILE...");
  const bool has_gpu = start_gpu();
  std::puts("| µs | devreg | baseline | devreg / baseline |\n|---|--:|--:|--:|");
  for (int index = 1; index < argc; ++index) {
    const bool launches = argv[index] == std::string("--launch") && index + 1 < argc;
    index += launches;
    std::ifstream file(argv[index], std::ios::binary);
    if (!file) throw std::runtime_error("cannot open argument " + std::to_string(index));
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    constexpr size_t kElfMachine = 18;
    if (bytes.size() > kElfMachine && bytes[kElfMachine] == static_cast<char>(EM_CUDA)) {
      const devreg::Cubin cubin(bytes);
      cubin.initialize();  // which checks it before the driver's own calls see it
      (launches ? compare_launching : compare_initializing)(bytes);
    } else {
      (has_gpu ? compare_loading : compare_checking)(fatbins_in(bytes));
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "against_driver: %s\n", error.what());
  return 1;
}
