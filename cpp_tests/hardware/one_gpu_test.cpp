// All of a multicast buffer but the multicast address, which is what one GPU can show.
#include <cstdlib>

#include "hardware.h"
#include "support/ranks/namespaces.h"

namespace {

using namespace hardware;

DevregMulticastOptions on_first_gpu(const ranks::Rank& self, uint64_t flags = 0) {
  DevregMulticastOptions options = devreg::multicast_options(1 << 20, self.size, self.rank, 0);
  options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY | flags;
  return options;
}

// Collective: each rank writes to the next rank's memory, and reads from its own what the last one wrote.
void pass_words_around(const ranks::Rank& self, const Context& context, const DevregMulticastInfo& info) {
  const uint32_t next = (self.rank + 1) % self.size;
  context.write(info.unicast_ptrs[next], std::vector<uint32_t>{100 + next});
  self.barrier();
  EXPECT_EQ(context.read<uint32_t>(info.unicast_ptrs[self.rank], 1)[0], 100 + self.rank);
  EXPECT_EQ(context.read<char>(info.signal_pads[next], DEVREG_SIGNAL_PAD_SIZE),
            std::vector<char>(DEVREG_SIGNAL_PAD_SIZE));
  self.barrier();
}

void share_with_the_other_rank(const ranks::Rank& self, uint64_t flags) {
  setenv("DEVREG_CUDA_LIBRARY", setting("DEVREG_SHARED_GPU", DEVREG_SHARED_GPU), 1);
  const Context context(0);
  devreg::MulticastBuffer buffer(on_first_gpu(self, flags), all_gather_of(self));
  pass_words_around(self, context, buffer.info());
  buffer.suspend(all_gather_of(self));
  buffer.resume(all_gather_of(self));
  pass_words_around(self, context, buffer.info());
}

TEST(OneGpu, TwoProcessesExportAndImportDescriptors) {
  REQUIRE_GPUS(1);
  in_processes(2, [](const ranks::Rank& self) { share_with_the_other_rank(self, 0); });
}

TEST(OneGpu, TwoRootlessContainersExportAndImportDescriptors) {
  REQUIRE_GPUS(1);
  constexpr int kRootless = CLONE_NEWUSER | ranks::kContainer;
  if (!ranks::in_namespaces(kRootless, [] { return true; }))
    GTEST_SKIP() << "needs permission to make namespaces";
  const int killed = ranks::run(2, [](const ranks::Rank& self) {
    EXPECT_TRUE(ranks::in_namespaces(kRootless, [&] {
      supervise([&] {
        CU(cuInit, 0);
        share_with_the_other_rank(self, 0);
      });
      return !HasFailure();
    }));
  });
  EXPECT_EQ(killed, 0);
}

TEST(OneGpu, TwoProcessesExportAndImportFabricHandles) {
  REQUIRE_GPUS(1);
  if (machine().fabric_result != CUDA_SUCCESS) GTEST_SKIP() << "needs fabric handles and an IMEX channel";
  in_processes(2,
               [](const ranks::Rank& self) { share_with_the_other_rank(self, DEVREG_MULTICAST_USE_FABRIC); });
}

TEST(OneGpu, AskingForFabricHandlesWithoutThemNamesImex) {
  REQUIRE_GPUS(1);
  if (machine().fabric_result == CUDA_SUCCESS) GTEST_SKIP() << "needs a machine without an IMEX channel";
  in_processes(1, [](const ranks::Rank& self) {
    try {
      devreg::MulticastBuffer(on_first_gpu(self, DEVREG_MULTICAST_USE_FABRIC), all_gather_of(self));
      ADD_FAILURE() << "it was made";
    } catch (const devreg::Error& error) {
      EXPECT_NE(std::string(error.what()).find("IMEX"), std::string::npos) << error.what();
    }
  });
}

TEST(OneGpu, TwoRanksOnItAreRefused) {
  REQUIRE_GPUS(1);
  in_processes(2, [](const ranks::Rank& self) {
    try {
      devreg::MulticastBuffer(on_first_gpu(self), all_gather_of(self));
      ADD_FAILURE() << "it was made";
    } catch (const devreg::Error& error) {
      EXPECT_STREQ(error.what(), "ranks 0 and 1 are on the same GPU; each needs its own");
    }
  });
}

TEST(OneGpu, ABufferIsRoundedToTheAllocationGranularityAndUsableToItsEnd) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank& self) {
    const Context context(0);
    const devreg::MulticastBuffer buffer(on_first_gpu(self), all_gather_of(self));
    const DevregMulticastInfo& info = buffer.info();
    EXPECT_LT(info.allocated_size - info.size - DEVREG_SIGNAL_PAD_SIZE, machine().allocation_granularity);
    char* const last = static_cast<char*>(info.unicast_ptrs[0]) + info.allocated_size - 1;
    context.write(last, std::vector<char>{42});
    EXPECT_EQ(context.read<char>(last, 1)[0], 42);
  });
}

TEST(OneGpu, ABufferIsFitForRdma) {
  REQUIRE_GPUS(1);
  if (!machine().rdma) GTEST_SKIP() << "needs a GPU with GPUDirect RDMA";
  in_processes(1, [](const ranks::Rank& self) {
    const Context context(0);
    const devreg::MulticastBuffer buffer(on_first_gpu(self), all_gather_of(self));
    int capable = 0;
    CU(cuPointerGetAttribute, &capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
       reinterpret_cast<CUdeviceptr>(buffer.info().unicast_ptrs[0]));
    EXPECT_NE(capable, 0);
  });
}

}  // namespace
