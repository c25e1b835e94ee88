// Forks at any moment of other threads' work, as a data loader does.
#include <pthread.h>

#include "hostile.h"

namespace hostile {
namespace {

// Runs while a fork holds every lock of the library, since it is registered before the library's handler.
const Hook* while_all_is_locked = nullptr;

void register_before_the_library() {
  pthread_atfork(
      [] {
        if (while_all_is_locked) (*while_all_is_locked)();
      },
      nullptr, nullptr);
}
[[gnu::section(".preinit_array"), gnu::used]] void (*const kRegister)() = register_before_the_library;

class BusyFork : public cuda_double::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer's own allocator and threads do not survive such a fork";
#endif
    cuda_double::Test::SetUp();
  }

  // Two threads repeat `parents` while children run `child`.
  static void fork_beside(const Hook& parents, const Hook& child) {
    std::atomic<bool> stop{false};
    support::together(3, [&](int thread) {
      while (thread > 0 && !stop) parents();
      for (int n = 0; thread == 0 && n < 40 && !HasFailure(); ++n) in_child(child);
      stop = true;
    });
  }
};

TEST_F(BusyFork, AChildCanUseTheVeryObjectsAndKeysThatOtherThreadsWereChanging) {
  devreg::VarManager variables;
  devreg::CubinRegistry cubins;
  const devreg::MapManager mappings;
  const devreg::Cubin cubin("image");
  const Hook works[] = {
      [] {
        registerMcastDevMemBuffer(address(1), address(2));
        devreg::mcast::register_range(address(1), 8, address(2));
        unregisterMcastDevMemBuffer(address(2));
      },
      [&] { variables.get_or_create("w", 0, 8), variables.finalize(); },
      [&] { cubins.insert("key", cubin), cubins.merge(cubins.clone()), cubins.serialize(), cubins.clear(); },
      [] { devreg::Lease(1), devreg::pool::manager(1).get_or_create("w", 0, 8), devreg::pool::remove(1); },
      [&] { mappings.stats(), devreg::dump_state(); },
      [] {
        Memory memory;
        DevregAllocatorOptions options = memory.options();
        options.name = "shared";
        const devreg::Allocator allocator(options);
      },
      [] {
        const devreg::Logger logger([](const char*) {});
        support::cause_a_warning();
      }};
  for (const Hook& work : works) {
    SCOPED_TRACE("work " + std::to_string(&work - works));
    fork_beside(work, [&] {
      work();
      EXPECT_TRUE(every_registry_works());
    });
  }
}

TEST_F(BusyFork, AChildsThreadsCanWaitForEachOtherThoughTheParentsWereAsleepOnAKey) {
  const auto race_to_load = [](const Hook& while_loading) {
    devreg::VarManager variables;
    std::atomic<int> loads{0};
    support::together(4, [&](int) {
      variables.get_or_load("w", 0, 8, [&](void*, size_t) { support::linger(), while_loading(), ++loads; });
    });
    EXPECT_EQ(loads, 1);
  };
  race_to_load([&] { in_child([&] { race_to_load([] {}); }); });
}

TEST_F(BusyFork, AHostsOwnHandlersMayCallTheLibrary) {
  static std::atomic<int> calls{0};
  in_child([] {
    const auto use = [] { calls += every_registry_works(); };
    pthread_atfork(use, use, use);
    in_child([] { EXPECT_EQ(calls, 2); });
    EXPECT_EQ(calls, 2);
  });
}

TEST_F(BusyFork, LookupsAndHitsGoOnWhileEveryLockIsHeld) {
  devreg::VarManager variables;
  devreg::CubinRegistry cubins;
  const auto hit = [&] {
    registerMcastDevMemBuffer(address(1), address(2));
    EXPECT_EQ(findMcastDevMemBuffer(address(1)), address(2));
    for (const size_t size : {0, 7, 40, 73, 5000}) {
      const std::string key(size, 'k');
      void* const weight = variables.get_or_create(key, 0, 8);
      EXPECT_EQ(variables.get_or_load(key, 0, 8, [](void*, size_t) {}), weight);
      EXPECT_EQ(variables.find(key, 0), weight);
      EXPECT_TRUE(variables.is_loaded(key, 0));
      for (const bool initialize : {false, true}) cubins.insert_compiled(key, loadable, initialize);
      EXPECT_TRUE(cubins.find(key)->is_initialized());
    }
  };
  hit();
  int runs = 0;
  const Hook counted = [&] { hit(), ++runs; };
  while_all_is_locked = &counted;
  alarm(60);
  in_child([] {});
  alarm(0);
  while_all_is_locked = nullptr;
  EXPECT_EQ(runs, 1);
  unregisterMcastDevMemBuffer(address(2));
}

}  // namespace
}  // namespace hostile
