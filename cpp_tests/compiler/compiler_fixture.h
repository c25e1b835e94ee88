// A process keeps the NVRTC that it opens, so these tests compile only in new processes.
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
    setenv("DEVREG_NVRTC_LIBRARY", NVRTC_NEWEST, 1);
    setenv("DEVREG_CUDA_LIBRARY", CUDA_DOUBLE, 1);
    unsetenv("DEVREG_CACHE_TAG");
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

  static bool answers(const Start& start, int32_t answer) {
    return start.image.find(std::string(reinterpret_cast<const char*>(&answer), sizeof answer)) !=
           std::string::npos;
  }

  static bool is_open(const char* library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }
};

}  // namespace compiler
