// Fails every driver call, and kills a rank at every vote.
#include <algorithm>
#include <csignal>

#include "multicast_test.h"

namespace {

using Calls = std::vector<std::string>;
constexpr unsigned kFutureError = 5000;

Calls calls_made_by(const std::function<void()>& action) {
  const size_t before = cuda_double::call_history().size();
  action();
  const Calls history = cuda_double::call_history();
  return {history.begin() + before, history.end()};
}

// A call that undoes something has to take effect even as it fails, or nothing could be tidy afterwards.
// A suspend is the exception for cuMemRelease: it keeps the handle for another try.
void fail_call_number(const Calls& calls, size_t index, bool in_suspend = false) {
  const std::string& name = calls[index];
  const int occurrence = static_cast<int>(std::count(calls.begin(), calls.begin() + index + 1, name));
  const bool restores_mode = name == "cuThreadExchangeStreamCaptureMode" && occurrence % 2 == 0;
  const bool undoes =
      name == "cuCtxPopCurrent" || name == "cuStreamDestroy" || (name == "cuMemRelease" && !in_suspend);
  cuda_double::inject({name, kFutureError, occurrence, false, undoes || restores_mode});
}

// Runs `attempt` once for each of its driver calls on each rank, with that call failing.
void sweep(const Rank& self, const std::function<Outcome()>& attempt, const std::function<void()>& undo) {
  const cuda_double::Resources resources = cuda_double::live();
  const std::vector<int> descriptors = open_descriptors();
  const Calls calls = calls_made_by([&] { ASSERT_TRUE(attempt().ok()); });
  undo();
  const std::vector<std::string> counts = self.exchange(std::to_string(calls.size()));
  for (uint32_t victim = 0; victim < self.size; ++victim) {
    for (size_t index = 0; index < std::stoul(counts[victim]); ++index) {
      if (self.rank == victim) fail_call_number(calls, index);
      const Outcome outcome = attempt();
      cuda_double::clear_faults();
      if (self.rank == victim) {
        const std::string culprit = "rank " + std::to_string(victim) + ": " + calls[index] + " failed";
        ASSERT_TRUE(outcome.is(DEVREG_DRIVER_ERROR, culprit)) << "call " << index << ", " << calls[index];
        ASSERT_TRUE(outcome.is(DEVREG_DRIVER_ERROR, "(5000)"));
        ASSERT_EQ(outcome.code, 5000);
      }
      ASSERT_TRUE(all_share(self, outcome));
      ASSERT_EQ(cuda_double::live(), resources) << outcome.message;
      ASSERT_EQ(open_descriptors(), descriptors) << outcome.message;
    }
  }
}

struct Machine {
  uint32_t ranks;
  bool fabric;
};

class EveryCallFails : public testing::TestWithParam<Machine> {
 protected:
  void SetUp() override { SKIP_UNDER_TSAN(); }

  // Runs `body` on each rank, with a buffer that has been created.
  void with_buffer(const std::function<void(const Rank&, Buffer&)>& body) {
    on_ranks(GetParam().ranks, [&](const Rank& self) {
      cuda_double::reset(with_small_pages(one_host(self)));
      Buffer buffer(self);
      if (GetParam().fabric) spread_over_hosts(self, buffer, self.size / 2);
      ASSERT_TRUE(buffer.create().ok());
      body(self, buffer);
    });
  }
};

void PrintTo(const Machine& machine, std::ostream* out) {
  *out << machine.ranks << (machine.fabric ? "RanksOnTwoHosts" : "RanksOnOneHost");
}

INSTANTIATE_TEST_SUITE_P(With, EveryCallFails,
                         testing::Values(Machine{2, false}, Machine{4, false}, Machine{2, true},
                                         Machine{4, true}));

TEST_P(EveryCallFails, InCreateAndAllRanksReturnThatErrorWithNothingLeft) {
  with_buffer([](const Rank& self, Buffer& buffer) {
    buffer.destroy();
    sweep(self, [&] { return buffer.create(); }, [&] { buffer.destroy(); });
  });
}

TEST_P(EveryCallFails, InResumeAndTheBufferCanStillBeResumed) {
  with_buffer([](const Rank& self, Buffer& buffer) {
    const auto suspend = [&] { ASSERT_TRUE(buffer.suspend().ok()); };
    suspend();
    sweep(self, [&] { return buffer.resume(); }, suspend);
    ASSERT_TRUE(buffer.resume().ok());
    expect_shared_memory(self, buffer);
  });
}

TEST_P(EveryCallFails, InSuspendAndAllRanksAreToldAndEitherCallCarriesOn) {
  with_buffer([](const Rank& self, Buffer& buffer) {
    const Calls calls = calls_made_by([&] { ASSERT_TRUE(buffer.suspend().ok()); });
    const cuda_double::Resources suspended = cuda_double::live();
    ASSERT_TRUE(buffer.resume().ok());
    for (size_t attempt = 0; attempt < 2 * calls.size(); ++attempt) {
      const size_t index = attempt / 2;
      if (self.rank == 1) fail_call_number(calls, index, /*in_suspend=*/true);
      ASSERT_TRUE(buffer.suspend().is(DEVREG_DRIVER_ERROR, "rank 1: " + calls[index] + " failed"));
      if (attempt % 2) {
        ASSERT_TRUE(buffer.suspend().ok());
        ASSERT_EQ(cuda_double::live(), suspended);
      }
      if (devreg_multicast_is_suspended(buffer.handle.get())) {
        ASSERT_TRUE(buffer.resume().ok());
      }
      expect_shared_memory(self, buffer);
    }
  });
}

TEST(Failure, ToStartTheDriverOnOneRankReachesAllAndIsNotRemembered) {
  on_ranks(2, [](const Rank& self) {
    if (self.rank == 1) cuda_double::fail("cuInit", CUDA_ERROR_NO_DEVICE);
    Buffer buffer(self);
    const Outcome outcome = buffer.create();
    EXPECT_TRUE(outcome.is(DEVREG_UNAVAILABLE, "rank 1: the CUDA driver"));
    EXPECT_EQ(outcome.code, CUDA_ERROR_NO_DEVICE);
    EXPECT_TRUE(all_share(self, outcome));
    EXPECT_TRUE(buffer.create().ok());
  });
}

TEST(Failure, ToDrainOneRankLeavesTheBufferMappedOnAll) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    if (self.rank == 1) cuda_double::fail("cuCtxSynchronize", CUDA_ERROR_LAUNCH_FAILED);
    EXPECT_TRUE(buffer.suspend().is(DEVREG_DRIVER_ERROR, "rank 1: cuCtxSynchronize failed"));
    EXPECT_FALSE(devreg_multicast_is_suspended(buffer.handle.get()));
    expect_shared_memory(self, buffer);
  });
}

TEST(Failure, OfEachCallInDestroyIsLoggedAndTheRestIsFreed) {
  on_ranks(2, [](const Rank& self) {
    for (const char* call : {"cuCtxSynchronize", "cuMulticastUnbind", "cuMemUnmap", "cuMemRelease",
                             "cuMemFree", "cuMemAddressFree", "cuDevicePrimaryCtxRelease"}) {
      Buffer buffer(self);
      ASSERT_TRUE(buffer.create().ok());
      Warnings warnings;
      cuda_double::inject({call, kFutureError, 1, true, true});
      buffer.destroy();
      cuda_double::clear_faults();
      EXPECT_EQ(warnings.text.rfind(call, 0), 0u) << warnings.text;
      EXPECT_EQ(cuda_double::live(), cuda_double::Resources{}) << call;
    }
  });
}

TEST(Failure, ARankKilledAtAnyVoteMakesTheOthersReturn) {
  for (const bool fabric : {false, true}) {
    int doomed = 0, killed = 0;
    do {
      SCOPED_TRACE("at vote " + std::to_string(++doomed));
      killed = on_ranks(3, [&](const Rank& self) {
        // Rank 0 has the most to take with it. It dies once the others have its vote, so they act on that.
        int votes = 0;
        Buffer buffer(self);
        if (fabric) spread_over_hosts(self, buffer, 2);
        buffer.all_gather = [&](const void* send, void* receive, size_t size) {
          const int32_t result = self(send, receive, size);
          if (++votes == doomed && self.rank == 0) raise(SIGKILL);
          return result;
        };
        const Outcome outcome = buffer.create();
        EXPECT_TRUE(votes > doomed ? outcome.is(DEVREG_CALLBACK_FAILED, "returned 86") : outcome.ok());
      });
    } while (killed == 1 && !HasFailure());
    EXPECT_GT(doomed, 1) << "no rank was killed";
  }
}

}  // namespace
