// GPUs that cannot reach each other, and fabric handles with and without IMEX.
#include "multicast_test.h"

TEST(Topology, GpusWithoutPeerAccessAreNamed) {
  on_ranks(3, [](const Rank& self) {
    cuda_double::Config config = one_host(self);
    config.devices[2].peer_group = 1;
    config.imex_channel = 1;
    cuda_double::reset(config);
    for (const uint64_t flags : {0, DEVREG_MULTICAST_ALLOW_UNICAST_ONLY, DEVREG_MULTICAST_USE_FABRIC}) {
      Buffer buffer(self);
      buffer.options.flags = flags;
      const Outcome outcome = buffer.create();
      EXPECT_TRUE(outcome.is(DEVREG_DRIVER_ERROR,
                             "rank 0: cuMemSetAccess failed with CUDA_ERROR_INVALID_DEVICE (101): "
                             "its GPU has no peer access to that of rank 2"));
      EXPECT_EQ(outcome.code, CUDA_ERROR_INVALID_DEVICE);
      EXPECT_TRUE(all_share(self, outcome));
    }
  });
}

TEST(Topology, AnUnreachableGpuIsNamedWhicheverCallFindsIt) {
  on_ranks(2, [](const Rank& self) {
    const std::pair<const char*, const char*> causes[] = {
        {"cuMemImportFromShareableHandle", "(101): its GPU has no peer access to that of rank 0"},
        {"cuMemMap", "(101): its GPU has no peer access to that of rank 0"},
        {"cuMulticastAddDevice", "(101): the GPUs are not all in one NVLink clique"}};
    for (const auto& [call, cause] : causes) {
      if (self.rank == 1) cuda_double::fail(call, CUDA_ERROR_INVALID_DEVICE);
      EXPECT_TRUE(Buffer(self).create().is(DEVREG_DRIVER_ERROR, cause));
    }
  });
}

TEST(Fabric, IsUsedOnOneHostWhenAskedForAndAgainOnResume) {
  on_ranks(2, [](const Rank& self) {
    const char* const no_channel =
        "fabric handles were asked for, which need an IMEX channel: rank 0: cuMemCreate";
    cuda_double::Config with_channel = one_host(self);
    with_channel.imex_channel = 1;
    Buffer buffer(self);
    buffer.options.flags = DEVREG_MULTICAST_USE_FABRIC;
    EXPECT_TRUE(buffer.create().is(DEVREG_DRIVER_ERROR, no_channel));
    cuda_double::reset(with_channel);
    ASSERT_TRUE(buffer.create().ok());
    expect_shared_memory(self, buffer);

    ASSERT_TRUE(buffer.suspend().ok());
    EXPECT_EQ(cuda_double::take_violations(), std::vector<std::string>{});
    cuda_double::reset(one_host(self));
    EXPECT_TRUE(buffer.resume().is(DEVREG_DRIVER_ERROR, no_channel));
  });
}

TEST(Fabric, AGpuOrDriverWithoutItIsNamed) {
  on_ranks(2, [](const Rank& self) {
    for (const bool old_driver : {false, true}) {
      cuda_double::Config config = one_host(self);
      config.imex_channel = 1;
      config.devices[1].fabric = old_driver;
      if (old_driver && self.rank == 1) config.driver_version = 12010;
      cuda_double::reset(config);
      Buffer buffer(self);
      buffer.options.flags = DEVREG_MULTICAST_USE_FABRIC;
      EXPECT_TRUE(
          buffer.create().is(DEVREG_UNAVAILABLE, "rank 1: its GPU or driver does not support fabric"));
    }
  });
}

TEST(Fabric, HostsOnDifferentImexChannelsAreNamed) {
  on_ranks(4, [](const Rank& self) {
    Buffer buffer(self);
    spread_over_hosts(self, buffer, 2, 1 + self.rank / 2);
    const Outcome outcome = buffer.create();
    EXPECT_TRUE(
        outcome.is(DEVREG_DRIVER_ERROR,
                   "rank 1: cuMemImportFromShareableHandle failed with CUDA_ERROR_NOT_PERMITTED (800): "
                   "it cannot import from rank 2; both need the same IMEX channel"));
    EXPECT_TRUE(all_share(self, outcome));
  });
}

TEST(Fabric, EveryImportAfterTheTrialNamesImexToo) {
  on_ranks(3, [](const Rank& self) {
    // After the trial, rank 2 imports the memory of ranks 0 and 1, then the multicast object of rank 0.
    for (const auto& [nth, peer] : {std::pair{2, "0"}, {3, "1"}, {4, "0"}}) {
      Buffer buffer(self);
      spread_over_hosts(self, buffer, 1);
      if (self.rank == 2) cuda_double::fail("cuMemImportFromShareableHandle", CUDA_ERROR_INVALID_HANDLE, nth);
      EXPECT_TRUE(buffer.create().is(DEVREG_DRIVER_ERROR,
                                     std::string("from rank ") + peer + "; both need the same IMEX"));
    }
  });
}

TEST(Fabric, IsNotBlamedForAFullGpu) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    spread_over_hosts(self, buffer, 1);
    cuda_double::fail("cuMemCreate", CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(buffer.create().message, "rank 0: cuMemCreate failed with CUDA_ERROR_OUT_OF_MEMORY (2)");
  });
}
