// Suspending and resuming a manager.
#include <sys/wait.h>
#include <unistd.h>

#include "packed_fixture.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace packed {

using Suspend = Packed;

TEST_F(Suspend, KeepsAddressesAndQueuedWritesAndLeavesOtherManagersAlone) {
  devreg::VarManager other(devreg_allocator_cuda_packed());
  load_model();
  *static_cast<char*>(other.get_or_create("a", 0, 1)) = 'o';
  char* const address = load("e", 0, 100);
  for (const char value : {'x', 'e'}) {
    on_gpu(0, [&] { cuMemsetD8(reinterpret_cast<CUdeviceptr>(address), value, 100); });
    manager.suspend();
    EXPECT_EQ(used(0) + used(1), other.stats(0).held_bytes);
    EXPECT_EQ(*static_cast<char*>(other.find("a", 0)), 'o');
    manager.resume();
    EXPECT_EQ(load("e", 0, 100), address);
    EXPECT_EQ(address[99], value);
  }
  EXPECT_TRUE(model_is_intact());
  EXPECT_EQ(loads, 5);
}

TEST_F(Suspend, WithTheFlagHoldsNoHostMemoryAndEachVariableIsLoadedAgainInPlace) {
  char own[8];
  manager.adopt_var("own", 0, sizeof own, own);
  load("own", 0, sizeof own);
  char* const address = load("a", 0, 1000);
  manager.suspend();
  manager.suspend(DEVREG_SUSPEND_DROP_CONTENTS);
  EXPECT_EQ(cuda_double::live("pinned allocations"), 0);
  manager.resume();
  EXPECT_FALSE(manager.is_loaded("a", 0));
  EXPECT_TRUE(manager.is_loaded("own", 0));
  EXPECT_EQ(load("a", 0, 1000), address);
  EXPECT_TRUE(is_intact("a", 0, 1000));
}

TEST_F(Suspend, NoCallReportsAVariableAsReadyButAdoptedOnesWork) {
  char* const address = load("a", 0, 1000);
  manager.suspend();
  EXPECT_FALSE(manager.is_loaded("a", 0));
  EXPECT_EQ(manager.find("a", 0), address);
  for (const char* key : {"a", "new"}) {
    EXPECT_TRUE(throws([&] { load(key, 0, 1000); }, DEVREG_CONFLICT, {"suspended"}));
    EXPECT_TRUE(throws([&] { manager.get_or_create(key, 0, 1000); }, DEVREG_CONFLICT, {"suspended"}));
  }
  char own[8];
  manager.adopt_var("own", 0, sizeof own, own);
  EXPECT_EQ(load("own", 0, sizeof own), own);
  EXPECT_EQ(manager.get_or_create("own", 0, sizeof own), own);
  EXPECT_TRUE(is_intact("own", 0, sizeof own));
  manager.list([](const DevregVarEntry& entry) { EXPECT_EQ(entry.loaded, entry.adopted); });
}

TEST_F(Suspend, IsRefusedByOtherAllocatorsAndForUnknownFlags) {
  for (const DevregAllocator* allocator : {devreg_allocator_host(), devreg_allocator_cuda()}) {
    devreg::VarManager other(allocator);
    EXPECT_TRUE(throws([&] { other.suspend(); }, DEVREG_UNAVAILABLE, {"devreg_allocator_cuda_packed"}));
    EXPECT_TRUE(throws([&] { other.resume(); }, DEVREG_UNAVAILABLE));
  }
  EXPECT_TRUE(throws([&] { manager.suspend(2); }, DEVREG_INVALID_ARGUMENT));
}

TEST_F(Suspend, AResumeOnATakenGpuHoldsNothingAndWorksLater) {
  use_gpus_of(8 * kMiB);
  load_model();
  manager.suspend();
  devreg::VarManager rival(devreg_allocator_cuda());
  rival.get_or_create("all", 1, 8 * kMiB);
  EXPECT_TRUE(throws([&] { manager.resume(); }, DEVREG_OUT_OF_MEMORY));
  EXPECT_EQ(used(0), 0u);
  rival.finalize();
  manager.resume();
  EXPECT_TRUE(model_is_intact());
}

TEST_F(Suspend, WhicheverCallFailsNoByteIsLostAndEitherCallCarriesOn) {
  for (const bool retries : {false, true}) {
    const auto fresh_model = [&] { manager.finalize(), manager.resume(), load_model(); };
    const auto sweep = [&](bool resumes) {
      const auto prepare = [&] { fresh_model(), resumes ? manager.suspend() : void(); };
      const auto call = [&] { resumes ? manager.resume() : manager.suspend(); };
      prepare();
      for_each_call(call, [&](const cuda_double::Fault& fault) {
        prepare();
        cuda_double::inject(fault);
        EXPECT_TRUE(throws(call, DEVREG_DRIVER_ERROR, {fault.call}));
        EXPECT_TRUE(!manager.is_loaded("a", 0) || model_is_intact());
        EXPECT_EQ(manager.stats(0).held_bytes + manager.stats(1).held_bytes, used(0) + used(1));
        if (retries) {
          manager.suspend();
          EXPECT_EQ(used(0) + used(1), 0u);
        }
        manager.resume();
        EXPECT_TRUE(model_is_intact());
      });
    };
    sweep(false);
    sweep(true);
  }
}

TEST_F(Suspend, WhicheverCallFailsInDroppingTheContentsNoStaleVariableCountsAsLoaded) {
  const auto drop = [&] { manager.suspend(DEVREG_SUSPEND_DROP_CONTENTS); };
  load_model();
  for_each_call(drop, [&](const cuda_double::Fault& fault) {
    manager.resume(), load_model();
    cuda_double::inject(fault);
    EXPECT_TRUE(throws(drop, DEVREG_DRIVER_ERROR, {fault.call}));
    manager.resume(), load_model();
    EXPECT_TRUE(model_is_intact());
  });
}

TEST_F(Suspend, WaitsForARunningLoadAndKeepsWhatItWrote) {
  support::Event loading;
  std::thread loader([&] {
    manager.get_or_load("a", 0, 1000, [&](void* to, size_t size) {
      loading.set();
      support::linger();
      std::memset(to, 'a', size);
    });
  });
  loading.wait();
  manager.suspend();
  loader.join();
  manager.resume();
  EXPECT_TRUE(is_intact("a", 0, 1000));
}

TEST_F(Suspend, FromALoaderIsAnErrorThatChangesNothing) {
  manager.get_or_load("a", 0, 1000, [&](void* to, size_t size) {
    EXPECT_TRUE(failed(Om2VarManager_Suspend(manager.handle(), 0), DEVREG_DEADLOCK));
    std::memset(to, 'a', size);
  });
  EXPECT_TRUE(is_intact("a", 0, 1000));
}

TEST_F(Suspend, RacingLoadsAndReleasesEitherWorkOrAreRefused) {
  cuda_double::Config config;
  config.allocation_granularity = 64 << 10;
  cuda_double::reset(config);
  std::vector<std::string> kept[2];
  support::together(4, [&](int thread) {
    for (int round = 0; round < 150; ++round) {
      const std::string key = std::to_string(thread) + "." + std::to_string(round);
      if (thread >= 2) {
        manager.suspend(), manager.resume();
        continue;
      }
      const auto fill = [&](void* to, size_t size) {
        std::this_thread::yield(), std::memset(to, key[0], size);
      };
      while (throws([&] { manager.get_or_load(key, 0, 10000, fill); }, DEVREG_CONFLICT))
        std::this_thread::yield();
      round % 4 ? manager.release_var(key, 0) : kept[thread].push_back(key);
    }
  });
  for (const auto& keys : kept) {
    for (const std::string& key : keys) EXPECT_TRUE(is_intact(key, 0, 10000)) << key;
  }
}

TEST_F(Suspend, AllocatingResumingAndFinalizingASuspendedManagerLeaveACaptureIntact) {
  devreg::VarManager dropped(devreg_allocator_cuda_packed());
  dropped.get_or_create("a", 0, 1);
  load_model();
  manager.suspend(), dropped.suspend();
  on_gpu(0, [&] {
    CUstream stream;
    cuStreamCreate(&stream, CU_STREAM_DEFAULT);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    manager.resume(), dropped.finalize(), load("e", 0, 8 * kMiB);
    EXPECT_EQ(cuStreamEndCapture(stream, nullptr), CUDA_SUCCESS);
    cuStreamDestroy(stream);
  });
}

TEST_F(Suspend, AChildForkedAtAnyTimeIsRefusedAndCallsNoDriver) {
  const auto in_child = [&] {
    const int calls = cuda_double::calls();
    if (fork() == 0) {
      const bool refused = Om2VarManager_Suspend(manager.handle(), 0) == DEVREG_UNAVAILABLE &&
                           Om2VarManager_Resume(manager.handle()) == DEVREG_UNAVAILABLE;
      Om2VarManager_ReleaseVar(manager.handle(), "a", 1, 0);
      manager = devreg::VarManager();
      _exit(!refused || cuda_double::calls() != calls);
    }
    int status = -1;
    wait(&status);
    EXPECT_EQ(status, 0);
  };
  load_model();
  in_child();
  cuda_double::Stall stall("cuMemUnmap");
  std::thread sleeper([&] { manager.suspend(); });
  stall.wait_until_reached();
  in_child();
  stall.release();
  sleeper.join();
  manager.resume();
  EXPECT_TRUE(model_is_intact());
}

// Last, since what it leaks would count in later tests of the same process.
TEST_F(Suspend, AbandoningTheVariablesCallsNoDriver) {
#ifdef __SANITIZE_ADDRESS__
  const __lsan::ScopedDisabler leaks_on_purpose;
#endif
  allow_leaks();
  load_model();
  manager.suspend(), manager.resume();
  const int calls = cuda_double::calls();
  manager.abandon();
  EXPECT_EQ(cuda_double::calls(), calls);
  EXPECT_EQ(manager.stats(0).held_bytes, 0u);
}

}  // namespace packed
