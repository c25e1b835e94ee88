// Sixteen threads use everything at once while faults are injected. DEVREG_SOAK_SECONDS says for how long.
//
// The work goes in rounds. Between two, the books must balance and the heap is measured.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "cubins.h"
#include "pointers.h"
#include "support/double/fixture.h"
#include "support/heap.h"
#include "variables.h"

namespace soak {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kThreads = 16, kStepsPerRound = 300, kFewestRounds = 2;
// Tables keep the room of their fullest moment.
constexpr ptrdiff_t kHeapSlack = 256 << 10;

// A sanitizer's own allocator does not survive a fork beside busy threads.
#ifdef DEVREG_SANITIZER_HEAP
constexpr bool kCanFork = false;
#else
constexpr bool kCanFork = true;
#endif

// A call that gives something back does its work and then reports the fault, so that leaks can be counted.
void break_the_driver() {
  static const char* const takers[] = {"cuLibraryLoadData",    "cuLibraryGetKernel",  "cuKernelGetFunction",
                                       "cuKernelSetAttribute", "cuLaunchKernelEx",    "cuMemAlloc",
                                       "cuMemCreate",          "cuMemAddressReserve", "cuMemMap",
                                       "cuMemSetAccess",       "cuStreamCreate"};
  static const char* const givers[] = {"cuLibraryUnload", "cuMemFree", "cuMemRelease", "cuMemAddressFree"};
  const unsigned code = one_in(2) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
  if (one_in(4)) return cuda_double::inject({givers[below(std::size(givers))], code, 1, false, true});
  cuda_double::fail(takers[below(std::size(takers))], code);
}

class World {
 public:
  void run_round(int round) {
    cuda_double::emulate("kernel_mha", Cubins::kernel);
    alarm(support::kHangSeconds);
    support::together(kThreads, [&](int thread) {
      Worker::current().random.seed(1 + round * kThreads + thread);
      CUcontext context;
      ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, thread % 2), CUDA_SUCCESS);
      ASSERT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
      for (int steps = 0; steps < kStepsPerRound; ++steps) step();
      EXPECT_EQ(cuda_double::context_stack(), std::vector<CUcontext>{context});
      cuCtxPopCurrent(&context);
      cuDevicePrimaryCtxRelease(thread % 2);
      const std::lock_guard lock(mutex_);
      for (const auto& [what, count] : Worker::current().outcomes) outcomes[what] += count;
    });
    outcomes["disk cache: hit"] = cubins_.cache_stats().cache_hits;
    outcomes["disk cache: miss"] = cubins_.cache_stats().cache_misses;
    outcomes["disk cache: fault"] = cubins_.cache_stats().cache_faults;
    cubins_.rest();
    variables_.rest();
    mappings_.rest();
    alarm(0);
    EXPECT_EQ(cuda_double::take_violations(), std::vector<std::string>{});
    EXPECT_EQ(cuda_double::live(), cuda_double::Resources{});
    cuda_double::reset();
  }

  std::map<std::string, uint64_t> outcomes;

 private:
  void step() {
    if (one_in(400)) cubins_.compile_some_source();
    if (one_in(40)) break_the_driver();
    if (kCanFork && one_in(1000)) attempt("fork", {}, [&] { fork_a_worker(); });
    if (one_in(1000)) attempt("dump", {}, devreg::dump_state);
    switch (below(4)) {
      case 0:
        return cubins_.step();
      case 1:
        return variables_.step();
      case 2:
        return pointers_.step();
      default:
        return mappings_.step();
    }
  }

  void fork_a_worker() {
    const pid_t child = fork();
    if (child == 0) {
      alarm(support::kHangSeconds / 2);
      support::unless_lost_in_fork([&] { cubins_.use_in_child(); });
      variables_.use_in_child();
      support::unless_lost_in_fork(devreg::dump_state);
      _exit(testing::Test::HasFailure());
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << "a forked child hung, crashed or got a wrong answer";
  }

  // A logger may call back in, from wherever a warning comes.
  const devreg::Logger logger_{[parent = getpid()](const char*) {
    attempt("warning", {}, [&] {
      if (!one_in(50)) return;
      if (getpid() != parent) return support::unless_lost_in_fork(devreg::dump_state);
      devreg::dump_state();
    });
  }};
  std::mutex mutex_;
  Cubins cubins_;
  Variables variables_;
  Pointers pointers_;
  Mappings mappings_;
};

using Soak = cuda_double::Test;

TEST_F(Soak, GivesNoWrongAnswerKeepsMemoryFlatAndLeavesNothing) {
  const char* const seconds = std::getenv("DEVREG_SOAK_SECONDS");
  const Clock::duration length = std::chrono::seconds(seconds ? std::stoi(seconds) : 0);
  const auto start = Clock::now();
  setenv("DEVREG_NVRTC_LIBRARY", NVRTC, 0);
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  {
    World world;
    ptrdiff_t warm = 0, highest = 0, last = 0;
    int rounds = 0;
    while ((rounds < kFewestRounds || Clock::now() < start + length / 5) && !HasFailure()) {
      world.run_round(rounds++);
    }
    warm = support::heap_in_use();
    for (const int first = rounds;
         (rounds < first + kFewestRounds || Clock::now() < start + length) && !HasFailure();) {
      world.run_round(rounds++);
      last = support::heap_in_use();
      highest = std::max(highest, last);
    }
    EXPECT_LT(highest - warm, kHeapSlack);
    std::printf("%d rounds, %d steps; heap in KiB: %td after warming up, %td at most, %td at the end\n",
                rounds, rounds * kThreads * kStepsPerRound, warm >> 10, highest >> 10, last >> 10);
    for (const auto& [what, count] : world.outcomes) std::printf("%12" PRIu64 "  %s\n", count, what.c_str());
    // Otherwise the faults above have stopped reaching the library.
    for (const char* outcome : {"compile", "compile: callback threw", "compile: status 9", "launch", "load",
                                "load: callback threw", "load: status 6", "unmap", "unmap: status 6",
                                "multicast buffer", "warning", "nvrtc", "disk cache: hit"}) {
      EXPECT_GT(world.outcomes[outcome], 0u) << outcome;
    }
  }
  const std::string state = devreg::dump_state();
  for (const std::string list : {"mcast", "cubin_registries", "sessions", "var_managers", "map_managers"}) {
    EXPECT_TRUE(support::mentions(state, {'"' + list + "\": []"}));
  }
}

}  // namespace
}  // namespace soak
