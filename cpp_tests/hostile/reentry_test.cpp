// A state dump takes every lock in the library, so it hangs wherever host code runs under one.
#include "callbacks.h"

namespace hostile {
namespace {

using Reentry = cuda_double::Test;

TEST_F(Reentry, EveryCallbackCanUseEveryRegistry) {
  for (const auto& entry : all_callbacks()) {
    int runs = 0;
    entry.second([&] { runs += every_registry_works(); });
    EXPECT_GT(runs, 0) << entry.first;
  }
}

TEST_F(Reentry, AMergeThatLosesARaceUnloadsItsCopyWithNoLockHeld) {
  devreg::CubinRegistry registry, other;
  other.insert("key", loadable());
  const auto overtake = [&] { registry.insert("key", loadable()); };
  int unloads = 0;
  const auto look = [&] { unloads += !devreg::dump_state().empty(); };
  while_driver_calls("cuLibraryLoadData", overtake, [&] {
    while_driver_calls("cuLibraryUnload", look, [&] { registry.merge(other, true); });
  });
  EXPECT_EQ(unloads, 1);
  EXPECT_TRUE(registry.acquire("key").is_initialized());
}

}  // namespace
}  // namespace hostile
