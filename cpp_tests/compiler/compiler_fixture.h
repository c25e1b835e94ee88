// Compiles with the real NVRTC, into a fresh cache.
#pragma once

#include <dlfcn.h>

#include "cache/fixture.h"

namespace compiler {

using namespace cache;

#define REQUIRE_NVRTC(path) \
  if (access(path, R_OK) != 0) GTEST_SKIP() << path << " is missing; ./dev test fetches it on x86-64"

class Test : public cache::Test {
 protected:
  Test() {
    setenv("DEVREG_NVRTC_LIBRARY", NVRTC_13_5, 1);
    setenv("DEVREG_CUDA_LIBRARY", CUDA_DOUBLE, 1);
    unsetenv("DEVREG_CACHE_TAG");
    unsetenv("DEVREG_COMPILE_IN_PROCESS");
  }

  Start compile(const devreg::Source& source) const {
    return observe("key", [&](devreg::CubinRegistry& registry) { registry.insert_source("key", source); });
  }

  // A kernel with the global `answer`.
  static devreg::Source answering(const std::string& expression, const std::string& before = "") {
    return {before + "\n__device__ int answer = " + expression + ";\n" +
                "extern \"C\" __global__ void kernel_mha(int* out) { *out = answer; }\n",
            "sm_90"};
  }

  static devreg::Source cub_kernel() {
    devreg::Source source(read_file(CUB_KERNEL), "sm_90");
    source.options = {"-I" CUDA_INCLUDE, "-I" CCCL_INCLUDE, "-I" CCCL_INCLUDE "/cccl"};
    return source;
  }

  static bool answers(const Start& start, int32_t answer) {
    return start.image.find(std::string(reinterpret_cast<const char*>(&answer), sizeof answer)) !=
           std::string::npos;
  }

  static bool is_open(const char* library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }
};

class EachVersion : public Test, public testing::WithParamInterface<size_t> {
 protected:
  void SetUp() override {
    const char* const libraries[] = {NVRTC_12_1, NVRTC_12_9, NVRTC_13_0, NVRTC_13_5};
    REQUIRE_NVRTC(libraries[GetParam()]);
    setenv("DEVREG_NVRTC_LIBRARY", libraries[GetParam()], 1);
  }
};

// The sanitizers see only devreg's code, which is the same for every version.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline const auto kVersions = testing::Range<size_t>(3, 4);
#else
inline const auto kVersions = testing::Range<size_t>(0, 4);
#endif

inline std::string version_name(const testing::TestParamInfo<size_t>& info) {
  const char* const names[] = {"12_1", "12_9", "13_0", "13_5"};
  return names[info.param];
}

}  // namespace compiler
