// The packed CUDA allocator, and suspending it, on the driver double.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "support/double/fixture.h"
#include "support/testing.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace {

using support::failed;
using support::throws;

constexpr size_t kMiB = 1 << 20;

// Holds both GPUs' contexts, as a host does.
class Packed : public cuda_double::Test {
 protected:
  Packed() {
    cuInit(0);
    for (const int gpu : {0, 1}) cuDevicePrimaryCtxRetain(&contexts_[gpu], gpu);
  }
  ~Packed() override {
    EXPECT_EQ(Om2VarManager_Finalize(manager.handle()), DEVREG_OK);
    for (const int gpu : {0, 1}) {
      EXPECT_EQ(devreg::allocator_stats(devreg_allocator_cuda_packed(), gpu).held_bytes, 0u);
      cuDevicePrimaryCtxRelease(gpu);
    }
  }

  static void use_gpus_of(size_t bytes) {
    cuda_double::Config config;
    for (cuda_double::Device& device : config.devices) device.memory_bytes = bytes;
    config.fills_with_junk = bytes < 1024 * kMiB;
    cuda_double::reset(config);
  }

  void on_gpu(int gpu, const std::function<void()>& work) const {
    cuCtxPushCurrent(contexts_[gpu]);
    work();
    cuCtxPopCurrent(nullptr);
  }

  // By the driver's account.
  size_t used(int gpu = 0) const {
    size_t free = 0, total = 0;
    on_gpu(gpu, [&] { cuMemGetInfo(&free, &total); });
    return total - free;
  }

  // The double's device memory is host memory, and faults where nothing is mapped.
  char* load(const std::string& key, int gpu, size_t size) {
    const auto fill = [&](void* to, size_t) { ++loads, std::memset(to, key[0], size); };
    return static_cast<char*>(manager.get_or_load(key, gpu, size, fill));
  }
  bool is_intact(const std::string& key, int gpu, size_t size) const {
    return manager.is_loaded(key, gpu) &&
           std::memcmp(manager.find(key, gpu), std::string(size, key[0]).data(), size) == 0;
  }

  // Several pieces on two GPUs, with variables that share one and that span two.
  struct Weight {
    const char* key;
    int gpu;
    size_t size;
  };
  static constexpr Weight kModel[] = {{"a", 0, 1000}, {"b", 0, 3 * kMiB}, {"c", 0, 7}, {"d", 1, kMiB}};
  void load_model() {
    for (const auto& [key, gpu, size] : kModel) load(key, gpu, size);
  }
  bool model_is_intact() const {
    return std::all_of(std::begin(kModel), std::end(kModel),
                       [&](const Weight& weight) { return is_intact(weight.key, weight.gpu, weight.size); });
  }

  // Calls `attempt(fault)` for each driver call that `measured` makes.
  static void for_each_call(const std::function<void()>& measured,
                            const std::function<void(const cuda_double::Fault&)>& attempt) {
    const size_t before = cuda_double::call_history().size();
    measured();
    const std::vector<std::string> history = cuda_double::call_history();
    std::map<std::string, int> seen;
    for (size_t index = before; index < history.size() && !HasFailure(); ++index) {
      const std::string& name = history[index];
      const int occurrence = ++seen[name];
      SCOPED_TRACE(name + " " + std::to_string(occurrence));
      // Nothing could be tidy after these unless they take effect as they fail.
      const bool undoes = name == "cuCtxPopCurrent" || name == "cuStreamDestroy" || name == "cuMemFreeHost" ||
                          (name == "cuThreadExchangeStreamCaptureMode" && occurrence % 2 == 0);
      attempt({name, 5000, occurrence, false, undoes});
    }
  }

  devreg::VarManager manager{devreg_allocator_cuda_packed()};
  int loads = 0;

 private:
  CUcontext contexts_[2];
};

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

}  // namespace
