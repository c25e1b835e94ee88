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

TEST_F(LoadOnce, MemoryIsNotFreedUnderItsLoaderWhoseCallThenFails) {
  const auto remove_session = [&] {
    std::thread([] { devreg::pool::remove(7); }).join();
    EXPECT_EQ(device.live(), 1u);
  };
  EXPECT_TRUE(
      throws([&] { load(remove_session); }, DEVREG_NOT_FOUND, {"released while it was being loaded"}));
  EXPECT_EQ(device.live(), 0u);
}

TEST_F(LoadOnce, ALoaderThatNeedsItselfIsRefused) {
  EXPECT_EQ(load([&] { EXPECT_TRUE(throws([&] { load(); }, DEVREG_DEADLOCK)); }), "weight");
}
