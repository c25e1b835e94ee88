#include "on_device.h"
#include "support/testing.h"

using namespace support;
using devreg::Cubin;
using devreg::CubinRegistry;

namespace {

constexpr const char* kSmall = "small_sm90_abi8.cubin";
constexpr const char* kLarge = "large_sm90a_abi8.cubin";
constexpr const char* kFatbin = "large_sm80_sm90.fatbin";
constexpr const char* kPtx = "small_compute70.ptx";

void launch_on(CUstream stream, const Cubin& cubin, uint64_t flags = 0) {
  void* data = nullptr;
  int count = 7;
  void* arguments[] = {&data, &data, &count};
  cubin.launch({2, 3, 4}, {32, 2, 1}, stream, arguments, flags);
  cuStreamSynchronize(stream);
}

cuda_double::Config with_second_device(cuda_double::Device second) {
  cuda_double::Config config;
  config.devices[1] = second;
  return config;
}

}  // namespace

using Loading = cuda_double::Test;

TEST_F(Loading, EveryKindOfImageGivesItsGlobalsWithOrWithoutAContext) {
  cuda_double::reset(with_second_device({80}));
  for (const auto& [name, smem_size, kernel_type] : {std::tuple{kSmall, 4096u, 0},
                                                     {"small_sm80_abi7.cubin", 4096u, 0},
                                                     {"large_sm90a_abi7.cubin", 65536u, 1},
                                                     {kLarge, 65536u, 1},
                                                     {kFatbin, 65536u, 1},
                                                     {kPtx, 4096u, 2}}) {
    SCOPED_TRACE(name);
    const Cubin cubin(sample(name));
    EXPECT_FALSE(cubin.is_initialized());
    cubin.initialize();
    EXPECT_TRUE(cubin.is_initialized());
    EXPECT_EQ(cubin.shared_memory_size(), smem_size);
    EXPECT_EQ(cubin.kernel_type(), kernel_type);
    EXPECT_TRUE(cuda_double::context_stack().empty());
  }
  const OnDevice gpu(1);
  Cubin(sample(kFatbin)).initialize();
  EXPECT_EQ(cuda_double::context_stack(), std::vector<CUcontext>{gpu.context});
}

TEST_F(Loading, ALaunchOnlyAsksAboutACaptureAndPassesEverythingOn) {
  const OnDevice gpu(0);
  const Cubin cubin(sample(kLarge));
  EXPECT_TRUE(throws([&] { launch_on(gpu.stream, cubin); }, DEVREG_INVALID_ARGUMENT, {"initialized"}));
  cubin.initialize();
  for (const bool pdl : {false, true}) {
    const int before = cuda_double::calls();
    launch_on(gpu.stream, cubin, pdl ? DEVREG_LAUNCH_PDL : 0);
    EXPECT_EQ(cuda_double::calls() - before, 3)
        << "the question, the launch, and the test's own synchronisation";
    const cuda_double::Launch launch = *cuda_double::last_launch();
    EXPECT_EQ(launch.grid, (std::array{2u, 3u, 4u}));
    EXPECT_EQ(launch.block, (std::array{32u, 2u, 1u}));
    EXPECT_EQ(launch.stream, gpu.stream);
    EXPECT_EQ(launch.shared_bytes, 65536u);
    EXPECT_EQ(launch.argument<int>(2), 7);
    EXPECT_EQ(launch.programmatic_dependent_launch, pdl);
  }
  EXPECT_TRUE(throws([&] { launch_on(gpu.stream, cubin, 2); }, DEVREG_INVALID_ARGUMENT, {"flags 0x2"}));
}

// https://github.com/NVIDIA/TensorRT-LLM/issues/15537
TEST_F(Loading, ALargeKernelInitializedOnOneGpuLaunchesOnAnother) {
  const OnDevice second(1), first(0);
  const Cubin cubin(sample(kLarge));
  cubin.initialize();
  launch_on(second.stream, cubin);
  EXPECT_EQ(cuda_double::last_launch()->device, 1);
}

TEST_F(Loading, AGpuWithTooLittleSharedMemoryFailsOnlyItsOwnLaunches) {
  cuda_double::reset(with_second_device({90, 48 << 10}));
  const OnDevice small(1);
  const Cubin cubin(sample(kLarge));
  EXPECT_TRUE(throws([&] { cubin.initialize(); }, DEVREG_DRIVER_ERROR, {"GPU 1 refuses 65536 bytes"}));
  const OnDevice large(0);
  cubin.initialize();
  launch_on(nullptr, cubin);
  EXPECT_TRUE(
      throws([&] { launch_on(small.stream, cubin); }, DEVREG_DRIVER_ERROR, {"GPU 1 refuses 65536 bytes"}));
}

TEST_F(Loading, AGpuThatRefusedOnceIsPreparedByItsFirstLaunch) {
  const OnDevice second(1), first(0);
  const Cubin cubin(sample(kLarge));
  cuda_double::fail("cuKernelSetAttribute", CUDA_ERROR_OUT_OF_MEMORY, 2);
  cubin.initialize();
  launch_on(second.stream, cubin);
  EXPECT_EQ(cuda_double::last_launch()->device, 1);
}

TEST_F(Loading, AnImageForAnotherArchitectureFailsAtInitialize) {
  const auto is_refused = [] {
    return throws([] { Cubin(sample("small_sm80_abi7.cubin")).initialize(); }, DEVREG_DRIVER_ERROR,
                  {"CUDA_ERROR_NO_BINARY_FOR_GPU (209)"});
  };
  EXPECT_TRUE(is_refused()) << "no GPU suits";
  cuda_double::reset(with_second_device({80}));
  const OnDevice gpu(0);
  EXPECT_TRUE(is_refused()) << "the current GPU does not suit";
}

TEST_F(Loading, WhicheverCallFailsNothingLeaksAndARetryWorks) {
  const OnDevice gpu(0);
  const cuda_double::Resources before = cuda_double::live();
  for (const char* call : {"cuLibraryLoadData", "cuDeviceGetAttribute", "cuKernelGetAttribute",
                           "cuLibraryGetKernel", "cuCtxGetCurrent", "cuCtxGetDevice", "cuKernelGetFunction",
                           "cuDeviceGetCount", "cuDeviceGet", "cuKernelSetAttribute"}) {
    const Cubin cubin(sample(kFatbin));
    cuda_double::fail(call, 5000);  // a code of the future
    EXPECT_TRUE(failed(CubinObj_initialize(cubin.handle()), DEVREG_DRIVER_ERROR, {call, "5000"}));
    EXPECT_EQ(devreg_last_error_code(), 5000);
    EXPECT_FALSE(cubin.is_initialized());
    EXPECT_EQ(cuda_double::live(), before) << call;
    cubin.initialize();
  }
}

TEST_F(Loading, TheDriverNeverSeesATruncatedOrForeignImage) {
  const auto refused = [](const std::string& image, std::initializer_list<std::string> parts) {
    return failed(CubinObj_initialize(Cubin(image).handle()), DEVREG_BAD_DATA, parts);
  };
  for (const char* name : {kSmall, "small_sm80_abi7.cubin", kFatbin, kPtx}) {
    const std::string image = sample(name);
    const size_t end = name == kPtx ? image.rfind('}') + 1 : image.size();
    for (size_t size = 0; size < end; ++size) {
      // PTX that stops between two declarations is whole, though it lacks the kernel.
      if (name == kPtx && size > image.find(';') && size < image.find(".entry") + 6) continue;
      ASSERT_TRUE(refused(image.substr(0, size), {})) << name << " " << size;
    }
    EXPECT_TRUE(refused(image.substr(0, end - 1), {"truncated"}));
  }
  EXPECT_TRUE(refused(sample(kSmall).replace(18, 1, "\x3e"), {"machine 62"}));
  EXPECT_TRUE(refused("PK\x03\x04 an archive", {"no cubin, fatbin or PTX", "504b0304"}));
  EXPECT_TRUE(refused("\xb1\x43\x62\x46 and a pointer", {"fatbin wrapper"}));
  EXPECT_EQ(cuda_double::calls("cuLibraryLoadData"), 0);
}

TEST_F(Loading, NamesAreOptionsAndAWrongOneIsReported) {
  std::string image = sample(kPtx);
  for (size_t at; (at = image.find("kernel_mha")) != std::string::npos;) image.replace(at, 10, "reverse");
  EXPECT_TRUE(
      throws([&] { Cubin(image).initialize(); }, DEVREG_DRIVER_ERROR, {"kernel \"kernel_mha\"", "500"}));

  auto names = devreg::detail::sized<DevregCubinOptions>();
  names.kernel_name = "reverse";
  names.smem_size_name = "";
  names.kernel_type_name = "smemSize";
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.cubin_options = &names;
  CubinRegistry registry(&options);
  registry.insert_compiled("key", [&] { return Cubin(image); }, true);
  EXPECT_EQ(registry.find("key")->shared_memory_size(), 0u);
  EXPECT_EQ(registry.find("key")->kernel_type(), 4096);

  names.smem_size_name = "absent";
  EXPECT_TRUE(
      throws([&] { Cubin(sample(kSmall), &names).initialize(); }, DEVREG_BAD_DATA, {"no global \"absent\""}));
  names.smem_size_name = "kernelType";
  EXPECT_TRUE(
      throws([&] { Cubin(sample(kSmall), &names).initialize(); }, DEVREG_BAD_DATA, {"\"kernelType\" is 0"}));
}

TEST_F(Loading, RacingThreadsLoadOnce) {
  const Cubin cubin(sample(kSmall));
  cuda_double::on_call("cuLibraryLoadData", linger);
  together(8, [&](int) { cubin.initialize(); });
  EXPECT_EQ(cuda_double::calls("cuLibraryLoadData"), 1);
}

TEST_F(Loading, InsertAndMergeAlsoLoadAnEntryThatWasThere) {
  CubinRegistry registry, other;
  for (const char* key : {"inserted", "merged", "neither"}) registry.insert(key, Cubin(sample(kSmall)));
  for (const char* key : {"merged", "new"}) other.insert(key, Cubin(sample(kLarge)));
  registry.insert_compiled("inserted", []() -> Cubin { throw HostException(); }, true);
  registry.merge(other, true);
  for (const char* key : {"inserted", "merged", "new"})
    EXPECT_TRUE(registry.find(key)->is_initialized()) << key;
  EXPECT_EQ(registry.find("merged")->shared_memory_size(), 4096u);
  EXPECT_FALSE(registry.find("neither")->is_initialized());
  EXPECT_FALSE(other.find("new")->is_initialized());
}

TEST_F(Loading, AFailedLoadAddsNothingToTheRegistry) {
  CubinRegistry registry, other;
  other.insert("good", Cubin(sample(kSmall)));
  other.insert("bad", Cubin(sample(kSmall).substr(0, 2000)));
  EXPECT_TRUE(throws([&] { registry.merge(other, true); }, DEVREG_BAD_DATA, {"cubin 626164", "truncated"}));
  EXPECT_TRUE(
      throws([&] { registry.insert_compiled("bad", [] { return Cubin("junk"); }, true); }, DEVREG_BAD_DATA));
  EXPECT_EQ(registry.stats().entries, 0u);
  EXPECT_EQ(cuda_double::live("libraries"), 0);
}

TEST_F(Loading, AClonesEntriesStayLoadedUntilTheLastUserGoes) {
  const OnDevice gpu(0);
  CubinRegistry registry;
  registry.insert_compiled("key", [] { return Cubin(sample(kLarge)); }, true);
  CubinRegistry clone = registry.clone();
  registry.clear();
  launch_on(gpu.stream, *clone.find("key"));
  EXPECT_EQ(cuda_double::calls("cuLibraryLoadData"), 1);
  clone.clear();
  EXPECT_EQ(cuda_double::live("libraries"), 0);
}

TEST_F(Loading, LoadingAndUnloadingLeaveACaptureIntact) {
  const OnDevice gpu(0);
  ASSERT_EQ(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
  for (const char* name : {kLarge, kFatbin, kPtx}) Cubin(sample(name)).initialize();
  EXPECT_EQ(cuStreamEndCapture(gpu.stream, nullptr), CUDA_SUCCESS);
}

// https://github.com/NVIDIA/TensorRT-LLM/pull/5133
TEST_F(Loading, ADriverThatIsShuttingDownIsNoFaultButAnotherFailedUnloadIsLogged) {
  allow_leaks();
  Warnings warnings;
  for (const CUresult code : {CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_ILLEGAL_ADDRESS}) {
    cuda_double::clear_faults();
    const Cubin cubin(sample(kSmall));
    cubin.initialize();
    cuda_double::fail_always(cuda_double::kEveryCall, code);
  }
  ASSERT_EQ(warnings.lines().size(), 1u);
  EXPECT_TRUE(mentions(warnings.lines()[0], {"cuLibraryUnload", "700"}));
}
