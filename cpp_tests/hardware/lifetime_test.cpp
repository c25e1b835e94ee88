// What happens to devreg's objects at a fork, an exit, a kernel's fault and the end of a context.
#include <optional>

#include "hardware.h"
#include "support/ranks/namespaces.h"
#include "support/testing.h"

namespace {

using namespace hardware;

devreg::Cubin slow_and_faulty() {
  const DevregCubinOptions names{sizeof names, "store_late", "", ""};
  devreg::Cubin cubin(kSlowAndFaultyPtx, &names);
  cubin.initialize();
  return cubin;
}

// One of each thing that holds a resource of the driver.
struct Holdings {
  explicit Holdings(const ranks::Rank& self) : buffer(unicast_only(), all_gather_of(self)) {
    cubin.initialize();
    variables.get_or_create("weights", 0, 4096);
  }

  static DevregMulticastOptions unicast_only() {
    DevregMulticastOptions options = devreg::multicast_options(4096, 1, 0, 0);
    options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    return options;
  }

  devreg::Cubin cubin{large_ptx()};
  devreg::VarManager variables{devreg_allocator_cuda()};
  devreg::MulticastBuffer buffer;
};

TEST(Lifetime, AForkedChildIsToldWhyAndDestroysNothingOfItsParents) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank& self) {
    const Context context(0);
    std::optional<Holdings> held(self);
    void* const places[] = {held->variables.get_or_create("weights", 0, 4096),
                            held->buffer.info().unicast_ptrs[0]};
    for (void* place : places) context.write(place, std::vector<int>{42});
    EXPECT_TRUE(ranks::in_child([&] {
      EXPECT_TRUE(support::throws([&] { held->variables.get_or_create("bias", 0, 16); }, DEVREG_UNAVAILABLE,
                                  {"forked"}));
      held.reset();
      return !HasFailure();
    }));
    for (void* place : places) EXPECT_EQ(context.read<int>(place, 1)[0], 42);
    expect_reversal(held->cubin, 0);
  });
}

TEST(Lifetime, AChildIsToldWhyWhenOnlyTheHostUsedCudaBeforeTheFork) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    EXPECT_TRUE(ranks::in_child([] {
      EXPECT_TRUE(support::throws([] { slow_and_faulty(); }, DEVREG_UNAVAILABLE, {"forked"}));
      return !HasFailure();
    }));
  });
}

TEST(Lifetime, DestroyingAfterTheDriverHasShutDownIsQuiet) {
  REQUIRE_GPUS(1);
  static Holdings* held;
  const int killed = ranks::run(1, [](const ranks::Rank& self) {
    // Before the driver is opened, so that this runs after the driver's own exit handlers.
    std::atexit([] {
      support::Warnings warnings;
      delete held;
      for (const std::string& line : warnings.lines()) std::fprintf(stderr, "%s\n", line.c_str());
      _exit(!warnings.lines().empty());
    });
    supervise([&] {
      held = new Holdings(self);
      expect_reversal(held->cubin, 0);
      if (!HasFailure()) std::exit(0);
    });
  });
  EXPECT_EQ(killed, 0);
}

TEST(Lifetime, AfterAKernelsFaultErrorsNameItAndEverythingCanBeDestroyed) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank& self) {
    allow_misuse();
    const Context context(0);
    Holdings held(self);
    const devreg::Cubin cubin = slow_and_faulty();
    cubin.kernel("abort_now").launch({1, 1, 1}, {1, 1, 1}, 0, context.stream, nullptr);
    const std::string code = "(" + std::to_string(TRY(cuStreamSynchronize, context.stream)) + ")";
    ASSERT_NE(code, "(0)");
    const auto fails = [&](const std::function<void()>& call) {
      return support::throws(call, DEVREG_DRIVER_ERROR, {code});
    };
    EXPECT_TRUE(
        fails([&] { cubin.kernel("abort_now").launch({1, 1, 1}, {1, 1, 1}, 0, context.stream, nullptr); }));
    EXPECT_TRUE(fails([&] { held.variables.get_or_create("bias", 0, 16); }));
    EXPECT_TRUE(fails([&] { held.buffer.suspend(all_gather_of(self)); }));
  });
}

TEST(Lifetime, AKernelFinishesThoughItsCubinIsDestroyed) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    devreg::VarManager variables(devreg_allocator_cuda());
    void* word = variables.get_or_create("word", 0, 4);
    context.write(word, std::vector<int>{0});
    void* arguments[] = {&word};
    slow_and_faulty().launch({1, 1, 1}, {1, 1, 1}, context.stream, arguments);
    EXPECT_EQ(context.read<int>(word, 1)[0], 1);
  });
}

TEST(Lifetime, ACubinKeepsItsSharedMemoryWhenTheContextIsMadeAnew) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const devreg::Cubin cubin(large_ptx());
    Context(0), cubin.initialize();
    for (int context = 0; context < 2; ++context) expect_reversal(cubin, 0);
  });
}

TEST(Lifetime, ThreadsLoadLaunchAndUnloadBesideACapture) {
  REQUIRE_GPUS(1);
  in_processes(1, [](const ranks::Rank&) {
    const Context context(0);
    CUstream captured;
    CU(cuStreamCreate, &captured, CU_STREAM_NON_BLOCKING);
    CU(cuStreamBeginCapture_v2, captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
    support::together(4, [&](int) {
      const Context own(0);
      void* nothing = nullptr;
      int count = 0;
      void* arguments[] = {&nothing, &nothing, &count};
      devreg::CubinRegistry registry;
      for (int round = 0; round < 10; ++round) {
        registry.insert_compiled("key", [] { return devreg::Cubin(large_ptx()); }, true);
        registry.find("key")->launch({1, 1, 1}, {32, 1, 1}, own.stream, arguments);
        registry.clear();
      }
    });
    CUgraph graph;
    CU(cuStreamEndCapture, captured, &graph);
    CU(cuGraphDestroy, graph);
    CU(cuStreamDestroy_v2, captured);
  });
}

}  // namespace
