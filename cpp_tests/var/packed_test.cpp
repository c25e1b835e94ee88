// The packed CUDA allocator.
#include <random>

#include "packed_fixture.h"

namespace packed {

TEST_F(Packed, ExpertWeightsTakeLittleMoreThanTheirSizeInFewCallsAndNothingOnceSuspended) {
  constexpr int kCount = 18432;
  use_gpus_of(80 * 1024 * kMiB);
  for (int n = 0; n < kCount; ++n) manager.get_or_create(std::to_string(n), 0, 3 * kMiB);
  const int creating = cuda_double::calls();
  EXPECT_EQ(manager.stats(0).live_bytes, kCount * 3 * kMiB);
  EXPECT_EQ(manager.stats(0).held_bytes, used());
  EXPECT_LE(used(), 1.02 * kCount * 3 * kMiB);
  RecordProperty("held_mib", std::to_string(used() / kMiB));

  manager.suspend(DEVREG_SUSPEND_DROP_CONTENTS);
  EXPECT_EQ(used(), 0u);
  EXPECT_EQ(manager.stats(0).held_bytes, 0u);
  manager.resume();

  const int before = cuda_double::calls();
  manager.finalize();
  EXPECT_LT(creating + cuda_double::calls() - before, kCount / 10);
  RecordProperty("calls", std::to_string(creating) + " and " + std::to_string(cuda_double::calls() - before));
  EXPECT_EQ(cuda_double::live(), (cuda_double::Resources{{"context references", 2}}));
}

TEST_F(Packed, ThePlainAllocatorCountsTheDriversRounding) {
  devreg::VarManager plain(devreg_allocator_cuda());
  for (const size_t size : {3 * kMiB, kMiB + 1, kMiB, 4 * kMiB})
    plain.get_or_create(std::to_string(size), 0, size);
  EXPECT_EQ(plain.stats(0).held_bytes, 11 * kMiB);
  EXPECT_EQ(used(), 11 * kMiB);
  plain.finalize();
  EXPECT_EQ(devreg::allocator_stats(devreg_allocator_cuda(), 0).held_bytes, 0u);
}

TEST_F(Packed, RandomCallsKeepEveryVariableAlignedAndIntactAndTheCountsTrue) {
  cuda_double::Config config;
  config.allocation_granularity = 64 << 10;
  cuda_double::reset(config);
  std::mt19937 random(1);
  std::map<std::pair<std::string, int>, size_t> sizes;
  for (int step = 0; step < 1500 && !HasFailure(); ++step) {
    const std::string key(1, static_cast<char>('0' + random() % 60));
    const int gpu = random() % 2;
    const bool sleeps = random() % 50 == 0, exists = sizes.count({key, gpu});
    ASSERT_TRUE(!exists || is_intact(key, gpu, sizes[{key, gpu}]));
    if (sleeps) manager.suspend();
    if (sizes.erase({key, gpu})) manager.release_var(key, gpu);
    manager.resume();
    if (!exists) {
      const size_t limit = 1 << random() % 20, size = sizes[{key, gpu}] = 1 + random() % limit;
      EXPECT_EQ(reinterpret_cast<uintptr_t>(load(key, gpu, size)) % 256, 0u);
    }
    EXPECT_EQ(manager.stats(gpu).held_bytes, used(gpu));
  }
}

TEST_F(Packed, ReleasedSpaceIsReusedOnceTheGpuIsDoneWithItAndFreePiecesGoBack) {
  load("first", 0, 1000);
  char* const old = load("old", 0, 1000);
  load("large", 0, 40 * kMiB);
  load("last", 0, 1000);
  on_gpu(0, [&] { cuMemsetD8(reinterpret_cast<CUdeviceptr>(old), 0, 1000); });
  manager.release_var("old", 0);
  EXPECT_EQ(load("new", 0, 1000), old);
  manager.release_var("large", 0);
  EXPECT_TRUE(is_intact("new", 0, 1000));
  EXPECT_LE(used(), 6 * kMiB);
}

TEST_F(Packed, SpaceIsNotReusedIfTheWaitForItsKernelsFailed) {
  load("first", 0, 1000);
  char* const old = load("old", 0, 1000);
  on_gpu(0, [&] { cuMemsetD8(reinterpret_cast<CUdeviceptr>(old), 0, 1000); });
  cuda_double::inject({"cuCtxSynchronize", 5000, 1});
  EXPECT_TRUE(throws([&] { manager.release_var("old", 0); }, DEVREG_DRIVER_ERROR, {"cuCtxSynchronize"}));
  EXPECT_NE(load("new", 0, 1000), old);
  on_gpu(0, cuCtxSynchronize);
  EXPECT_TRUE(is_intact("new", 0, 1000));
}

TEST_F(Packed, AFinalizeThatCannotFreeAPieceCountsTheFailure) {
  load("a", 0, 1000);
  cuda_double::inject({"cuMemUnmap", 5000, 1});
  EXPECT_TRUE(throws([&] { manager.finalize(); }, DEVREG_DRIVER_ERROR, {"cuMemUnmap"}));
  EXPECT_EQ(manager.stats(0).failed_frees, 1u);
}

TEST_F(Packed, FillsTheGpuToItsLastPageAndThenRefusesWithNothingLost) {
  use_gpus_of(100 * kMiB);
  for (int n = 0; n < 50; ++n) manager.get_or_create(std::to_string(n), 0, 2 * kMiB);
  const cuda_double::Resources full = cuda_double::live();
  for (const size_t size : {size_t{1}, size_t{1} << 40, size_t{1} << 62}) {
    EXPECT_TRUE(throws([&] { manager.get_or_create("more", 0, size); }, DEVREG_OUT_OF_MEMORY));
  }
  EXPECT_TRUE(throws([&] { manager.get_or_create("more", 9, 1); }, DEVREG_INVALID_ARGUMENT));
  EXPECT_EQ(cuda_double::live(), full);
}

TEST_F(Packed, AManagerOutgrowsItsFirstRangeOfAddresses) {
  constexpr size_t kSize = 50 * 1024 * kMiB;
  use_gpus_of(3 * kSize);
  for (const char* key : {"a", "b", "c"})
    static_cast<char*>(manager.get_or_create(key, 0, kSize))[kSize - 1] = 1;
  manager.release_var("b", 0);
  EXPECT_EQ(used(), 2 * kSize);
}

TEST_F(Packed, AnAllocationLeavesNothingWhicheverCallFails) {
  const cuda_double::Resources empty = cuda_double::live();
  const auto allocate = [&] { manager.get_or_create("a", 0, 3 * kMiB); };
  for_each_call(allocate, [&](const cuda_double::Fault& fault) {
    manager.finalize();
    if (fault.call == "cuInit") return;  // it has succeeded, and is not called again
    cuda_double::inject(fault);
    EXPECT_TRUE(throws(allocate, DEVREG_DRIVER_ERROR, {fault.call}));
    EXPECT_EQ(cuda_double::live(), empty);
  });
}

}  // namespace packed
