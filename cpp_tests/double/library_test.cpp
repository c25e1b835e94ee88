#include <fstream>
#include <iterator>

#include "double_test.h"

namespace {

CUlibrary load_sample(const std::string& name) {
  std::ifstream file(DEVREG_SAMPLES "/" + name, std::ios::binary);
  const std::string image(std::istreambuf_iterator<char>(file), {});
  CUlibrary library = nullptr;
  EXPECT_EQ(cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0), 0);
  return library;
}

int read_global(CUlibrary library, const char* name) {
  CUdeviceptr address = 0;
  int value = -1;
  if (const CUresult error = cuLibraryGetGlobal(&address, nullptr, library, name)) return -error;
  cuMemcpyDtoH(&value, address, sizeof value);
  return value;
}

CUresult launch_reverse(CUkernel kernel, unsigned shared_bytes, CUdeviceptr data = 0, int count = 0) {
  const CUlaunchConfig config{1, 1, 1, 32, 1, 1, shared_bytes, nullptr, nullptr, 0};
  void* arguments[] = {&data, &data, &count};
  return cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), arguments, nullptr);
}

}  // namespace

TEST_F(Double, ReadsGlobalsParametersAndArchitectureFromEveryFormat) {
  const struct {
    const char* name;
    int shared_bytes, kernel_type, good_sm, bad_sm;
  } samples[] = {{"small_sm80_abi7.cubin", 4096, 0, 86, 90},   {"large_sm90a_abi7.cubin", 65536, 1, 90, 91},
                 {"small_sm90_abi8.cubin", 4096, 0, 91, 100},  {"large_sm90a_abi8.cubin", 65536, 1, 90, 91},
                 {"large_sm80_sm90.fatbin", 65536, 1, 90, 75}, {"small_compute70.ptx", 4096, 2, 100, 60}};
  for (const auto& sample : samples) {
    SCOPED_TRACE(sample.name);
    cuda_double::Config config;
    config.devices = {{sample.good_sm}, {sample.bad_sm}};
    cuda_double::reset(config);
    const CUlibrary library = load_sample(sample.name);
    CUkernel kernel;
    EXPECT_EQ(cuLibraryGetKernel(&kernel, library, "smemSize"), CUDA_ERROR_NOT_FOUND);
    ASSERT_CU(cuLibraryGetKernel(&kernel, library, "kernel_mha"));
    cuCtxSetCurrent(contexts[1]);
    const bool is_ptx = std::strstr(sample.name, ".ptx");
    EXPECT_EQ(-read_global(library, "smemSize"),
              is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU);
    cuCtxSetCurrent(contexts[0]);
    ASSERT_CU(launch_reverse(kernel, 0, 77, 5));
    EXPECT_EQ(cuda_double::last_launch()->argument<CUdeviceptr>(1), 77u);
    EXPECT_EQ(cuda_double::last_launch()->argument<int>(2), 5);
    EXPECT_EQ(read_global(library, "smemSize"), sample.shared_bytes);
    EXPECT_EQ(read_global(library, "kernelType"), sample.kernel_type);
    EXPECT_EQ(read_global(library, "absent"), -CUDA_ERROR_NOT_FOUND);
    EXPECT_BREAKS("", cuLibraryUnload(library));
  }
}

TEST_F(Double, GrantsLargeSharedMemoryToOneDeviceAtATime) {
  const CUlibrary library = load_sample("large_sm90a_abi8.cubin");
  CUkernel kernel;
  ASSERT_CU(cuLibraryGetKernel(&kernel, library, "kernel_mha"));
  ASSERT_CU(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536, kernel, 1));
  EXPECT_EQ(launch_reverse(kernel, 65536), CUDA_ERROR_INVALID_VALUE);
  cuCtxSetCurrent(contexts[1]);
  EXPECT_EQ(launch_reverse(kernel, 65536), CUDA_SUCCESS);
  ASSERT_CU(cuLibraryUnload(library));
  EXPECT_BREAKS("L6", launch_reverse(kernel, 0));
}

TEST_F(Double, RunsAnEmulatedKernelAndKeepsReportingItsFault) {
  cuda_double::emulate("kernel_mha", cuda_double::reverse_kernel);
  const CUlibrary library = load_sample("small_sm90_abi8.cubin");
  CUkernel kernel;
  CUdeviceptr memory;
  std::array<int, 3> data{1, 2, 3};
  ASSERT_CU(cuLibraryGetKernel(&kernel, library, "kernel_mha"));
  ASSERT_CU(cuMemAlloc(&memory, sizeof data));
  ASSERT_CU(cuMemcpyHtoD(memory, &data, sizeof data));
  ASSERT_CU(launch_reverse(kernel, 4096, memory, 3));
  ASSERT_CU(cuMemcpyDtoH(&data, memory, sizeof data));
  EXPECT_EQ(data, (std::array<int, 3>{3, 2, 1}));

  ASSERT_CU(launch_reverse(kernel, 16, memory, 3));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemFree(memory), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuLibraryUnload(library), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Double, CountsStaticSharedMemoryInEveryFormatAndLetsAFunctionOverrideItsKernel) {
  constexpr auto kDynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  for (const char* name :
       {"toolbox_sm90.cubin", "toolbox_compute80.ptx", "toolbox_lz4.fatbin", "toolbox_zstd.fatbin"}) {
    SCOPED_TRACE(name);
    const CUlibrary library = load_sample(name);
    CUkernel kernel;
    CUfunction function;
    ASSERT_CU(cuLibraryGetKernel(&kernel, library, "_Z5stagePij"));
    EXPECT_EQ(launch_reverse(kernel, 32 << 10), CUDA_SUCCESS);
    EXPECT_EQ(launch_reverse(kernel, (32 << 10) + 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cuKernelSetAttribute(kDynamic, (211 << 10) + 1, kernel, 0), CUDA_ERROR_INVALID_VALUE);
    ASSERT_CU(cuKernelGetFunction(&function, kernel));
    ASSERT_CU(cuFuncSetAttribute(function, kDynamic, 64 << 10));
    ASSERT_CU(cuKernelSetAttribute(kDynamic, 211 << 10, kernel, 0));
    EXPECT_EQ(launch_reverse(kernel, 64 << 10), CUDA_SUCCESS);
    EXPECT_EQ(launch_reverse(kernel, 65 << 10), CUDA_ERROR_INVALID_VALUE);
    ASSERT_CU(cuCtxSynchronize());
    ASSERT_CU(cuLibraryUnload(library));
  }
}

TEST_F(Double, HoldsClustersToTheGridTheSourceAndTheArchitecture) {
  const char* ptx =
      ".version 8.0\n.target sm_80\n.entry free() { ret; }\n.entry pairs() .reqnctapercluster 2, 1, 1 { ret; "
      "}";
  CUlibrary library;
  ASSERT_CU(cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  const auto launch = [&](const char* name, unsigned blocks, unsigned cluster) {
    CUkernel kernel;
    cuLibraryGetKernel(&kernel, library, name);
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
    attribute.value.clusterDim = {cluster, 1, 1};
    const CUlaunchConfig config{blocks, 1, 1, 32, 1, 1, 0, nullptr, &attribute, cluster != 0};
    return cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), nullptr, nullptr);
  };
  EXPECT_EQ(launch("free", 16, 8), CUDA_SUCCESS);
  EXPECT_EQ(launch("free", 18, 9), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  EXPECT_EQ(launch("pairs", 4, 0), CUDA_SUCCESS);
  EXPECT_EQ(launch("pairs", 3, 0), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  EXPECT_EQ(launch("pairs", 4, 4), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  cuda_double::Config config;
  config.devices[0].sm = 89;
  cuda_double::reset(config);
  EXPECT_EQ(launch("free", 4, 2), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  ASSERT_CU(cuLibraryUnload(library));
}

TEST_F(Double, ReadsMembersThatWereCompressedTogether) {
  cuda_double::Config config;
  config.devices[0].sm = 103;
  cuda_double::reset(config);
  const CUlibrary library = load_sample("toolbox_grouped.fatbin");
  EXPECT_EQ(read_global(library, "stageSize"), 40 << 10);
  ASSERT_CU(cuLibraryUnload(library));
}
