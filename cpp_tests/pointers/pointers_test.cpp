#include "support/heap.h"
#include "support/testing.h"

using namespace support;

TEST(McastPointers, OnlyTheExactPointerIsFound) {
  registerMcastDevMemBuffer(address(1), address(100));
  EXPECT_EQ(findMcastDevMemBuffer(address(1)), address(100));
  EXPECT_EQ(findMcastDevMemBuffer(address<char>(1) + 1), nullptr);
  EXPECT_EQ(findMcastDevMemBuffer(nullptr), nullptr);
  unregisterMcastDevMemBuffer(address(100));
  EXPECT_EQ(findMcastDevMemBuffer(address(1)), nullptr);
}

TEST(McastPointers, AReusedAddressStaysWithItsNewOwnerWhenTheOldOneGoes) {
  registerMcastDevMemBuffer(address(1), address(100));
  registerMcastDevMemBuffer(address(2), address(100));
  registerMcastDevMemBuffer(address(1), address(101));
  unregisterMcastDevMemBuffer(address(100));
  EXPECT_EQ(findMcastDevMemBuffer(address(1)), address(101));
  EXPECT_EQ(findMcastDevMemBuffer(address(2)), nullptr);
  unregisterMcastDevMemBuffer(address(101));
}

TEST(McastPointers, NullIsAnOrdinaryPointerAndANullOwnerRemoves) {
  registerMcastDevMemBuffer(nullptr, address(100));
  EXPECT_EQ(findMcastDevMemBuffer(nullptr), address(100));
  registerMcastDevMemBuffer(nullptr, nullptr);
  EXPECT_EQ(findMcastDevMemBuffer(nullptr), nullptr);
}

TEST(McastPointers, ReadersNeverMissWhileWritersChurnAndTheTableGrows) {
  for (uintptr_t n = 1; n <= 40; ++n) registerMcastDevMemBuffer(address(n), address(n));
  std::atomic<int> writing{2}, wrong{0};
  together(4, [&](int t) {
    if (t >= 2) {
      for (uintptr_t n = 0; writing; ++n)
        wrong += findMcastDevMemBuffer(address(1 + n % 40)) != address(1 + n % 40);
      return;
    }
    for (uintptr_t round = 1; round <= 60; ++round) {
      for (uintptr_t n = 0; n < round * 20; ++n) {
        void* const ptr = address((t + 1) * 1000000 + round * 2000 + n);
        registerMcastDevMemBuffer(ptr, address(100 + t));
        wrong += findMcastDevMemBuffer(ptr) != address(100 + t);
      }
      unregisterMcastDevMemBuffer(address(100 + t));
    }
    --writing;
  });
  EXPECT_EQ(wrong, 0);
  for (uintptr_t n = 1; n <= 40; ++n) unregisterMcastDevMemBuffer(address(n));
}

TEST(McastPointers, MemoryStaysFlatWhenNoPointerOrOwnerEverReturns) {
  const auto churn = [](uintptr_t from, uintptr_t to) {
    for (uintptr_t n = from; n < to; ++n) {
      registerMcastDevMemBuffer(address(n), address(n));
      registerMcastDevMemBuffer(address(1), address(n));
      devreg::mcast::register_range(address(n), 64, address(n));
      unregisterMcastDevMemBuffer(address(n - 100));
    }
  };
  churn(1000, 5000);
  const ptrdiff_t before = heap_in_use();
  churn(5000, 105000);
  EXPECT_LT(heap_in_use() - before, 16 << 10);
  for (uintptr_t n = 104900; n < 105000; ++n) unregisterMcastDevMemBuffer(address(n));
}

TEST(McastPointers, APointerThatKeepsChangingHandsIsListedOnceAndCostsNoMemory) {
  for (const uintptr_t owner : {100, 101}) registerMcastDevMemBuffer(address(owner), address(owner));
  const ptrdiff_t before = heap_in_use();
  for (uintptr_t n = 0; n < 100000; ++n) registerMcastDevMemBuffer(address(1), address(100 + n % 2));
  EXPECT_LT(heap_in_use() - before, 1 << 10);
  int entries = 0;
  devreg::mcast::list([&](const DevregMcastEntry&) { ++entries; });
  EXPECT_EQ(entries, 3);
  unregisterMcastDevMemBuffer(address(100));
  EXPECT_EQ(findMcastDevMemBuffer(address(1)), address(101));
  unregisterMcastDevMemBuffer(address(101));
}
