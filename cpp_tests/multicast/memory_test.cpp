// What a buffer takes from its GPU, and what that memory is fit for.
#include "multicast_test.h"

namespace {

constexpr size_t kMiB = 1 << 20;

size_t bytes_in_use(int device) {
  CUcontext context;
  size_t free = 0, total = 0;
  cuDevicePrimaryCtxRetain(&context, device);
  cuCtxPushCurrent(context);
  EXPECT_EQ(cuMemGetInfo(&free, &total), CUDA_SUCCESS);
  cuCtxPopCurrent(nullptr);
  cuDevicePrimaryCtxRelease(device);
  return total - free;
}

bool is_rdma_capable(void* pointer) {
  int capable = 0;
  EXPECT_EQ(cuPointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                                  reinterpret_cast<CUdeviceptr>(pointer)),
            CUDA_SUCCESS);
  return capable;
}

TEST(Memory, IsRoundedToTwoMiBWhileTheMulticastAddressIsAlignedTo512) {
  on_ranks(2, [](const Rank& self) {
    const size_t arrays = 2 * self.size * sizeof(void*);
    const std::pair<size_t, size_t> costs[] = {{1, 2 * kMiB},
                                               {kMiB, 2 * kMiB},
                                               {2 * kMiB - DEVREG_SIGNAL_PAD_SIZE, 2 * kMiB},
                                               {2 * kMiB, 4 * kMiB},
                                               {33 * kMiB, 34 * kMiB}};
    for (const auto& [size, cost] : costs) {
      SCOPED_TRACE(size);
      Buffer buffer(self, size);
      ASSERT_TRUE(buffer.create().ok());
      EXPECT_EQ(buffer.info().allocated_size, cost);
      EXPECT_EQ(bytes_in_use(self.rank), cost + arrays);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.info().multicast_ptr) % (512 * kMiB), 0u);
      ASSERT_TRUE(buffer.suspend().ok());
      EXPECT_EQ(bytes_in_use(self.rank), arrays);
      ASSERT_TRUE(buffer.resume().ok());
      EXPECT_EQ(bytes_in_use(self.rank), cost + arrays);
    }
  });
}

TEST(Memory, IsBoundToTheEndOfThePadWhateverTheGranularities) {
  on_ranks(2, [](const Rank& self) {
    for (const size_t minimum : {16 << 10, 64 << 10, 512 << 10}) {
      cuda_double::Config config = with_small_pages(one_host(self));
      config.multicast_granularity = minimum;
      cuda_double::reset(config);
      Buffer buffer(self, 3 * config.recommended_multicast_granularity + 1);
      ASSERT_TRUE(buffer.create().ok());
      const DevregMulticastInfo info = buffer.info();
      const size_t word = DEVREG_SIGNAL_PAD_SIZE - 4 * (1 + self.rank);
      const auto address = reinterpret_cast<CUdeviceptr>(info.multicast_signal_pad) + word;
      EXPECT_EQ(cuda_double::multimem_store(address, "end", 4), CUDA_SUCCESS);
      EXPECT_STREQ(static_cast<char*>(info.signal_pads[1 - self.rank]) + word, "end");
      EXPECT_EQ(cuda_double::take_violations(), std::vector<std::string>{});
      self.barrier();
    }
  });
}

TEST(Memory, CanBeRegisteredForRdmaOnEachGpuThatSupportsIt) {
  on_ranks(2, [](const Rank& self) {
    cuda_double::Config config = one_host(self);
    config.devices[1].rdma = false;
    config.imex_channel = 1;
    cuda_double::reset(config);
    for (const uint64_t flags : {0, DEVREG_MULTICAST_USE_FABRIC}) {
      Buffer buffer(self);
      buffer.options.flags = flags;
      ASSERT_TRUE(buffer.create().ok());
      EXPECT_EQ(is_rdma_capable(buffer.info().unicast_ptrs[self.rank]), self.rank == 0);
      ASSERT_TRUE(buffer.suspend().ok());
      ASSERT_TRUE(buffer.resume().ok());
      EXPECT_EQ(is_rdma_capable(buffer.info().unicast_ptrs[self.rank]), self.rank == 0);
    }
  });
}

TEST(Memory, SizeIsNotWrittenPastTheInfoOfAnOlderHeader) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    DevregMulticastInfo info{};
    info.struct_size = offsetof(DevregMulticastInfo, allocated_size);
    ASSERT_EQ(devreg_multicast_get_info(buffer.handle.get(), &info), DEVREG_OK);
    EXPECT_NE(info.signal_pads_dev, nullptr);
    EXPECT_EQ(info.allocated_size, 0u);
  });
}

}  // namespace
