#include "support/testing.h"

using namespace support;

class Mappings : public testing::Test {
 protected:
  template <class OnUnmap>
  DevregStatus map(uintptr_t storage, OnUnmap on_unmap) {
    return manager.map(address(storage), address(50), address(60), on_unmap);
  }
  DevregStatus unmap(uintptr_t storage) { return manager.unmap(address(storage), address(51), address(60)); }

  static int succeed(void*, void*) { return 0; }

  const std::shared_ptr<int> token = std::make_shared<int>();  // counts the closures that copy it
  devreg::MapManager manager;
};

TEST_F(Mappings, TheClosureRunsOnceWithTheUnmapsStreamAndOnlyForTheRightPointer) {
  std::vector<void*> seen;
  map(0, [&](void* stream, void* mapped) { return seen = {stream, mapped}, 0; });
  EXPECT_TRUE(
      failed(manager.unmap(nullptr, nullptr, address(61)), DEVREG_NOT_FOUND, {"0x7800000", "0x7a00000"}));
  EXPECT_TRUE(seen.empty());
  EXPECT_EQ(unmap(0), DEVREG_OK);
  EXPECT_EQ(seen, (std::vector{address(51), address(60)}));
  EXPECT_TRUE(failed(unmap(0), DEVREG_NOT_FOUND, {"storage 0x0 is not mapped"}));
}

TEST_F(Mappings, AFailedOrThrowingClosureKeepsItsEntryAndItsState) {
  map(1, [left = 2](void*, void*) mutable {
    return --left == 0 ? throw HostException() : left == 1 ? 3 : 0;
  });
  map(2, [left = 2, token = token](void*, void*) mutable {
    return --left == 0 ? throw HostException() : left == 1 ? 3 : 0;
  });
  for (const uintptr_t storage : {1, 2}) {
    EXPECT_EQ(unmap(storage), DEVREG_CALLBACK_FAILED);
    EXPECT_EQ(devreg_last_error_code(), 3);
    EXPECT_THROW(unmap(storage), HostException);
    EXPECT_EQ(unmap(storage), DEVREG_OK);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Mappings, ADoubleMapReplacesTheFirstWithoutRunningItAndIsCounted) {
  Warnings warnings;
  map(1, [token = token](void*, void*) { return ADD_FAILURE(), 0; });
  EXPECT_EQ(map(1, succeed), DEVREG_OK);
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(manager.stats().double_maps, 1u);
  ASSERT_EQ(warnings.lines().size(), 1u);
  EXPECT_TRUE(mentions(warnings.lines()[0], {"storage 0x200000", "mapped again"}));
  EXPECT_EQ(unmap(1), DEVREG_OK);
}

TEST_F(Mappings, ThousandsAreListedInOrderAndTheirClosuresDieWithTheManager) {
  for (uintptr_t storage = 3000; storage > 0; --storage)
    map(storage, [token = token](void*, void*) { return 0; });
  for (uintptr_t storage = 1; storage <= 3000; storage += 2) ASSERT_EQ(unmap(storage), DEVREG_OK);
  uintptr_t expected = 0;
  manager.list([&](const DevregMapEntry& entry) {
    EXPECT_EQ(std::tie(entry.storage, entry.stream, entry.mapped_ptr),
              std::make_tuple(address(expected += 2), address(50), address(60)));
  });
  EXPECT_EQ(expected, 3000u);
  EXPECT_EQ(manager.stats().open_mappings, 1500u);
  manager = devreg::MapManager();
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Mappings, AClosureAndItsDestructorMayCallBackIn) {
  const auto remap = [&](void*) { EXPECT_EQ(map(2, succeed), DEVREG_OK); };
  map(1, succeed);
  map(2, [&, on_destruction = std::shared_ptr<void>(nullptr, remap)](void*, void*) {
    EXPECT_EQ(unmap(2), DEVREG_DEADLOCK);
    EXPECT_EQ(map(2, [token = token](void*, void*) { return 0; }), DEVREG_DEADLOCK);
    EXPECT_EQ(token.use_count(), 1) << "a refused closure is destroyed too";
    return unmap(1);
  });
  EXPECT_EQ(unmap(2), DEVREG_OK);
  EXPECT_EQ(unmap(2), DEVREG_OK);
}

TEST_F(Mappings, ARunningUnmapHoldsUpItsOwnStorageAndNoOther) {
  Event copying, others_done;
  std::atomic<bool> copied{false};
  map(1, [&](void*, void*) { return copying.set(), others_done.wait(), linger(), copied = true, 0; });
  together(3, [&](int t) {
    if (t > 0) copying.wait();
    if (t == 0) {
      EXPECT_EQ(unmap(1), DEVREG_OK);
    } else if (t == 1) {
      EXPECT_EQ(map(1, succeed), DEVREG_OK);
      EXPECT_TRUE(copied);
    } else {
      for (uintptr_t other = 2; other < 3000; ++other)
        EXPECT_EQ(map(other, succeed) | unmap(other), DEVREG_OK);
      others_done.set();
    }
  });
  EXPECT_EQ(manager.stats().double_maps, 0u);
  EXPECT_EQ(manager.stats().open_mappings, 1u);
}

TEST_F(Mappings, OfRacingUnmapsOneRunsTheClosure) {
  std::atomic<int> runs{0}, successes{0};
  map(1, [&](void*, void*) { return linger(), ++runs, 0; });
  together(8, [&](int) {
    successes += unmap(1) == DEVREG_OK;
    EXPECT_EQ(runs, 1);
  });
  EXPECT_EQ(successes, 1);
}

TEST_F(Mappings, AClosureThatThrowsLeavesTheArgumentOfACallerInCAlone) {
  ASSERT_EQ(map(1, [](void*, void*) -> int { throw HostException(); }), DEVREG_OK);
  for (void* const argument : {address(99), static_cast<void*>(nullptr)}) {
    EXPECT_EQ(memory_map_manager_unmap(manager.handle(), address(1), nullptr, address(60), argument),
              DEVREG_CALLBACK_FAILED);
    EXPECT_THROW(unmap(1), HostException);
  }
}
