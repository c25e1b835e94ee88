#include <numeric>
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

double free_bytes() {
  size_t free, total;
  CU(cuMemGetInfo_v2, &free, &total);
  return static_cast<double>(free);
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

TEST(CudaAllocator, BothCountWhatTheGpuHolds) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    for (const DevregAllocator* allocator : {devreg_allocator_cuda(), devreg_allocator_cuda_packed()}) {
      devreg::VarManager manager(allocator);
      const double before = free_bytes();
      for (int n = 0; n < 40; ++n) manager.get_or_create(std::to_string(n), 0, 3 << 20);
      // The driver's own tables take a little too.
      EXPECT_NEAR(manager.stats(0).held_bytes, before - free_bytes(), 4 << 20);
    }
  });
}

TEST(CudaAllocator, AGraphOnPackedVariablesAndABufferRunsAfterBothWereSuspended) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank& self) {
    const Context context(0);
    DevregMulticastOptions options = devreg::multicast_options(4000, 1, 0, 0);
    options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    devreg::MulticastBuffer buffer(options, all_gather_of(self));
    devreg::VarManager variables(devreg_allocator_cuda_packed());
    int count = 1000, loads = 0;
    std::vector<int> weights(count);
    std::iota(weights.begin(), weights.end(), 1);
    const auto load = [&] {
      const auto write = [&](void* to, size_t) { ++loads, context.write(to, weights); };
      return variables.get_or_load("weights", 0, count * sizeof(int), write);
    };
    variables.get_or_create("padding", 0, (64 << 20) - 1024);  // so that the weights span two pieces
    void *in = load(), *out = buffer.info().unicast_ptrs[0];
    void* arguments[] = {&out, &in, &count};
    const devreg::Cubin kernel(large_ptx());
    kernel.initialize();
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamBeginCapture_v2, context.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    kernel.launch({1, 1, 1}, {128, 1, 1}, context.stream, arguments);
    CU(cuStreamEndCapture, context.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);

    for (const uint64_t flags : {uint64_t{0}, uint64_t{DEVREG_SUSPEND_DROP_CONTENTS}}) {
      const double awake = free_bytes();
      variables.suspend(flags);
      buffer.suspend(all_gather_of(self));
      EXPECT_GE(free_bytes() - awake, 64 << 20);
      buffer.resume(all_gather_of(self));
      variables.resume();
      EXPECT_EQ(load(), in);
      EXPECT_EQ(loads, flags ? 2 : 1);
      CU(cuGraphLaunch, executable, context.stream);
      EXPECT_EQ(context.read<int>(out, count), std::vector<int>(weights.rbegin(), weights.rend()));
    }
    CU(cuGraphExecDestroy, executable);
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

TEST(CudaAllocator, ALoaderRunsInItsGpusContextOnAnyThread) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const int gpu = machine().gpus - 1, value = 7;
    const auto load = [&](void* to, size_t size) {
      CUdevice current;
      CU(cuCtxGetDevice, &current);
      EXPECT_EQ(current, gpu);
      CU(cuMemcpyHtoD_v2, reinterpret_cast<CUdeviceptr>(to), &value, size);
    };
    for (const DevregAllocator* allocator : {devreg_allocator_cuda(), devreg_allocator_cuda_packed()}) {
      devreg::VarManager manager(allocator);
      void* const variable = manager.get_or_load("with no context", gpu, sizeof value, load);
      EXPECT_EQ(current_context(), nullptr);
      const Context first(0);
      manager.get_or_load("with the first GPU's", gpu, sizeof value, load);
      EXPECT_EQ(current_context(), first.context);
      EXPECT_EQ(Context(gpu).read<int>(variable, 1)[0], value);
    }
  });
}
