// Kernels and globals by name, shared memory, launch attributes and errors, with samples/toolbox.cu.
#include "support/testing.h"
#include "toolbox.h"

namespace {

using namespace hardware;

class Toolbox : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Every, Toolbox,
                         testing::Values(kToolboxPtx, "toolbox_lz4.fatbin", "toolbox_zstd.fatbin"));

TEST_P(Toolbox, RunsATemplateByItsNameWithAGlobalThatTheHostWrote) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    int driver_version = 0;
    CU(cuDriverGetVersion, &driver_version);
    if (std::strstr(GetParam(), "zstd") && driver_version < 12040) {
      EXPECT_THROW(toolbox(sample(GetParam()), "stage"), devreg::Error) << "zstd came with CUDA 12.4";
      return;
    }
    const devreg::Cubin cubin = toolbox(sample(GetParam()));
    EXPECT_EQ(cubin.read_global<int>("ops::bias"), 7);
    numbers.context.write(cubin.global("ops::bias").address, std::vector<int>{100});
    cubin.kernel("ops::scale<int, 4>")
        .launch({1, 1, 1}, {4, 1, 1}, 0, numbers.context.stream, numbers.arguments);
    EXPECT_EQ(numbers.read(), (std::vector<int>{104, 108, 112, 116}));
  });
}

TEST(AnyKernel, StaticAndDynamicSharedMemoryPass48KiBTogetherOnEveryGpu) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx), "stage", "stageSize");
    EXPECT_EQ(current_context(), nullptr);
    for (int gpu = 0; gpu < machine().gpus; ++gpu) {
      FourNumbers numbers(gpu, cubin.shared_memory_size());
      cubin.launch({1, 1, 1}, {4, 1, 1}, numbers.context.stream, numbers.arguments);
      EXPECT_EQ(numbers.read(), (std::vector<int>{2, 3, 4, 5}));
    }
  });
}

TEST(AnyKernel, TakesTheCallersSharedMemoryUpToTheGpusLimitDuringACapture) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    int limit = 0;
    CU(cuDeviceGetAttribute, &limit, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0);
    FourNumbers numbers(0, limit - (16 << 10));
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx));
    const auto launch = [&](unsigned bytes) {
      cubin.kernel("stage").launch({1, 1, 1}, {4, 1, 1}, bytes, numbers.context.stream, numbers.arguments);
    };
    CUgraph graph;
    CU(cuStreamBeginCapture_v2, numbers.context.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    launch(numbers.second);
    CU(cuStreamEndCapture, numbers.context.stream, &graph);
    CU(cuGraphDestroy, graph);
    launch(numbers.second);
    EXPECT_EQ(numbers.read(), (std::vector<int>{2, 3, 4, 5}));
    EXPECT_TRUE(
        support::throws([&] { launch(numbers.second + 1); }, DEVREG_DRIVER_ERROR, {"16384 static bytes"}));
  });
}

TEST(AnyKernel, RunsAsAClusterAndCooperatively) {
  REQUIRE_SM(90);
  in_processes(1, [](const ranks::Rank&) {
    FourNumbers numbers(0);
    const devreg::Cubin cubin = toolbox(sample("toolbox_lz4.fatbin"));
    CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
    cluster.value.clusterDim = {2, 1, 1};
    const auto launch = [&](unsigned blocks, CUlaunchAttribute attribute) {
      cubin.kernel("cluster_rank")
          .launch({blocks, 1, 1}, {1, 1, 1}, 0, numbers.context.stream, numbers.arguments, {attribute});
    };
    launch(4, cluster);
    EXPECT_EQ(numbers.read(), (std::vector<int>{0, 1, 0, 1}));
    EXPECT_TRUE(support::throws([&] { launch(3, cluster); }, DEVREG_DRIVER_ERROR, {"grid [3, 1, 1]"}));

    CUlaunchAttribute cooperative{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {}, {}};
    cooperative.value.cooperative = 1;
    launch(4, cooperative);
    EXPECT_EQ(numbers.read(), (std::vector<int>{0, 0, 0, 0}));
    EXPECT_TRUE(support::throws([&] { launch(1 << 20, cooperative); }, DEVREG_DRIVER_ERROR, {"TOO_LARGE"}));
  });
}

TEST(AnyKernel, TheDriverTakesItsOwnHandlesAndGivesAnAddressThatTheImageLacks) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx));
    int static_bytes = 0;
    CU(cuKernelGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
       cubin.kernel("stage").driver_handle(), 0);
    EXPECT_EQ(static_bytes, 16 << 10);
    CUdeviceptr bias = 0;
    CU(cuLibraryGetGlobal, &bias, nullptr, cubin.library(), "_ZN3ops4biasE");
    EXPECT_EQ(cubin.read_global<CUdeviceptr>("ops::bias_address"), bias);
  });
}

TEST(AnyKernel, PtxSavedAsUtf16Runs) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    std::string wide = "\xff\xfe";
    for (const char c : sample(kToolboxPtx))
      wide += c == '\n' ? std::string("\r\0\n\0", 4) : std::string{c, '\0'};
    FourNumbers numbers(0);
    const devreg::Cubin cubin = toolbox(wide, "ops::scale<int, 4>");
    cubin.launch({1, 1, 1}, {4, 1, 1}, numbers.context.stream, numbers.arguments);
    EXPECT_EQ(numbers.read(), (std::vector<int>{11, 15, 19, 23}));
  });
}

TEST(AnyKernel, ErrorsNameTheArchitecturesTheVersionsAndTheCompilersComplaint) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    const auto fails = [](const std::string& image, const char* kernel,
                          std::initializer_list<std::string> parts) {
      return support::throws([&] { toolbox(image, kernel); }, DEVREG_DRIVER_ERROR, parts);
    };
    const std::string gpu = "GPU 0 is sm_" + std::to_string(machine().sm[0]);
    const char* const foreign = machine().sm[0] < 90 ? "toolbox_sm90.cubin" : "small_sm80_abi7.cubin";
    EXPECT_TRUE(
        fails(sample(foreign), machine().sm[0] < 90 ? "stage" : "kernel_mha", {"a cubin for sm_", gpu}));
    const std::string body = "\n.target sm_80\n.address_size 64\n.entry nop() {\nret;\n}\n";
    EXPECT_TRUE(fails(".version 99.0" + body, "nop", {"PTX ISA 99.0", "the driver is for CUDA 1"}));
    EXPECT_TRUE(fails(".version 8.0" + body + "\xc3\xa9", "nop", {"JIT log says \"ptxas"}));
    EXPECT_TRUE(
        fails(".version 8.0\n.target sm_999\n.entry nop() {\nret;\n}\n", "nop", {"compute_999", gpu}));
    EXPECT_TRUE(fails(sample(kToolboxPtx), "stages", {"\"stage(int*, unsigned int)\""}));
  });
}

TEST(AnyKernel, AKernelIsNoGlobalAndAGlobalNoKernel) {
  REQUIRE_SM(80);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    const devreg::Cubin cubin = toolbox(sample(kToolboxPtx));
    EXPECT_TRUE(support::throws([&] { cubin.global("_Z5stagePij"); }, DEVREG_NOT_FOUND, {"\"ops::bias\""}));
    EXPECT_TRUE(support::throws([&] { cubin.kernel("stageSize"); }, DEVREG_NOT_FOUND, {"\"stage(int*"}));
  });
}

}  // namespace
