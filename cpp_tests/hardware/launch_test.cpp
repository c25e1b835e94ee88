// Launches in graphs, on every kind of stream and thread, and past each limit.
#include <optional>
#include <thread>

#include "support/testing.h"
#include "toolbox.h"

void launch_twice_on_this_threads_stream(const devreg::Cubin& cubin, void** arguments);

namespace {

using namespace hardware;

// It multiplies by 4 and adds 7.
constexpr const char* kScale = "ops::scale<int, 4>";

CUgraphExec captured(CUstream stream, const std::function<void()>& launch) {
  CUgraph graph;
  CUgraphExec executable;
  CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  launch();
  CU(cuStreamEndCapture, stream, &graph);
  CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
  CU(cuGraphDestroy, graph);
  return executable;
}

void replay_and_destroy(CUgraphExec executable, const Context& context) {
  CU(cuGraphLaunch, executable, context.stream);
  context.synchronize();
  CU(cuGraphExecDestroy, executable);
}

CUlaunchAttribute cluster_of(unsigned blocks) {
  CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
  cluster.value.clusterDim = {blocks, 1, 1};
  return cluster;
}

TEST(Launch, AGraphRunsItsOwnKernelAfterTheCubinIsDestroyedAndAnotherIsLoaded) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    std::optional<devreg::Cubin> cubin = toolbox(sample(kToolboxPtx), kScale);
    const CUgraphExec executable = captured(numbers.context.stream, [&] {
      cubin->launch({1, 1, 1}, {4, 1, 1}, numbers.context.stream, numbers.arguments);
    });
    cubin.reset();
    const devreg::Cubin another = toolbox(sample("toolbox_lz4.fatbin"), "cluster_rank");
    replay_and_destroy(executable, numbers.context);
    EXPECT_EQ(numbers.read(), (std::vector<int>{11, 15, 19, 23}));
  });
}

TEST(Launch, Stream0IsTheThreadsOwnOnlyInAFileThatIsBuiltSo) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx), kScale);
    const CUgraphExec executable = captured(
        CU_STREAM_PER_THREAD, [&] { launch_twice_on_this_threads_stream(cubin, numbers.arguments); });
    cubin.launch({1, 1, 1}, {4, 1, 1}, nullptr, numbers.arguments);
    EXPECT_EQ(numbers.read()[0], 11) << "only the launch on the legacy stream has run";
    replay_and_destroy(executable, numbers.context);
    EXPECT_EQ(numbers.read()[0], (11 * 4 + 7) * 4 + 7);
  });
}

TEST(Launch, AThreadWithNoContextRunsOnACreatedStreamAndIsToldWhyNotOnADefaultOne) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx), kScale);
    const auto launch = [&](CUstream stream) {
      cubin.launch({1, 1, 1}, {4, 1, 1}, stream, numbers.arguments);
    };
    allow_misuse();
    std::thread([&] {
      for (const CUstream stream : {CUstream{}, CU_STREAM_PER_THREAD})
        EXPECT_TRUE(support::throws([&] { launch(stream); }, DEVREG_DRIVER_ERROR, {"no current context"}));
      launch(numbers.context.stream);
    }).join();
    EXPECT_EQ(numbers.read()[0], 11);
  });
}

TEST(Launch, AGreenContextsStreamRunsAndHasItsErrorsExplained) {
  REQUIRE_SM(80);
  if (machine().driver_version < 12050) GTEST_SKIP() << "needs a driver for CUDA 12.5 or later";
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    CUdevResource resource{};
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    CU(cuDeviceGetDevResource, 0, &resource, CU_DEV_RESOURCE_TYPE_SM);
    CU(cuDevResourceGenerateDesc, &description, &resource, 1);
    CU(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    CU(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx), kScale);
    const auto launch = [&](unsigned y) { cubin.launch({1, y, 1}, {4, 1, 1}, stream, numbers.arguments); };
    const CUgraphExec executable = captured(stream, [&] { launch(1); });
    EXPECT_TRUE(support::throws([&] { launch(70000); }, DEVREG_DRIVER_ERROR, {"65535"}));
    launch(1);
    CU(cuStreamSynchronize, stream);
    EXPECT_EQ(numbers.read()[0], 11);
    CU(cuGraphExecDestroy, executable);
    CU(cuStreamDestroy_v2, stream);
    CU(cuGreenCtxDestroy, green);
  });
}

TEST(Launch, AClusterOf16IsOptedInAlsoDuringACapture) {
  REQUIRE_SM(90);
  if (machine().sm[0] > 103) GTEST_SKIP() << "needs a GPU with clusters of 16";
  in_processes(1, [](const ranks::Rank&) {
    for (const bool in_graph : {false, true}) {
      FourNumbers numbers(0);
      numbers.data = numbers.memory.get_or_create("sixteen", 0, 16 * sizeof(int));
      const devreg::Cubin cubin = toolbox(sample("toolbox_lz4.fatbin"), "cluster_rank");
      const auto launch = [&] {
        cubin.kernel().launch({16, 1, 1}, {1, 1, 1}, 0, numbers.context.stream, numbers.arguments,
                              {cluster_of(16)});
      };
      in_graph ? replay_and_destroy(captured(numbers.context.stream, launch), numbers.context) : launch();
      EXPECT_EQ(numbers.context.read<int>(numbers.data, 16).back(), 15);
    }
  });
}

// A kernel that has a hundred values in registers at once.
std::string heavy_ptx() {
  std::string loads, stores;
  for (int index = 0; index < 100; ++index) {
    const std::string value = "%v" + std::to_string(index), place = "[%p+" + std::to_string(4 * index) + "]";
    loads += "ld.volatile.global.u32 " + value + ", " + place + ";\n";
    stores = "st.volatile.global.u32 " + place + ", " + value + ";\n" + stores;
  }
  return ".version 8.0\n.target sm_80\n.address_size 64\n.entry heavy(.param .u64 p) .maxnreg 128 {\n"
         ".reg .b32 %v<100>;\n.reg .b64 %p;\nld.param.u64 %p, [p];\n" +
         loads + stores + "ret;\n}\n";
}

TEST(Launch, ThatIsRefusedNamesTheLimit) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    const devreg::Cubin cubin = toolbox(heavy_ptx(), "heavy");
    const auto says = [&](const char* limit, DevregDim3 grid, DevregDim3 block, unsigned cluster = 0) {
      const CUlaunchAttribute attribute = cluster_of(cluster);
      const auto launch = [&] {
        cubin.kernel().launch(grid, block, 0, numbers.context.stream, numbers.arguments, &attribute,
                              cluster != 0);
      };
      return support::throws(launch, DEVREG_DRIVER_ERROR, {limit});
    };
    EXPECT_TRUE(says("registers each, and the kernel's limit is 512 threads", {1, 1, 1}, {1024, 1, 1}));
    EXPECT_TRUE(says("the block has 2048 threads", {1, 1, 1}, {64, 32, 1}));
    EXPECT_TRUE(says("at most [1024, 1024, 64]", {1, 1, 1}, {1, 1, 65}));
    EXPECT_TRUE(says("at most [2147483647, 65535, 65535]", {1, 70000, 1}, {1, 1, 1}));
    EXPECT_TRUE(says("a grid is at least [1, 1, 1]", {0, 1, 1}, {1, 1, 1}));
    if (machine().sm[0] < 90) return;
    EXPECT_TRUE(says("the cluster [7, 1, 1] must divide the grid", {32, 1, 1}, {1, 1, 1}, 7));
  });
}

// The fatbin has a cubin for sm_90, and PTX for compute_80.
TEST(Launch, TakesItsSharedMemoryFromTheMemberThatTheDriverRuns) {
  REQUIRE_SM(80);
  for (const char* forced : {"0", "1"}) {
    setenv("CUDA_FORCE_PTX_JIT", forced, 1);
    in_processes(1, [&](const ranks::Rank&) {
      const bool runs_ptx = *forced == '1' || machine().sm[0] != 90;
      const std::string image = sample("toolbox_unlike.fatbin");
      const unsigned expected = runs_ptx ? 36 << 10 : 40 << 10;
      EXPECT_EQ(toolbox(image, "stage", "stageSize").shared_memory_size(), expected) << "with no context";
      const Context context(0);
      EXPECT_EQ(toolbox(image, "stage", "stageSize").shared_memory_size(), expected);
    });
    unsetenv("CUDA_FORCE_PTX_JIT");
  }
}

TEST(Launch, OfPtxThatWentThroughAPreprocessorRuns) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    const devreg::Cubin cubin = toolbox("# 1 \"toolbox.in\"\n" + sample(kToolboxPtx), kScale);
    cubin.launch({1, 1, 1}, {4, 1, 1}, numbers.context.stream, numbers.arguments);
    EXPECT_EQ(numbers.read()[0], 11);
  });
}

}  // namespace
