// Forks at any moment of other threads' work, as a data loader does.
#include <pthread.h>
#include <sys/time.h>

#include <optional>

#include "hostile.h"

namespace hostile {
namespace {

// Registered before the library is loaded, so a fork runs it after any `prepare` handler of the library's.
const Hook* oldest_prepare_handler = nullptr;

void register_before_the_library() {
  pthread_atfork(
      [] {
        if (oldest_prepare_handler) (*oldest_prepare_handler)();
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
      if (thread == 0) stop = true;
    });
  }
};

TEST_F(BusyFork, AChildIsAtWorstRefusedWhatOthersWereChangingAndItsOwnObjectsWork) {
  std::optional<devreg::VarManager> variables(std::in_place);
  std::optional<devreg::CubinRegistry> cubins(std::in_place);
  std::optional<devreg::MapManager> mappings(std::in_place);
  const devreg::Cubin cubin("image");
  const Hook works[] = {
      [] {
        registerMcastDevMemBuffer(address(1), address(2));
        devreg::mcast::register_range(address(1), 8, address(2));
        unregisterMcastDevMemBuffer(address(2));
      },
      [&] { variables->get_or_create("w", 0, 8), variables->finalize(); },
      [&] {
        cubins->insert("key", cubin), cubins->merge(cubins->clone()), cubins->serialize(), cubins->clear();
      },
      [] { devreg::Lease(1), devreg::pool::manager(1).get_or_create("w", 0, 8), devreg::pool::remove(1); },
      [&] {
        const char storage = 0;
        mappings->map(&storage, nullptr, nullptr, [](void*, void*) { return 0; });
        mappings->unmap(&storage, nullptr, nullptr);
      },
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
      support::unless_lost_in_fork(work);
      support::unless_lost_in_fork(devreg::dump_state);
      EXPECT_TRUE(own_objects_work());
      variables.reset(), cubins.reset(), mappings.reset();
    });
  }
}

TEST_F(BusyFork, AChildKeepsEverythingThatOthersWereOnlyReading) {
  devreg::CubinRegistry cubins;
  cubins.insert("key", devreg::Cubin("image"));
  const devreg::Lease lease(1);
  void* const weight = devreg::pool::manager(1).get_or_create("w", 0, 8);
  registerMcastDevMemBuffer(weight, &cubins);
  const Hook read = [&] { devreg::dump_state(), cubins.stats(), cubins.serialize(), cubins.acquire("key"); };
  fork_beside(read, [&] {
    read();
    EXPECT_TRUE(every_registry_works());
    cubins.insert("another", cubins.acquire("key"));
    EXPECT_EQ(devreg::pool::manager(1).find("w", 0), weight);
    EXPECT_EQ(findMcastDevMemBuffer(weight), &cubins);
  });
  unregisterMcastDevMemBuffer(&cubins);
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

// As a handler does that takes a mutex of the host's, or jemalloc's arenas.
TEST_F(BusyFork, AnOlderHandlerMayWaitForAThreadThatUsesTheLibrary) {
  in_child([] {
    bool works = false;
    const Hook wait_for_a_user = [&] { std::thread([&] { works = every_registry_works(); }).join(); };
    oldest_prepare_handler = &wait_for_a_user;
    in_child([] {});
    EXPECT_TRUE(works);
  });
}

TEST_F(BusyFork, ASignalHandlerMayForkInTheMiddleOfACall) {
  static volatile sig_atomic_t forks = 0;
  in_child([] {
    devreg::MapManager mappings;
    signal(SIGPROF, [](int) { fork() ? void(forks = forks + (wait(nullptr) > 0)) : _exit(0); });
    const itimerval often{{0, 1000}, {0, 1000}};
    ASSERT_EQ(setitimer(ITIMER_PROF, &often, nullptr), 0);
    while (forks < 30) {
      ASSERT_EQ(mappings.map(address(1), nullptr, nullptr, [](void*, void*) { return 0; }), DEVREG_OK);
      ASSERT_EQ(mappings.unmap(address(1), nullptr, nullptr), DEVREG_OK);
    }
  });
}

}  // namespace
}  // namespace hostile
