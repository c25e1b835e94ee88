#include "device.h"
#include "support/heap.h"

using namespace support;
namespace pool = devreg::pool;

class Pool : public testing::Test {
 protected:
  void* weight(uint64_t session) {
    return pool::manager(session, device.allocator()).get_or_create("w", 0, 8);
  }

  FakeDevice device;
};

TEST_F(Pool, RemovingASessionFreesAtOnceAndLeavesItsHolderAnEmptyManager) {
  ASSERT_NE(weight(0), weight(UINT64_MAX));
  devreg::VarManager held = pool::manager(0);
  pool::remove(0);
  pool::remove(12345);
  EXPECT_EQ(device.live(), 1u);
  EXPECT_EQ(held.find("w", 0), nullptr);
  held.get_or_create("detached", 0, 8);
  EXPECT_EQ(pool::manager(0, device.allocator()).find("detached", 0), nullptr);
}

TEST_F(Pool, LookingAtASessionStartsNone) {
  EXPECT_EQ(pool::find(77), nullptr);
  void* const address = weight(77);  // a session of host memory would refuse this allocator
  EXPECT_EQ(pool::find(77)->find("w", 0), address);
  pool::remove(77);
  EXPECT_EQ(pool::find(77), nullptr);
}

TEST_F(Pool, RemovedSessionsGiveDevregsOwnMemoryBack) {
  const auto churn = [&](uint64_t from, uint64_t to) {
    for (uint64_t session = from; session < to; ++session) weight(session), pool::remove(session);
  };
  churn(0, 100);
  const ptrdiff_t before = heap_in_use();
  churn(100, 10100);
  EXPECT_LT(heap_in_use() - before, 8 << 10);
}

TEST_F(Pool, ASessionNeverMixesAllocators) {
  weight(1);
  EXPECT_TRUE(
      throws([] { pool::manager(1, devreg_allocator_host()); }, DEVREG_CONFLICT, {"session 1", "\"host\""}));
}

TEST_F(Pool, WeightsStayUntilTheLastLeaseGoes) {
  devreg::Lease first(1, device.allocator()), second(1);
  void* const addr = weight(1);
  first = {};
  pool::remove(1);
  EXPECT_EQ(pool::manager(1).find("w", 0), addr);
  second = {};
  EXPECT_EQ(device.live(), 0u);
}

TEST_F(Pool, ALeaseFromBeforeADestroyHasNoSayInTheNewSession) {
  devreg::Lease stale(1, device.allocator());
  weight(1);
  pool::destroy();
  EXPECT_EQ(device.live(), 0u);
  const devreg::Lease fresh(1, device.allocator());
  weight(1);
  stale = {};
  EXPECT_EQ(device.live(), 1u);
}

TEST_F(Pool, RacingModelsKeepTheirWeightsWhileTheyHoldLeases) {
  together(4, [&](int) {
    for (int round = 0; round < 500; ++round) {
      const devreg::Lease lease(1, device.allocator());
      void* const addr = weight(1);
      pool::remove(1);
      ASSERT_EQ(pool::manager(1).find("w", 0), addr);
    }
  });
  EXPECT_EQ(device.live(), 0u);
}

TEST_F(Pool, AbandoningEndsEverySessionWithoutTheAllocator) {
  devreg::Lease lease(1, device.allocator());
  weight(1), weight(2);
  pool::abandon();
  lease = {};
  EXPECT_EQ(pool::manager(2, device.allocator()).find("w", 0), nullptr);
  device.owner.reset();
  EXPECT_EQ(device.frees, 0);
}

TEST_F(Pool, DestroyingAnAllocatorFreesItsMemoryAndEndsItsCalls) {
  devreg::VarManager own(device.allocator());
  own.get_or_create("w", 0, 8);
  weight(1);
  device.owner.reset();
  EXPECT_EQ(device.live(), 0u);
  EXPECT_TRUE(throws([&] { own.get_or_create("w", 0, 8); }, DEVREG_UNAVAILABLE, {"destroyed"}));
}

TEST_F(Pool, DestroyingAnAllocatorWaitsForItsRunningCalls) {
  FakeDevice first("shared"), second("shared", &first);
  devreg::VarManager manager(first.allocator());
  Event entered;
  first.before_allocate = [&](size_t) { return entered.set(), linger(), 0; };
  together(2, [&](int t) {
    if (t == 0) return static_cast<void>(manager.get_or_create("w", 0, 8));
    entered.wait();
    first.owner.reset();
    EXPECT_EQ(first.allocations, 1);
  });
}

TEST_F(Pool, AnAllocatorOfTheSameNameTakesOver) {
  FakeDevice first("shared"), second("shared", &first);
  void* const addr = pool::manager(1, first.allocator()).get_or_create("w", 0, 8);
  first.owner.reset();
  EXPECT_EQ(pool::manager(1, second.allocator()).find("w", 0), addr);
  pool::remove(1);
  EXPECT_EQ(std::vector<int>({first.frees, second.frees}), std::vector<int>({0, 1}));
}

// Otherwise dlclose of an idle library would wait, with the loader's lock, for another library's call.
TEST_F(Pool, ALibraryAllocatesAndFreesOnlyThroughItsOwnAllocator) {
  FakeDevice idle("shared"), busy("shared", &idle);
  const std::function<void()> endings[] = {
      [&] { pool::manager(1, busy.allocator()).finalize(); }, [&] { devreg::Lease(1, busy.allocator()); },
      [&] { devreg::check(Om2VarManagerPool_RemoveManagerWith(1, busy.allocator())); },
      [&] { devreg::check(Om2VarManagerPool_DestroyWith(busy.allocator())); }};
  for (const auto& end : endings) {
    pool::manager(1, idle.allocator()).get_or_create("earlier", 0, 8);
    pool::manager(1, busy.allocator()).get_or_create("later", 0, 8);
    end();
    EXPECT_EQ(idle.live(), 0u);
  }
  EXPECT_EQ(std::vector<int>({idle.allocations, idle.frees, busy.allocations, busy.frees}),
            std::vector<int>({4, 0, 4, 8}));
}

TEST_F(Pool, AllocatorsOfOneNameThatAreDestroyedTogetherLeaveNothing) {
  for (int round = 0; round < 300; ++round) {
    FakeDevice first("shared"), second("shared", &first);
    devreg::VarManager managers[] = {devreg::VarManager(first.allocator()),
                                     pool::manager(1, second.allocator())};
    together(4, [&](int thread) {
      if (thread >= 2) return (thread == 2 ? first : second).owner.reset();
      const devreg::VarManager manager = std::move(managers[thread]);
      void* addr;
      for (const char* key : {"a", "b", "c"}) {
        const DevregStatus status = Om2VarManager_GetOrCreateVarAddr(manager.handle(), key, 1, 0, 8, &addr);
        EXPECT_TRUE(status == DEVREG_OK || status == DEVREG_UNAVAILABLE) << devreg_last_error();
      }
    });
    ASSERT_EQ(first.live(), 0u);
  }
}
