#include <unistd.h>

#include "multicast_test.h"

TEST(BadInput, OnOneRankGivesAllTheSameErrorBeforeAnyAllocation) {
  using Options = DevregMulticastOptions;
  const std::pair<void (*)(Options&), const char*> mistakes[] = {
      {[](Options& o) { o.size = 0; }, "rank 1: size is 0"},
      {[](Options& o) { o.size = SIZE_MAX; }, "rank 1: size is 18446744073709551615, but the limit is"},
      {[](Options& o) { o.size = 2000; }, "rank 0 asks for 1000 bytes, but rank 1 for 2000"},
      {[](Options& o) { o.rank = 3; }, "rank 1: rank is 3, which is outside a group of 3"},
      {[](Options& o) { o.rank = 0; }, "rank 1 of the all-gather calls itself rank 0"},
      {[](Options& o) { o.group_size = 0; }, "rank 1: group_size is 0, but the all-gather joins 3"},
      {[](Options& o) { o.group_size = 2; }, "rank 1: group_size is 2, but the all-gather joins 3"},
      {[](Options& o) { o.group_size = 1024; }, "rank 1: group_size is 1024, but the all-gather joins 3"},
      {[](Options& o) { o.device_id = 2; }, "ranks 1 and 2 are on the same GPU"},
      {[](Options& o) { o.device_id = UINT32_MAX; }, "rank 1: there is no GPU 4294967295"},
      {[](Options& o) { o.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY; }, "ranks 0 and 1 disagree on"},
      {[](Options& o) { o.flags = DEVREG_MULTICAST_USE_FABRIC; }, "disagree on whether to use fabric"}};
  on_ranks(3, [&](const Rank& self) {
    for (const auto& [spoil, message] : mistakes) {
      Buffer buffer(self);
      if (self.rank == 1) spoil(buffer.options);
      const Outcome outcome = buffer.create();
      EXPECT_TRUE(outcome.is(DEVREG_INVALID_ARGUMENT, message));
      EXPECT_TRUE(all_share(self, outcome));
    }
    EXPECT_EQ(cuda_double::calls("cuMemCreate"), 0);
  });
}

TEST(BadInput, MoreThanTheGpuHoldsIsOutOfMemory) {
  on_ranks(2, [](const Rank& self) {
    EXPECT_TRUE(Buffer(self, size_t{2} << 30).create().is(DEVREG_OUT_OF_MEMORY, "rank 0: cuMemCreate"));
  });
}

TEST(BadInput, ThatRulesOutAVoteIsRefusedAtOnce) {
  Buffer buffer(Rank{0, 1025, -1});
  const auto unused = [](void*, const void*, void*, size_t) { return ADD_FAILURE(), 1; };
  DevregMulticast* created = nullptr;
  const auto create = [&](const DevregMulticastOptions* options, DevregAllGather all_gather) {
    return Outcome(devreg_multicast_create(options, all_gather, nullptr, &created));
  };
  EXPECT_TRUE(create(&buffer.options, unused).is(DEVREG_INVALID_ARGUMENT, "1025, but the limit is 1024"));
  EXPECT_TRUE(create(nullptr, unused).is(DEVREG_INVALID_ARGUMENT, "options is null"));
  EXPECT_TRUE(create(&buffer.options, nullptr).is(DEVREG_INVALID_ARGUMENT, "all_gather is null"));
  buffer.options.flags = 4;
  EXPECT_TRUE(create(&buffer.options, unused).is(DEVREG_INVALID_ARGUMENT, "flags 0x4"));
  EXPECT_TRUE(buffer.suspend().is(DEVREG_INVALID_ARGUMENT, "buffer is null"));
  EXPECT_TRUE(buffer.resume().is(DEVREG_INVALID_ARGUMENT, "buffer is null"));
  EXPECT_FALSE(devreg_multicast_is_suspended(nullptr));
  devreg_multicast_destroy(nullptr);
}

TEST(BadInput, AnAllGatherThatFailsAtAnyVoteEndsTheCallThere) {
  on_ranks(2, [](const Rank& self) {
    for (int doomed = 1;; ++doomed) {
      int votes = 0;
      Buffer buffer(self);
      buffer.options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;  // this is no reason to fall back
      buffer.all_gather = [&](const void* send, void* receive, size_t size) {
        const int32_t result = self(send, receive, size);
        return ++votes == doomed ? -7 : result;
      };
      const Outcome outcome = buffer.create();
      if (votes < doomed) break;
      EXPECT_TRUE(outcome.is(DEVREG_CALLBACK_FAILED, "the all-gather returned -7"));
      EXPECT_EQ(outcome.code, -7);
      EXPECT_EQ(votes, doomed);
      EXPECT_EQ(cuda_double::live(), cuda_double::Resources{});
    }
    EXPECT_GT(cuda_double::calls("cuMulticastBindMem"), 1);
  });
}

TEST(BadInput, AnAllGatherThatDeliversNothingOrJunkIsFoundOut) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    buffer.all_gather = [](const void*, void*, size_t) { return 0; };
    EXPECT_TRUE(buffer.create().is(DEVREG_CALLBACK_FAILED, "did not deliver this rank's own bytes"));
    buffer.all_gather = [&](const void* send, void* receive, size_t size) {
      const int32_t result = self(send, receive, size);
      std::memset(static_cast<char*>(receive) + (1 - self.rank) * size, 0x1B, size);
      return result;
    };
    EXPECT_TRUE(buffer.create().is(DEVREG_CALLBACK_FAILED, "is not from this version of devreg"));
  });
}

TEST(BadInput, RanksInDifferentCallsOrBuffersGetAnErrorAndKeepTheirBuffers) {
  on_ranks(2, [](const Rank& self) {
    Buffer first(self), second(self), third(self);
    ASSERT_TRUE(first.create().ok());
    ASSERT_TRUE(second.create().ok());
    const char* const confused = "ranks 0 and 1 are not making the same call on the same buffer";
    EXPECT_TRUE((self.rank ? first : second).suspend().is(DEVREG_CONFLICT, confused));
    EXPECT_TRUE((self.rank ? first.suspend() : third.create()).is(DEVREG_CONFLICT, confused));
    EXPECT_TRUE(first.resume().is(DEVREG_CONFLICT, "rank 0: the buffer is not suspended"));
    ASSERT_TRUE(second.suspend().ok());
    EXPECT_TRUE(second.suspend().is(DEVREG_CONFLICT, "rank 0: the buffer is already suspended"));
    expect_shared_memory(self, first);
  });
}

TEST(BadInput, SuspendingFromTheAllGatherIsAnErrorNotAHang) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    buffer.all_gather = [&](const void* send, void* receive, size_t size) {
      EXPECT_TRUE(buffer.suspend().is(DEVREG_CONFLICT, "another suspend or resume"));
      return self(send, receive, size);
    };
    EXPECT_TRUE(buffer.suspend().ok());
  });
}

TEST(BadInput, AnotherUsersRankIsSentNoDescriptor) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can run a rank as another user";
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());  // opens the driver while its file can be read
    if (self.rank == 1) {
      ASSERT_EQ(seteuid(65534), 0);
    }
    const int imports = cuda_double::calls("cuMemImportFromShareableHandle");
    EXPECT_TRUE(buffer.create().is(DEVREG_UNAVAILABLE, "to rank 1: its socket belongs to another user"));
    EXPECT_EQ(cuda_double::calls("cuMemImportFromShareableHandle"), imports);
    ASSERT_EQ(seteuid(0), 0);
  });
}
