#include <dlfcn.h>

#include "hostile.h"

namespace hostile {
namespace {

Hook in_constructor;

TEST(PluginConstructor, CanWaitForAKeyThatOneThreadLoadsAndAnotherBeginsToWaitFor) {
  devreg::VarManager variables;
  std::atomic<int> step{0}, loads{0};
  const auto await = [&](int wanted) {
    while (step < wanted) std::this_thread::yield();
  };
  const auto get = [&] {
    variables.get_or_load("w", 0, 8,
                          [&](void*, size_t) { ++step, support::linger(), support::linger(), ++loads; });
  };
  in_constructor = [&] { ++step, await(2), support::linger(), get(); };
  support::together(3, [&](int thread) {
    if (thread > 0) return await(thread), get();
    EXPECT_NE(dlopen(CONSTRUCTOR_PLUGIN, RTLD_NOW), nullptr) << dlerror();
  });
  EXPECT_EQ(loads, 1);
}

// The other thread is the first to need the driver, and so waits for the loader's lock, which the constructor
// has.
void race_with_a_constructor(const Hook& needs_the_driver) {
  std::atomic<bool> in_dlopen{false};
  in_constructor = [&] { in_dlopen = true, support::linger(), support::linger(), needs_the_driver(); };
  std::thread other([&] {
    while (!in_dlopen) std::this_thread::yield();
    needs_the_driver();
  });
  EXPECT_NE(dlopen(CONSTRUCTOR_PLUGIN, RTLD_NOW), nullptr) << dlerror();
  other.join();
}

TEST(PluginConstructor, CanInitializeACubinThatAnotherThreadIsOpeningTheDriverFor) {
  const devreg::Cubin cubin = loadable();
  race_with_a_constructor([&] { cubin.initialize(); });
  EXPECT_TRUE(cubin.is_initialized());
}

TEST(PluginConstructor, CanInsertAKeyThatAnotherThreadIsOpeningTheDriverFor) {
  devreg::CubinRegistry cubins;
  race_with_a_constructor([&] { cubins.insert_compiled("key", loadable, true); });
  EXPECT_EQ(cubins.stats().compiles, 1u);
}

TEST(PluginConstructor, CanCompileASourceThatAnotherThreadIsFindingNvrtcFor) {
  setenv("DEVREG_NVRTC_LIBRARY", NVRTC, 1);
  devreg::CubinRegistry cubins;
  race_with_a_constructor([&] { cubins.insert_source("key", {"__global__ void k() {}", "sm_90"}); });
  EXPECT_EQ(cubins.stats().compiles, 1u);
}

TEST(PluginConstructor, CanAllocateAVariableThatAnotherThreadIsOpeningTheDriverFor) {
  devreg::VarManager variables(devreg_allocator_cuda());
  race_with_a_constructor([&] { variables.get_or_load("w", 0, 8, [](void*, size_t) {}); });
  EXPECT_EQ(variables.stats(0).allocations, 1u);
}

}  // namespace
}  // namespace hostile

extern "C" void run_in_constructor() { hostile::in_constructor(); }
