// Faults that were reported against other implementations.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "multicast_test.h"

// https://github.com/pytorch/pytorch/pull/195596
TEST(Reported, NoRankBindsWhenOneFailsToAddItsDevice) {
  on_ranks(4, [](const Rank& self) {
    if (self.rank == 2) cuda_double::fail("cuMulticastAddDevice", CUDA_ERROR_ILLEGAL_STATE);
    const Outcome outcome = Buffer(self).create();
    EXPECT_TRUE(outcome.is(DEVREG_DRIVER_ERROR,
                           "rank 2: cuMulticastAddDevice failed with CUDA_ERROR_ILLEGAL_STATE (401)"));
    EXPECT_EQ(cuda_double::calls("cuMulticastBindMem"), 0);
  });
}

// https://github.com/MoonshotAI/MoonEP/pull/28
TEST(Reported, OneHostUsesDescriptorsWhenARankClaimsFabricButHasNoChannel) {
  on_ranks(4, [](const Rank& self) {
    cuda_double::Config config = one_host(self);
    config.imex_channel = self.rank == 3 ? 0 : 1;
    cuda_double::reset(config);
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    int claims_fabric = 0;
    cuDeviceGetAttribute(&claims_fabric, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, self.rank);
    EXPECT_EQ(claims_fabric, 1);
    expect_shared_memory(self, buffer);
  });
}

// https://github.com/pytorch/pytorch/pull/163750
TEST(Reported, DestroyUnbindsBeforeItFreesAnyMemory) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    cuda_double::reset(one_host(self));
    buffer.destroy();
    const std::vector<std::string> calls = cuda_double::call_history();
    const auto first = [&](const char* call) {
      return std::find(calls.begin(), calls.end(), call) - calls.begin();
    };
    EXPECT_LT(first("cuMulticastUnbind"), std::min(first("cuMemUnmap"), first("cuMemRelease")));
  });
}

// https://github.com/microsoft/mscclpp/pull/759
TEST(Reported, FiveHundredRoundsFitInFourMulticastObjects) {
  SKIP_UNDER_TSAN();
  cuda_double::limit_multicast_objects(4);
  on_ranks(2, [](const Rank& self) {
    cuda_double::reset(with_small_pages(one_host(self)));
    for (int round = 0; round < 500; ++round) ASSERT_TRUE(Buffer(self).create().ok()) << "round " << round;

    Buffer held[] = {Buffer(self), Buffer(self), Buffer(self), Buffer(self)};
    for (Buffer& buffer : held) ASSERT_TRUE(buffer.create().ok());
    EXPECT_TRUE(Buffer(self).create().is(DEVREG_OUT_OF_MEMORY, "rank 0: cuMulticastCreate"));
  });
  cuda_double::limit_multicast_objects(0);
}

// https://github.com/NVIDIA/TensorRT-LLM/pull/11979
TEST(Reported, AHundredFailedExchangesLeaveNoMemoryOrDescriptor) {
  on_ranks(3, [](const Rank& self) {
    cuda_double::reset(with_small_pages(one_host(self)));
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{0, usual.rlim_max};
    const std::vector<int> descriptors = open_descriptors();
    for (int round = 0; round < 100; ++round) {
      // Rank 1 can open nothing while it sends, or else while it receives.
      const bool sending = round % 2 == 0;
      const int exports = cuda_double::calls("cuMemExportToShareableHandle");
      int votes_since_export = 0;
      Buffer buffer(self);
      buffer.all_gather = [&](const void* send, void* receive, size_t size) {
        votes_since_export += cuda_double::calls("cuMemExportToShareableHandle") > exports;
        setrlimit(RLIMIT_NOFILE, self.rank == 1 && votes_since_export == (sending ? 1 : 2) ? &none : &usual);
        return self(send, receive, size);
      };
      ASSERT_TRUE(buffer.create().is(DEVREG_UNAVAILABLE, sending ? "rank 1: sending a descriptor to rank 0"
                                                                 : "rank 1: receiving descriptors"));
      ASSERT_EQ(cuda_double::live(), cuda_double::Resources{});
      ASSERT_EQ(open_descriptors(), descriptors);
    }
  });
}

// https://github.com/vllm-project/vllm/issues/51986
TEST(Reported, TwoHostsWithoutFabricFailWithoutTryingSockets) {
  on_ranks(4, [](const Rank& self) {
    Buffer buffer(self);
    buffer.options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    spread_over_hosts(self, buffer, 2, self.rank == 3 ? 0 : 1);
    EXPECT_EQ(buffer.create().message,
              "ranks 0 and 2 are on different hosts, which needs fabric handles and an IMEX channel: "
              "rank 3: cuMemCreate failed with CUDA_ERROR_NOT_PERMITTED (800)");
  });
}

// https://github.com/meta-pytorch/torchcomms/pull/3130
TEST(Reported, RanksRetryTogetherWhileTheFabricManagerIsNotReady) {
  cuda_double::limit_multicast_objects(1);
  on_ranks(8, [](const Rank& self) {
    const int refusals = self.rank == 1 ? 2 : self.rank == 4 || self.rank == 6;
    for (int nth = 1; nth <= refusals; ++nth) {
      cuda_double::fail("cuMulticastBindMem", CUDA_ERROR_SYSTEM_NOT_READY, nth);
    }
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    EXPECT_EQ(cuda_double::calls("cuMulticastAddDevice"), 3)
        << "an object keeps the first answer that it got";
    expect_shared_memory(self, buffer);
  });
  cuda_double::limit_multicast_objects(0);
}

TEST(Reported, RanksGiveUpTogetherOnABadSystemStateOrAtTheTimeout) {
  on_ranks(3, [](const Rank& self) {
    Buffer buffer(self);
    if (self.rank == 1) cuda_double::fail_always("cuMulticastBindMem", CUDA_ERROR_SYSTEM_NOT_READY);
    if (self.rank == 2) cuda_double::fail("cuMulticastBindMem", CUDA_ERROR_ILLEGAL_STATE);
    EXPECT_TRUE(buffer.create().is(DEVREG_DRIVER_ERROR, "rank 2: cuMulticastBindMem failed"));
    EXPECT_EQ(cuda_double::calls("cuMulticastBindMem"), 1);

    buffer.options.timeout_ms = 50;
    EXPECT_TRUE(buffer.create().is(
        DEVREG_DRIVER_ERROR, "rank 1: cuMulticastBindMem failed with CUDA_ERROR_SYSTEM_NOT_READY (802)"));
  });
}

TEST(Reported, FaultsOfTheSwitchNameTheirLikelyCause) {
  on_ranks(2, [](const Rank& self) {
    const std::pair<int, const char*> causes[] = {{401, "fabric manager"}, {2, "switch"}, {47, "switch"}};
    for (const char* call : {"cuMulticastCreate", "cuMulticastAddDevice", "cuMulticastBindMem"}) {
      for (const auto& [code, cause] : causes) {
        if (self.rank == 0) cuda_double::fail(call, code);
        EXPECT_TRUE(Buffer(self).create().is(code == 2 ? DEVREG_OUT_OF_MEMORY : DEVREG_DRIVER_ERROR, cause));
      }
    }
  });
}

TEST(Reported, AFabricImportBetweenContainersThatEachSeeOneGpuSaysSo) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    spread_over_hosts(self, buffer, 1);
    cuda_double::fail_always("cuMemImportFromShareableHandle", CUDA_ERROR_INVALID_DEVICE);
    EXPECT_TRUE(buffer.create().is(DEVREG_DRIVER_ERROR, "each container must be given both GPUs"));
  });
}

TEST(Reported, AGpuThatClaimsRdmaAndRefusesItGetsABufferWithout) {
  on_ranks(2, [](const Rank& self) {
    for (const auto& [call, code] :
         {std::pair{"cuMemSetAccess", 999}, {"cuMemCreate", 1}, {"cuMemCreate", 801}}) {
      if (self.rank == 1) cuda_double::fail(call, code);
      Warnings warnings;
      Buffer buffer(self);
      ASSERT_TRUE(buffer.create().ok());
      EXPECT_NE(warnings.text.find("cannot be registered for RDMA: rank 1"), std::string::npos);
      int capable = 1;
      cuPointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
                            reinterpret_cast<CUdeviceptr>(buffer.info().unicast_ptrs[1]));
      EXPECT_EQ(capable, 0);
      expect_shared_memory(self, buffer);
    }
  });
}

// https://github.com/NVIDIA/TensorRT-LLM/pull/5133 and https://github.com/llvm/llvm-project/pull/190563
TEST(Reported, DestroyIsQuietWhileTheDriverShutsDown) {
  // Not on_ranks: a driver that refuses every call keeps its resources.
  ranks::run(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    void* const pointer = buffer.info().multicast_ptr;
    cuda_double::fail_always(cuda_double::kEveryCall, CUDA_ERROR_DEINITIALIZED);
    Warnings warnings;
    buffer.destroy();
    EXPECT_EQ(warnings.text, "");
    EXPECT_EQ(findMcastDevMemBuffer(pointer), nullptr);
  });
}

// https://github.com/triton-lang/triton/pull/10443
TEST(Reported, AForkedChildGetsAnErrorAndNeverCallsTheDriver) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    const int calls = cuda_double::calls();
    const pid_t child = fork();
    if (child == 0) {
      Warnings warnings;
      EXPECT_TRUE(buffer.suspend().is(DEVREG_UNAVAILABLE, "forked"));
      EXPECT_TRUE(Buffer(self).create().is(DEVREG_UNAVAILABLE, "forked"));
      buffer.destroy();
      EXPECT_EQ(warnings.text, "");
      EXPECT_EQ(cuda_double::calls(), calls);
      std::fflush(nullptr);
      _exit(testing::Test::HasFailure());
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    expect_shared_memory(self, buffer);
  });
}

// https://github.com/pytorch/pytorch/pull/196003
TEST(Reported, DestroyAfterADeviceFaultFreesEverythingAndKeepsTheFirstError) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    for (const char* call : {"cuCtxSynchronize", "cuMulticastUnbind", "cuMemUnmap", "cuMemRelease",
                             "cuMemAddressFree", "cuMemFree", "cuDevicePrimaryCtxRelease"}) {
      cuda_double::inject({call, CUDA_ERROR_ILLEGAL_ADDRESS, 1, true, true});
    }
    const Outcome first = buffer.suspend();
    EXPECT_TRUE(first.is(DEVREG_DRIVER_ERROR, "CUDA_ERROR_ILLEGAL_ADDRESS (700)"));
    Warnings warnings;
    buffer.destroy();
    EXPECT_NE(warnings.text.find("cuMemAddressFree failed"), std::string::npos);
    EXPECT_EQ(devreg_last_error(), first.message);
  });
}
