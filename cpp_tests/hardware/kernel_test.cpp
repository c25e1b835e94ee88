#include "hardware.h"

namespace {

using namespace hardware;

struct Sample {
  const char* name;
  int lowest_sm, highest_sm;
  uint32_t shared_memory;
  int32_t kernel_type;
};

void PrintTo(const Sample& image, std::ostream* out) { *out << image.name; }

class Image : public testing::TestWithParam<Sample> {};

INSTANTIATE_TEST_SUITE_P(Every, Image,
                         testing::Values(Sample{"small_compute70.ptx", 70, 999, 4096, 2},
                                         Sample{"small_sm80_abi7.cubin", 80, 89, 4096, 0},
                                         Sample{"small_sm90_abi8.cubin", 90, 90, 4096, 0},
                                         Sample{"large_sm90a_abi7.cubin", 90, 90, 65536, 1},
                                         Sample{"large_sm90a_abi8.cubin", 90, 90, 65536, 1},
                                         Sample{"large_sm80_sm90.fatbin", 80, 90, 65536, 1}));

TEST_P(Image, RunsOnItsArchitectureAndIsRefusedOnAnother) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    const Sample& image = GetParam();
    int driver_version = 0;
    CU(cuDriverGetVersion, &driver_version);
    const bool suits = image.lowest_sm <= machine().sm[0] && machine().sm[0] <= image.highest_sm;
    const bool newer_than_driver = std::strstr(image.name, "abi8") && driver_version < 13000;
    const devreg::Cubin cubin(sample(image.name));
    const DevregStatus status = CubinObj_initialize(cubin.handle());
    if (!suits || (newer_than_driver && status != DEVREG_OK)) {
      EXPECT_EQ(status, DEVREG_DRIVER_ERROR);
      return;
    }
    ASSERT_EQ(status, DEVREG_OK) << devreg_last_error();
    EXPECT_EQ(cubin.shared_memory_size(), image.shared_memory);
    EXPECT_EQ(cubin.kernel_type(), image.kernel_type);
    expect_reversal(cubin, 0);
  });
}

TEST(Kernel, InitializedWithNoContextRunsOnEveryGpuWithLargeSharedMemory) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const devreg::Cubin cubin(large_ptx());
    cubin.initialize();
    EXPECT_EQ(current_context(), nullptr);
    for (int gpu = 0; gpu < machine().gpus; ++gpu) expect_reversal(cubin, gpu);
  });
}

TEST(Kernel, InitializedDuringACaptureLeavesItIntact) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    const devreg::Cubin cubin(large_ptx());
    CUgraph graph;
    CU(cuStreamBeginCapture_v2, context.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cubin.initialize();
    CU(cuStreamEndCapture, context.stream, &graph);
    CU(cuGraphDestroy, graph);
    expect_reversal(cubin, 0);
  });
}

TEST(Kernel, RunsWithProgrammaticDependentLaunch) {
  REQUIRE_GPUS(1);
  if (machine().sm[0] < 90) GTEST_SKIP() << "needs sm_90 or later";
  in_processes(1, [](const ranks::Rank&) {
    const devreg::Cubin cubin(large_ptx());
    cubin.initialize();
    expect_reversal(cubin, 0, DEVREG_LAUNCH_PDL);
  });
}

}  // namespace
