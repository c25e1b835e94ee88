#include <thread>

#include "hardware.h"

namespace {

using namespace hardware;

// -1 unless it is live device memory.
int gpu_of(void* address) {
  int ordinal = -1;
  const CUresult result = CU_SYMBOL(cuPointerGetAttribute)(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                           reinterpret_cast<CUdeviceptr>(address));
  return result == CUDA_SUCCESS ? ordinal : -1;
}

DevregStatus status_of(const std::function<void()>& action) {
  try {
    action();
    return DEVREG_OK;
  } catch (const devreg::Error& error) {
    return error.status();
  }
}

}  // namespace

TEST(CudaAllocator, PutsAVariableOnTheChosenGpuAndLeavesTheContextAsFound) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    devreg::VarManager manager(devreg_allocator_cuda());
    for (int gpu = 0; gpu < machine().gpus; ++gpu) {
      const std::vector<int> weights(1000, 7 + gpu);
      void* const variable = manager.get_or_create("weights", gpu, weights.size() * sizeof(int));
      EXPECT_EQ(current_context(), nullptr);
      Context(gpu).write(variable, weights);  // and the variable outlives this use of the context

      const Context first(0);
      EXPECT_EQ(gpu_of(variable), gpu);
      EXPECT_EQ(gpu_of(manager.get_or_create("bias", gpu, 16)), gpu);
      manager.release_var("bias", gpu);
      EXPECT_EQ(current_context(), first.context);
      EXPECT_EQ(Context(gpu).read<int>(variable, weights.size()), weights);
    }
  });
}

TEST(CudaAllocator, FreesFromAThreadThatNeverUsedCuda) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    devreg::VarManager manager(devreg_allocator_cuda());
    void* const variable = manager.get_or_create("weights", 0, 64 << 20);
    std::thread([&] {
      EXPECT_EQ(status_of([&] { manager.finalize(); }), DEVREG_OK);
      EXPECT_EQ(current_context(), nullptr);
    }).join();
    EXPECT_EQ(gpu_of(variable), -1);
  });
}

TEST(CudaAllocator, LeavesAnotherThreadsCaptureIntact) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    CU(cuStreamBeginCapture_v2, context.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    std::thread([] {
      devreg::VarManager manager(devreg_allocator_cuda());
      EXPECT_EQ(status_of([&] { manager.get_or_create("weights", 0, 4096); }), DEVREG_OK);
      EXPECT_EQ(status_of([&] { manager.finalize(); }), DEVREG_OK);
      auto mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
      CU(cuThreadExchangeStreamCaptureMode, &mode);
      EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    }).join();
    CUgraph graph;
    CU(cuStreamEndCapture, context.stream, &graph);
    CU(cuGraphDestroy, graph);
  });
}

TEST(CudaAllocator, RefusesAMissingGpuAndTooMuchMemory) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    devreg::VarManager manager(devreg_allocator_cuda());
    EXPECT_EQ(status_of([&] { manager.get_or_create("weights", 999, 16); }), DEVREG_INVALID_ARGUMENT);
    EXPECT_EQ(status_of([&] { manager.get_or_create("weights", 0, size_t{1} << 44); }), DEVREG_OUT_OF_MEMORY);
    EXPECT_NE(manager.get_or_create("weights", 0, 16), nullptr);
  });
}
