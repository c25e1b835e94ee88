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

}  // namespace
}  // namespace hostile

extern "C" void run_in_constructor() { hostile::in_constructor(); }
