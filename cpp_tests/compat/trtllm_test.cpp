#include <dlfcn.h>

#include "support/double/fixture.h"
#include "support/testing.h"
#include "tensorrt_llm/common/mcastDevMemUtils.h"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

using namespace support;
using namespace tensorrt_llm::common;
using namespace tensorrt_llm::kernels::jit;

namespace {

CubinObjKey key(char head_size, char padding = 0, char unused_position = 0) {
  char bytes[40] = {};
  bytes[12] = head_size;
  bytes[35] = unused_position;  // the value of an empty optional
  std::memset(bytes + 37, padding, 3);
  return {bytes, sizeof bytes};
}

CompileEngine engine([] { return sample("large_sm90a_abi8.cubin"); });

}  // namespace

using Trtllm = cuda_double::Test;

TEST_F(Trtllm, TheHostsNamesStayUnambiguousAndShareTheCRegistry) {
  McastDeviceMemory* const owner = address<McastDeviceMemory>(9);
  registerMcastDevMemBuffer(address(1), owner);
  McastDeviceMemory* const found = findMcastDevMemBuffer(address<float>(1));
  EXPECT_EQ(found, owner);
  EXPECT_EQ(::findMcastDevMemBuffer(address(1)), owner);
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "_ZN12tensorrt_llm3_v16common21findMcastDevMemBufferEPv"), nullptr)
      << "that symbol would capture the calls of an unswapped copy";
  unregisterMcastDevMemBuffer(owner);
  EXPECT_EQ(findMcastDevMemBuffer(address(1)), nullptr);
  EXPECT_EQ(cuda_double::calls(), 0) << "these run during graph capture";
}

TEST_F(Trtllm, KeysCompareByFieldWhateverTheirOtherBytesHold) {
  CubinObjRegistry registry;
  registry.insertCubinIfNotExists(key(1, 'a', 'b'), &engine, false);
  ASSERT_NE(registry.getCubin(key(1, 'c', 'b')), nullptr);
  EXPECT_EQ(registry.getCubin(key(1, 'c', 'd')), registry.getCubin(key(1, 'c', 'b')));
  EXPECT_EQ(registry.getCubin(key(2, 'a', 'b')), nullptr);
}

TEST_F(Trtllm, AHasherThatSeedsItselfStillFindsEqualKeys) {
  static size_t seeds = 0;
  struct Seeded {
    size_t operator()(CubinObjKey const& key) const { return CubinObjHasher()(key) + seed; }
    size_t seed = ++seeds;
  };
  CubinObjRegistryTemplate<CubinObjKey, Seeded> registry;
  registry.insertCubin(key(1, 0, 'a'), CubinObj("image"));
  EXPECT_NE(registry.getCubin(key(1, 0, 'b')), nullptr);
}

TEST_F(Trtllm, PaddingDoesNotReachTheBlob) {
#if __GNUC__ < 11
  GTEST_SKIP() << "this compiler cannot find a struct's padding";
#endif
  CubinObjRegistry registry;
  registry.insertCubinIfNotExists(key(1, 'a'), &engine, false);
  EXPECT_EQ(registry.devreg().serialize().str().substr(8 + 37, 3), std::string(3, '\0'));
}

TEST_F(Trtllm, ALookedUpCubinLaunchesWithTheHostsPdlSetting) {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent(context);
  CubinObjRegistry registry;
  registry.insertCubinIfNotExists(key(1), &engine, true);
  const auto clone = registry.clone();
  CubinObj const* const cubin = clone->getCubin(key(1));
  ASSERT_TRUE(cubin->isInitialized());
  EXPECT_EQ(cubin->getKernelType(), tensorrt_llm::kernels::XQAKernelType::kHOPPER_WARP_SPECIALIZED);
  void* zero = nullptr;
  void* arguments[] = {&zero, &zero, &zero};
  for (const bool pdl : {true, false}) {
    pdl ? setenv("TRTLLM_ENABLE_PDL", "1", 1) : unsetenv("TRTLLM_ENABLE_PDL");
    cubin->launch(dim3(5, 6), dim3(128), nullptr, arguments);
    EXPECT_EQ(cuda_double::last_launch()->programmatic_dependent_launch, pdl);
    EXPECT_EQ(cuda_double::last_launch()->grid, (std::array{5u, 6u, 1u}));
  }
  cuCtxSynchronize();
  cuCtxPopCurrent(nullptr);
  cuDevicePrimaryCtxRelease(0);
}

TEST_F(Trtllm, AForkLaunchesAnyKernelAsAClusterAndReadsAnyGlobal) {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent(context);
  CubinObj cubin(sample("small_compute70.ptx") + ".global .u32 tileSize = 64;\n.entry reduce() { ret; }\n");
  cubin.initialize();
  EXPECT_EQ(cubin.readGlobal<uint32_t>("tileSize"), 64u);
  setenv("TRTLLM_ENABLE_PDL", "1", 1);
  cubin.launchKernel("reduce", dim3(4), dim3(128), cubin.getSharedMemBytes(), nullptr, nullptr,
                     CubinObj::cluster(dim3(2)));
  const cuda_double::Launch launch = *cuda_double::last_launch();
  EXPECT_EQ(launch.kernel, "reduce");
  EXPECT_EQ(launch.cluster, (std::array{2u, 1u, 1u}));
  EXPECT_EQ(launch.shared_bytes, 4096u);
  EXPECT_TRUE(launch.programmatic_dependent_launch);
  unsetenv("TRTLLM_ENABLE_PDL");
  EXPECT_THROW(cubin.launchKernel("absent", dim3(), dim3(), 0, nullptr, nullptr), TllmException);
  cuCtxSynchronize();
  cuCtxPopCurrent(nullptr);
  cuDevicePrimaryCtxRelease(0);
}

TEST_F(Trtllm, FailuresAreTheHostsExceptionAndACompilersOwnPassesThrough) {
  CubinObjRegistry registry;
  CompileEngine broken([]() -> std::string { throw HostException(); });
  EXPECT_THROW(registry.insertCubinIfNotExists(key(1), &broken, false), HostException);
  EXPECT_THROW(registry.insertCubinIfNotExists(key(1), nullptr, false), TllmException);
  EXPECT_THROW(registry.serialize(nullptr, 0), TllmException);
  EXPECT_THROW(CubinObjRegistry("abc", 3), TllmException);
  EXPECT_THROW(CubinObj("junk").initialize(), TllmException);
}

TEST_F(Trtllm, TheInterfaceOfVersion010CompilesAndLoadsOnAMiss) {
  CubinObjRegistry registry;
  EXPECT_THROW(registry.getCubin(key(1), nullptr), TllmException);
  CubinObj* const cubin = registry.getCubin(key(1), &engine);
  EXPECT_TRUE(cubin->isInitialized());
  EXPECT_EQ(registry.getCubin(key(1), nullptr), cubin);
  const devreg::Bytes blob = registry.devreg().serialize();
  EXPECT_TRUE(CubinObjRegistry(blob.data(), blob.size()).getCubin(key(1), nullptr)->isInitialized());
}

TEST_F(Trtllm, TheInterfaceOfVersion011LoadsACopyAndLeavesTheGlobalEntryUnloaded) {
  CubinObjRegistry global, stored, runner;
  stored.insertCubinIfNotExists(key(1), &engine);
  global.merge(stored);
  CubinObj copy = *global.getCubin(key(1));
  copy.initialize();
  runner.insertCubin(key(1), std::move(copy));
  EXPECT_TRUE(runner.getCubin(key(1))->isInitialized());
  EXPECT_FALSE(global.getCubin(key(1))->isInitialized());
  EXPECT_EQ(cuda_double::calls("cuLibraryLoadData"), 1);
}

TEST_F(Trtllm, ARegistrysEntrySurvivesBeingMovedFromAndRefusesAssignment) {
  CubinObjRegistry registry;
  registry.insertCubin(key(1), CubinObj("12345"));
  CubinObj taken;
  taken = std::move(*registry.getCubin(key(1)));
  EXPECT_THROW(*registry.getCubin(key(1)) = CubinObj(), TllmException);
  EXPECT_EQ(registry.getCubin(key(1))->getSerializationSize(), 12u);
  EXPECT_EQ(taken.getSerializationSize(), 12u);
}

TEST_F(Trtllm, AWarningReachesTheHostsLog) {
  testing::internal::CaptureStderr();
  {
    CubinObj cubin = engine.compile();
    cubin.initialize();
    cuda_double::fail("cuLibraryUnload", CUDA_ERROR_UNKNOWN);
  }
  EXPECT_TRUE(mentions(testing::internal::GetCapturedStderr(),
                       {"[TensorRT-LLM][WARNING] [devreg]", "cuLibraryUnload"}));
  allow_leaks();
}
