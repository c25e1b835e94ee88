// A host whose wrapper calls NVRTC as TensorRT-LLM's does, built with devreg's nvrtc.h in front of NVIDIA's.
#include <nvrtc.h>

#include "cache/fixture.h"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

namespace cache {

namespace jit = tensorrt_llm::kernels::jit;
using Unrouted = _nvrtcProgram*;

struct Output {
  nvrtcResult result;
  std::string image, log;
};

template <class Program = nvrtcProgram>
Output compile(const std::vector<const char*>& options, bool wants_ptx = false) {
  const char *header = "#define SCALE (TREE + 2)", *header_name = "scale.h";
  const char* text = "#include <scale.h>\nextern \"C\" __global__ void kernel_mha(float* p) { *p *= SCALE; }";
  Program program;
  EXPECT_EQ(nvrtcCreateProgram(&program, text, nullptr, 1, &header, &header_name), NVRTC_SUCCESS);
  Output output{nvrtcCompileProgram(program, options.size(), options.data()), "", ""};
  size_t size = 0;
  EXPECT_EQ(nvrtcGetProgramLogSize(program, &size), NVRTC_SUCCESS);
  output.log.resize(size);
  EXPECT_EQ(nvrtcGetProgramLog(program, output.log.data()), NVRTC_SUCCESS);
  if (output.result == NVRTC_SUCCESS) {
    EXPECT_EQ(wants_ptx ? nvrtcGetPTXSize(program, &size) : nvrtcGetCUBINSize(program, &size), NVRTC_SUCCESS);
    char* const image = (output.image = std::string(size, ' ')).data();
    EXPECT_EQ(wants_ptx ? nvrtcGetPTX(program, image) : nvrtcGetCUBIN(program, image), NVRTC_SUCCESS);
  }
  EXPECT_EQ(nvrtcDestroyProgram(&program), NVRTC_SUCCESS);
  return output;
}

class NvrtcWrapper : public Test {
 protected:
  NvrtcWrapper() { unsetenv("DEVREG_CACHE_TAG"), unsetenv("DEVREG_NVRTC_LIBRARY"); }

  // A restart of the host. Its key is the same whatever the options are.
  static std::string restart(const std::vector<const char*>& options) {
    const std::string bytes(sizeof(jit::CubinObjKey), '\0');
    const jit::CubinObjKey key(bytes.data(), bytes.size());
    jit::CubinObjRegistry registry;
    jit::CompileEngine engine([&] { return compile(options).image; });
    registry.insertCubinIfNotExists(key, &engine, false);
    return registry.getCubin(key)->devreg().image().str();
  }
};

TEST_F(NvrtcWrapper, TheDirectoryAloneCachesEachKernelThoughTheHostsKeyConfusesThem) {
  support::Warnings warnings;
  const std::vector<const char*> chain{"--no-cache", "-arch=sm_90a", "-DTREE=0"},
      tree{"--no-cache", "-arch=sm_90a", "-DTREE=1"};
  const std::string chain_kernel = compile<Unrouted>(chain).image,
                    tree_kernel = compile<Unrouted>(tree).image;
  ASSERT_TRUE(chain_kernel != tree_kernel);
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(restart(chain) == chain_kernel);
    EXPECT_TRUE(restart(tree) == tree_kernel);
    EXPECT_EQ(files().size(), 2u) << "a second compile would have added an entry";
  }
  EXPECT_EQ(warnings.lines(), std::vector<std::string>());
}

TEST_F(NvrtcWrapper, AFailureHasNvrtcsCodeAndLog) {
  const Output failed = compile({"-arch=sm_90"});
  EXPECT_EQ(failed.result, NVRTC_ERROR_COMPILATION);
  EXPECT_TRUE(support::mentions(failed.log, {"default_program(2)", "TREE"}));
  EXPECT_EQ(compile({"-arch=sm_9"}).result, NVRTC_ERROR_INVALID_OPTION);
}

TEST_F(NvrtcWrapper, TheHostsOwnNvrtcDoesWhatDevregsCannot) {
  EXPECT_TRUE(
      support::mentions(compile({"-arch=compute_89", "-DTREE=0"}, true).image, {".entry kernel_mha"}));
  setenv("DEVREG_NVRTC_LIBRARY", (root / "absent.so").c_str(), 1);
  EXPECT_EQ(compile({"-arch=sm_90", "-DTREE=0"}).image.substr(1, 3), "ELF");
  EXPECT_TRUE(files().empty());
}

TEST_F(NvrtcWrapper, TheHostsOwnNvrtcCompilesWhatAnOlderOneRefuses) {
  if (access(OLDER_NVRTC, R_OK) != 0) GTEST_SKIP() << "./dev test fetches NVRTC 12.9 only on x86-64";
  setenv("DEVREG_NVRTC_LIBRARY", OLDER_NVRTC, 1);
  const char* const needs_13 = "-DTREE=sizeof(char[2 * __CUDACC_VER_MAJOR__ - 25])";
  EXPECT_EQ(compile({"--no-cache", "-arch=sm_90", needs_13}).result, NVRTC_SUCCESS);
  EXPECT_TRUE(files().empty());
  EXPECT_EQ(compile({"-arch=sm_90", "-DTREE=0"}).result, NVRTC_SUCCESS);
  EXPECT_EQ(files().size(), 1u);
}

TEST_F(NvrtcWrapper, AnNvrtcOfALaterMajorVersionThanTheHostsIsNotUsed) {
  devreg::Source source(
      "__global__ void kernel() {}\n#undef __CUDACC_VER_MAJOR__\n#define __CUDACC_VER_MAJOR__ 14" +
          devreg::nvrtc::version_check(),
      "sm_90");
  EXPECT_TRUE(support::throws([&] { devreg::CubinRegistry().insert_source("key", source); },
                              DEVREG_COMPILE_FAILED, {"is older"}));
}

}  // namespace cache
