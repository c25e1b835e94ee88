// The first three are the cases in which GE's loader reports success for a weight that is unwritten.
#include "device.h"

using namespace support;

class LoadOnce : public testing::Test {
 protected:
  // What a model sees in the weight once its load has returned.
  std::string load(const std::function<void()>& before_copy = [] {}) {
    void* const addr =
        devreg::pool::manager(7, device.allocator()).get_or_load("w", 0, 6, [&](void* to, size_t size) {
          before_copy();
          std::memcpy(to, "weight", size);
          ++copies;
        });
    return std::string(static_cast<char*>(addr), 6);
  }

  FakeDevice device;
  std::atomic<int> copies{0};
};

TEST_F(LoadOnce, AConcurrentLoadWaitsForTheCopy) {
  together(8, [&](int) { EXPECT_EQ(load(linger), "weight"); });
  EXPECT_EQ(copies, 1);
}

TEST_F(LoadOnce, ALoadAfterAFailedOneCopies) {
  EXPECT_THROW(load([] { throw HostException(); }), HostException);
  EXPECT_EQ(load(), "weight");
  EXPECT_EQ(device.allocations, 1);
}

TEST_F(LoadOnce, ALoadAfterTheSessionWasRemovedCopiesAgain) {
  load();
  devreg::pool::remove(7);
  EXPECT_EQ(load(), "weight");
  devreg::pool::manager(7).finalize();
  EXPECT_EQ(load(), "weight");
  EXPECT_EQ(copies, 3);
}

TEST_F(LoadOnce, AWaiterTakesOverFromAFailedLoad) {
  std::atomic<int> attempts{0}, failures{0};
  together(4, [&](int) {
    try {
      EXPECT_EQ(load([&] { linger(), ++attempts == 1 ? throw HostException() : 0; }), "weight");
    } catch (const HostException&) {
      ++failures;
    }
  });
  EXPECT_EQ(std::vector<int>({attempts, failures, copies}), std::vector<int>({2, 1, 1}));
}

TEST_F(LoadOnce, AVariableThatAnotherThreadAllocatedIsStillLoaded) {
  std::thread([&] { devreg::pool::manager(7, device.allocator()).get_or_create("w", 0, 6); }).join();
  EXPECT_EQ(load(), "weight");
  EXPECT_EQ(device.allocations, 1);
}

TEST_F(LoadOnce, EveryWayOfReleasingWaitsForARunningLoad) {
  devreg::VarManager manager;
  const std::function<void()> releases[] = {
      [&] { manager.release_var("w", 0); }, [&] { manager.finalize(); }, [&] { manager.abandon(); },
      [] { devreg::pool::remove(7); },      devreg::pool::destroy,       [&] { device.owner.reset(); }};
  for (const auto& release : releases) {
    SCOPED_TRACE(&release - releases);
    manager = devreg::pool::manager(7, device.allocator());
    char arena;
    manager.adopt_var("w", 0, 1, &arena);
    Event loading;
    std::atomic<bool> loaded{false};
    together(2, [&](int thread) {
      if (thread == 0) {
        manager.get_or_load("w", 0, 1, [&](void*, size_t) { loading.set(), linger(), loaded = true; });
      } else {
        loading.wait(), release();
        EXPECT_TRUE(loaded);
      }
    });
    EXPECT_EQ(manager.find("w", 0), nullptr);
  }
}

TEST_F(LoadOnce, ASecondFinalizeAlsoWaitsSoTheNextModelsWeightsAreNotOverwritten) {
  devreg::VarManager manager;
  std::string arena;
  Event loading;
  manager.adopt_var("w", 0, 1, &arena);
  std::thread old_model([&] {
    manager.get_or_load("w", 0, 1, [&](void*, size_t) { loading.set(), linger(), linger(), arena = "old"; });
  });
  loading.wait();
  together(2, [&](int thread) {
    if (thread == 1) linger();
    manager.finalize();
    EXPECT_EQ(arena, "old");
  });
  old_model.join();
}

TEST_F(LoadOnce, DestroyingTheAllocatorDuringALoadFreesThatMemory) {
  devreg::VarManager manager(device.allocator());
  Event loading;
  std::thread request(
      [&] { manager.get_or_load("w", 0, 6, [&](void*, size_t) { loading.set(), linger(); }); });
  loading.wait();
  device.owner.reset();
  EXPECT_EQ(device.live(), 0u);
  request.join();
}

TEST_F(LoadOnce, ALoaderCannotReleaseItsOwnVariable) {
  devreg::VarManager manager = devreg::pool::manager(7, device.allocator());
  manager.get_or_create("other", 0, 8);
  const auto release = [&] {
    EXPECT_TRUE(throws([&] { manager.release_var("w", 0); }, DEVREG_DEADLOCK));
    EXPECT_TRUE(throws([&] { manager.finalize(); }, DEVREG_DEADLOCK, {"\"w\""}));
  };
  EXPECT_EQ(load(release), "weight");
  EXPECT_EQ(device.live(), 1u);
}

TEST_F(LoadOnce, ALoadersStatusIsNotDropped) {
  enum Status { kSuccess, kIllegalAddress = 700 };
  devreg::VarManager manager;
  EXPECT_TRUE(throws([&] { manager.get_or_load("w", 0, 8, [](void*, size_t) { return kIllegalAddress; }); },
                     DEVREG_CALLBACK_FAILED, {"700"}));
  EXPECT_FALSE(manager.is_loaded("w", 0));
  manager.get_or_load("w", 0, 8, [](void*, size_t) { return kSuccess; });
  EXPECT_TRUE(manager.is_loaded("w", 0));
  EXPECT_TRUE(
      throws([&] { manager.list([](const DevregVarEntry&) { return 5; }); }, DEVREG_CALLBACK_FAILED, {"5"}));
}

TEST_F(LoadOnce, ALoaderThatNeedsItselfIsRefused) {
  EXPECT_EQ(load([&] { EXPECT_TRUE(throws([&] { load(); }, DEVREG_DEADLOCK)); }), "weight");
}
