// Kernels and globals by name. What also holds on a GPU is in hardware/any_kernel_test.cpp.
#include <utility>

#include "on_device.h"
#include "support/testing.h"

using namespace support;
using devreg::Cubin;

namespace {

constexpr const char* kToolboxCubin = "toolbox_sm90.cubin";
constexpr const char* kToolboxFatbin = "toolbox_zstd.fatbin";
constexpr const char* kToolboxPtx = "toolbox_compute80.ptx";

Cubin initialized(const char* image, const char* kernel = "", const char* smem_size = nullptr) {
  const DevregCubinOptions names{sizeof names, kernel, smem_size, nullptr};
  Cubin cubin(sample(image), &names);
  cubin.initialize();
  return cubin;
}

void use_gpus(std::vector<cuda_double::Device> devices) {
  cuda_double::Config config;
  config.devices = std::move(devices);
  cuda_double::reset(config);
}

uint64_t zero = 0;
void* zeros[] = {&zero, &zero};

cuda_double::Launch run(devreg::Kernel kernel, uint32_t shared_memory = 0, CUstream stream = nullptr) {
  kernel.launch({1, 1, 1}, {32, 1, 1}, shared_memory, stream, zeros);
  cuStreamSynchronize(stream);
  return *cuda_double::last_launch();
}

}  // namespace

using Kernels = cuda_double::Test;

TEST_F(Kernels, AreFoundByTheirSourcesNamesInEveryKindOfImageAfterABlob) {
  const OnDevice gpu(0);
  const DevregCubinOptions names{sizeof names, "ops::scale<float,4>", nullptr, nullptr};
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.cubin_options = &names;
  for (const char* image : {kToolboxCubin, kToolboxFatbin, "toolbox_lz4.fatbin", kToolboxPtx}) {
    devreg::CubinRegistry writer;
    writer.insert("key", Cubin(sample(image)));
    const auto reader = devreg::CubinRegistry::deserialize(writer.serialize().str(), &options);
    const Cubin& cubin = *reader.find("key");
    EXPECT_TRUE(throws([&] { cubin.kernel("stage"); }, DEVREG_INVALID_ARGUMENT, {"initialized"}));
    cubin.initialize();
    EXPECT_EQ(run(cubin.kernel()).kernel, "_ZN3ops5scaleIfLi4EEEvPT_");
    EXPECT_EQ(run(cubin.kernel("ops::scale<int, 4>")).kernel, "_ZN3ops5scaleIiLi4EEEvPT_");
    EXPECT_EQ(run(cubin.kernel("_Z5stagePij")).kernel, run(cubin.kernel("stage")).kernel);
  }
}

TEST_F(Kernels, AWrongOrAmbiguousNameIsToldWhatThereIs) {
  const Cubin cubin = initialized(kToolboxCubin);
  EXPECT_TRUE(
      throws([&] { cubin.kernel("ops::scale<float, 8>"); }, DEVREG_NOT_FOUND,
             {"kernels are \"ops::scale<float, 4>(float*)\", \"ops::scale<int, 4>(int*)\", \"cluster_rank"}));
  EXPECT_TRUE(throws([&] { cubin.kernel("ops::scale"); }, DEVREG_NOT_FOUND, {"ops::scale<int, 4>"}));
  EXPECT_TRUE(throws([&] { cubin.kernel(); }, DEVREG_INVALID_ARGUMENT, {"no kernel of its own"}));
  EXPECT_TRUE(throws([&] { initialized(kToolboxCubin, "stage", "size"); }, DEVREG_BAD_DATA,
                     {"no global \"size\"", "give an empty smem_size_name"}));
  EXPECT_TRUE(throws([&] { initialized(kToolboxCubin, nullptr); }, DEVREG_BAD_DATA,
                     {"smemSize", "cluster_rank(int*)"}));
}

TEST_F(Kernels, AnAddressIsNeverReadFromAContextThatIsThenReleased) {
  const Cubin cubin = initialized(kToolboxPtx);
  const auto read = [&] { return cubin.read_global<void*>("ops::bias_address"); };
  EXPECT_TRUE(throws(read, DEVREG_INVALID_ARGUMENT, {"bias_address", "no context"}));
  const OnDevice gpu(0);
  EXPECT_EQ(read(), cubin.global("ops::bias").address);
}

TEST_F(Kernels, RacingThreadsEachGetTheirSharedMemory) {
  const OnDevice gpu(0);
  const Cubin cubin = initialized(kToolboxCubin);
  cuda_double::on_call("cuKernelSetAttribute", linger);
  together(8, [&](int thread) { run(cubin.kernel("stage"), (200 - 20 * thread) << 10, gpu.stream); });
  EXPECT_EQ(cuda_double::calls("cuLaunchKernelEx"), 8);
}

TEST_F(Kernels, OptInOnlyWhenStaticAndDynamicMemoryPass48KiB) {
  const OnDevice gpu(0);
  for (const char* image : {kToolboxCubin, kToolboxFatbin, kToolboxPtx}) {
    const Cubin cubin = initialized(image);
    const int before = cuda_double::calls("cuKernelSetAttribute");
    run(cubin.kernel("stage"), 32 << 10);
    run(cubin.kernel("cluster_rank"), 48 << 10);
    EXPECT_EQ(cuda_double::calls("cuKernelSetAttribute") - before, 0) << image;
    run(cubin.kernel("stage"), (32 << 10) + 1);
    EXPECT_GT(cuda_double::calls("cuKernelSetAttribute") - before, 0) << image;
  }
}

TEST_F(Kernels, AWarmLaunchByNameIsOneDriverCallBesideAGpuThatTheImageDoesNotSuit) {
  use_gpus({{90}, {75}});
  const OnDevice unsuited(1), gpu(0);
  const Cubin cubin = initialized(kToolboxCubin);
  run(cubin.kernel("stage"), 64 << 10);
  const int before = cuda_double::calls();
  EXPECT_EQ(run(cubin.kernel("stage"), 128 << 10).shared_bytes, 128u << 10);
  EXPECT_EQ(cuda_double::calls() - before, 2) << "the launch, and the test's own synchronisation";
  EXPECT_TRUE(throws([&] { run(cubin.kernel("stage"), 0, unsuited.stream); }, DEVREG_DRIVER_ERROR,
                     {"kernel \"stage\"", "a cubin for sm_90; GPU 1 is sm_75"}));
}

TEST_F(Kernels, AttributesReachTheDriverUnchangedAndInOrder) {
  const OnDevice gpu(0);
  const Cubin cubin = initialized(kToolboxCubin);
  const devreg::Kernel kernel = cubin.kernel("cluster_rank");
  CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
  CUlaunchAttribute other{CU_LAUNCH_ATTRIBUTE_PRIORITY, {}, {}};
  cluster.value.clusterDim = {16, 1, 1};
  const auto launch = [&] { kernel.launch({16, 1, 1}, {1, 1, 1}, 0, gpu.stream, zeros, {other, cluster}); };
  launch();
  EXPECT_EQ(cuda_double::last_launch()->attributes, (std::vector<unsigned>{8, 4}));
  const unsigned of_the_future = 5000;
  std::memcpy(&other.id, &of_the_future, sizeof other.id);
  EXPECT_TRUE(throws(launch, DEVREG_DRIVER_ERROR, {"cuLaunchKernelEx"}));
  cuCtxSynchronize();
}

TEST_F(Kernels, InitializingMakesNoContextAndPassesOverAFirstGpuThatDoesNotSuit) {
  use_gpus({{75}, {90}});
  EXPECT_EQ(initialized(kToolboxFatbin, "stage", "stageSize").shared_memory_size(), 40u << 10);
  EXPECT_EQ(initialized(kToolboxPtx, "stage", "stageSize").shared_memory_size(), 36u << 10);
  EXPECT_EQ(cuda_double::calls("cuDevicePrimaryCtxRetain"), 0);
  EXPECT_TRUE(throws([] { initialized("toolbox_grouped.fatbin", "stage"); }, DEVREG_DRIVER_ERROR,
                     {"a fatbin for sm_100, sm_100a; GPU 0 is sm_75"}));
}

TEST_F(Kernels, UnlikeGpusEachGetTheSharedMemoryOfTheirOwnMember) {
  use_gpus({{86}, {90}, {120}});
  const Cubin cubin = initialized(kToolboxFatbin, "stage", "stageSize");
  for (const auto& [ordinal, kib] : {std::pair{0, 36u}, {1, 40u}, {2, 40u}}) {
    const OnDevice gpu(ordinal);
    cubin.launch({1, 1, 1}, {32, 1, 1}, gpu.stream, zeros);
    EXPECT_EQ(cuda_double::last_launch()->shared_bytes, kib << 10);
    EXPECT_EQ(cubin.read_global<unsigned>("stageSize"), kib << 10);
  }
}

TEST_F(Kernels, AFatbinIsUnpackedOnlyForANameThatTheDriverLacks) {
  // The sample's first member is for sm_80. The second GPU could run it, so unpacking would find the damage.
  use_gpus({{90}, {80}});
  const OnDevice gpu(0);
  const std::string image = sample(kToolboxFatbin).replace(1000, 500, 500, '\0');
  const DevregCubinOptions names{sizeof names, "_Z5stagePij", "stageSize", nullptr};
  const Cubin cubin(image, &names);
  cubin.initialize();
  EXPECT_EQ(run(cubin.kernel("_Z12cluster_rankPi"), cubin.shared_memory_size()).shared_bytes, 40u << 10);
  EXPECT_EQ(cubin.global("_ZN3ops4biasE").size, 4u);
  EXPECT_TRUE(throws([&] { cubin.kernel("stage"); }, DEVREG_BAD_DATA, {"does not unpack"}));
}

TEST_F(Kernels, AGreenContextsStreamWorksWithADriverWhoseOlderCallRefusesIt) {
  cuda_double::Config config;
  config.driver_version = 12080;
  config.devices[1].sm = 86;
  cuda_double::reset(config);
  const OnDevice second(1), first(0);
  CUgreenCtx green;
  CUstream stream;
  cuGreenCtxCreate(&green, nullptr, 1, CU_GREEN_CTX_DEFAULT_STREAM);
  cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0);
  const Cubin cubin = initialized(kToolboxFatbin, "stage", "stageSize");
  cubin.launch({1, 1, 1}, {32, 1, 1}, stream, zeros);
  EXPECT_EQ(cuda_double::last_launch()->shared_bytes, 36u << 10);
  cuStreamDestroy(stream);
  cuGreenCtxDestroy(green);
}

using Globals = cuda_double::Test;

TEST_F(Globals, HaveOneInitialValueAndACopyInEachContext) {
  for (const char* image : {kToolboxCubin, kToolboxFatbin, kToolboxPtx}) {
    const Cubin cubin = initialized(image);
    EXPECT_EQ((cubin.read_global<std::array<float, 3>>("ops::weights")), (std::array{0.5f, 1.0f, -2.0f}));
    EXPECT_TRUE(
        throws([&] { cubin.read_global<int>("ops::weights"); }, DEVREG_BAD_DATA, {"12 bytes, not 4"}));
    EXPECT_TRUE(throws([&] { cubin.read_global<int>("bias"); }, DEVREG_NOT_FOUND, {"\"ops::bias\""}));
    EXPECT_TRUE(throws([&] { cubin.global("ops::bias"); }, DEVREG_INVALID_ARGUMENT, {"no context"}));
    for (const int ordinal : {0, 1}) {
      const OnDevice gpu(ordinal);
      const devreg::Global weights = cubin.global("ops::weights");
      EXPECT_EQ(cuda_double::device_of(weights.address), ordinal);
      EXPECT_EQ(weights.size, 12u);
      EXPECT_TRUE(throws([&] { cubin.global("weights"); }, DEVREG_NOT_FOUND, {"\"ops::weights\""}));
    }
  }
}

TEST_F(Globals, ThatOnlyTheDriverCanReadBorrowOneContextOnAGpuThatSuits) {
  use_gpus({{75}, {90}});
  const std::string ptx =
      ".version 8.0\n.target sm_80\n.address_size 64\n.global .u32 smemSize = (4096);\n"
      ".global .u32 kernelType = (3);\n.entry kernel_mha() { ret; }\n";
  const Cubin cubin(ptx);
  cubin.initialize();
  EXPECT_EQ(cubin.shared_memory_size(), 4096u);
  EXPECT_EQ(cubin.kernel_type(), 3);
  EXPECT_EQ(cuda_double::calls("cuDevicePrimaryCtxRetain"), 1);

  const cuda_double::Resources before = cuda_double::live();
  for (const std::string call : {"cuDevicePrimaryCtxRetain", "cuCtxPushCurrent", "cuLibraryGetGlobal",
                                 "cuStreamCreate", "cuMemcpyDtoHAsync", "cuStreamSynchronize"}) {
    cuda_double::inject({call, 5000, 1, false, call == "cuStreamSynchronize"});
    EXPECT_TRUE(throws([&] { Cubin(ptx).initialize(); }, DEVREG_DRIVER_ERROR, {"global \"smemSize\"", call}));
    EXPECT_EQ(cuda_double::live(), before) << call;
  }
}

TEST_F(Kernels, CodeThatTheDriverRefusesForLackOfLinkingIsCalledSo) {
  const OnDevice gpu(0);
  EXPECT_TRUE(throws([] { initialized("unlinked_sm90.cubin", "kernel_mha"); }, DEVREG_DRIVER_ERROR,
                     {"(200)", "a cubin for sm_90 (not linked);"}));

  // The sample's second member is for sm_90. Its first field says what kind of code it holds.
  constexpr size_t kSecondMember = 0x1ce8;
  constexpr char kCubin = 2, kLinkTimeCode = 8;
  std::string fatbin = sample("large_sm80_sm90.fatbin");
  ASSERT_EQ(std::exchange(fatbin[kSecondMember], kLinkTimeCode), kCubin);
  EXPECT_TRUE(throws([&] { Cubin(fatbin).initialize(); }, DEVREG_DRIVER_ERROR,
                     {"(209)", "a fatbin for sm_80, lto_90 (not linked);"}));
}

TEST_F(Kernels, PtxThatFailsOnlyAtItsFirstLaunchStillGivesTheJitLog) {
  cuda_double::Config config;
  config.devices[1].sm = 80;
  cuda_double::reset(config);
  const DevregCubinOptions names{sizeof names, "nop", nullptr, nullptr};
  const Cubin cubin(std::string(".version 8.0\n.target sm_90\n.entry nop() { ret; }\n"), &names);
  cubin.initialize();
  const OnDevice gpu(1);
  EXPECT_TRUE(
      throws([&] { run(cubin.kernel()); }, DEVREG_DRIVER_ERROR,
             {"PTX for compute_90 (PTX ISA 8.0); GPU 1 is sm_80; the driver is for CUDA 13.0", ".target"}));
}
