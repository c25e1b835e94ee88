// When an image that a graph holds is unloaded. That the graph still runs is in hardware/launch_test.cpp.
#include "on_device.h"
#include "support/testing.h"

struct Graphs : cuda_double::Test {
  Graphs() {
    registry.insert_compiled(
        "key", [] { return devreg::Cubin(support::sample("small_sm90_abi8.cubin")); }, true);
  }

  void launch() {
    uint64_t nothing = 0;
    void* arguments[] = {&nothing, &nothing, &nothing};
    registry.find("key")->launch({1, 1, 1}, {1, 1, 1}, gpu.stream, arguments);
  }

  CUgraph capture(int launches = 1) {
    CUgraph graph;
    cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    while (launches--) launch();
    EXPECT_EQ(cuStreamEndCapture(gpu.stream, &graph), CUDA_SUCCESS);
    return graph;
  }

  int libraries_after_a_clear() {
    registry.clear();
    return cuda_double::live("libraries");
  }

  const OnDevice gpu{0};
  devreg::CubinRegistry registry;
};

TEST_F(Graphs, KeepAnImageUntilTheLastCloneExecutableAndLaunchIsGone) {
  CUgraph first = capture(), second = capture(), clone;
  CUgraphExec executable;
  cuGraphDestroy(first);
  EXPECT_EQ(libraries_after_a_clear(), 1);
  cuGraphClone(&clone, second);
  cuGraphDestroy(second);
  EXPECT_EQ(libraries_after_a_clear(), 1);
  cuGraphInstantiate(&executable, clone, 0);
  cuGraphDestroy(clone);
  cuGraphLaunch(executable, gpu.stream);
  cuGraphExecDestroy(executable);
  EXPECT_EQ(libraries_after_a_clear(), 1);
  cuStreamSynchronize(gpu.stream);
  EXPECT_EQ(libraries_after_a_clear(), 0);
}

TEST_F(Graphs, ThatWentFirstDoNotDelayTheUnload) {
  cuGraphDestroy(capture(50));
  EXPECT_EQ(cuda_double::calls("cuUserObjectCreate"), 1)
      << "one for the capture, and not one for each launch";
  registry.remove("key");
  EXPECT_EQ(cuda_double::live("libraries"), 0);
}

TEST_F(Graphs, LeaveTheirImageToTheNextLoad) {
  const CUgraph graph = capture();
  registry.clear();
  cuGraphDestroy(graph);
  const devreg::Cubin next(support::sample("small_compute70.ptx"));
  next.initialize();
  EXPECT_EQ(cuda_double::live("libraries"), 1);
}

TEST_F(Graphs, NeverCaptureALaunchWhoseImageTheyCouldNotKeep) {
  for (const char* call :
       {"cuStreamIsCapturing", "cuStreamGetCaptureInfo", "cuUserObjectCreate", "cuGraphRetainUserObject"}) {
    cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuda_double::fail(call, 5000);
    EXPECT_TRUE(support::throws([&] { launch(); }, DEVREG_DRIVER_ERROR, {call}));
    cuStreamEndCapture(gpu.stream, nullptr);
  }
  EXPECT_EQ(cuda_double::calls("cuLaunchKernelEx"), 0);
  EXPECT_EQ(libraries_after_a_clear(), 0);
}
