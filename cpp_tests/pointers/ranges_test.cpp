#include "support/testing.h"

using namespace support;
namespace mcast = devreg::mcast;

class McastRanges : public testing::Test {
 protected:
  ~McastRanges() override {
    unregisterMcastDevMemBuffer(first);
    unregisterMcastDevMemBuffer(second);
  }

  char* const base = address<char>(8);
  void* const first = address(100);
  void* const second = address(101);
};

TEST_F(McastRanges, AnInteriorPointerGivesOwnerAndOffset) {
  mcast::register_range(base, 4096, first);
  mcast::register_range(base + 4096, 16, second);
  for (const size_t offset : {0, 1, 4095}) {
    EXPECT_EQ(mcast::find_range(base + offset).owner, first);
    EXPECT_EQ(mcast::find_range(base + offset).offset, offset);
  }
  EXPECT_EQ(devreg_mcast_find_range(base + 4096, nullptr), second);
  for (char* const outside : {base - 1, base + 4112}) {
    EXPECT_EQ(mcast::find_range(outside).owner, nullptr);
    EXPECT_EQ(mcast::find_range(outside).offset, 0u);
  }
  EXPECT_EQ(findMcastDevMemBuffer(base), nullptr) << "the exact lookup knows only exact pointers";
}

TEST_F(McastRanges, EveryKindOfOverlapIsRefusedAndChangesNothing) {
  mcast::register_range(base, 100, first);
  for (const auto& [start, size] : {std::pair{-10, 11}, {99, 5}, {10, 10}, {-10, 200}, {0, 100}, {0, 1}}) {
    EXPECT_TRUE(failed(devreg_mcast_register_range(base + start, size, second), DEVREG_CONFLICT,
                       {"overlaps the 100 bytes at 0x1000000", "0xc800000"}));
  }
  EXPECT_EQ(devreg_mcast_register_range(base, 100, first), DEVREG_OK) << "the same range again";
  EXPECT_EQ(mcast::find_range(base + 99).owner, first);
  EXPECT_EQ(mcast::find_range(base - 1).owner, nullptr);
}

TEST_F(McastRanges, ImpossibleRangesAreRefused) {
  EXPECT_TRUE(failed(devreg_mcast_register_range(base, 0, first), DEVREG_INVALID_ARGUMENT, {"empty"}));
  EXPECT_TRUE(failed(devreg_mcast_register_range(base, 1, nullptr), DEVREG_INVALID_ARGUMENT, {"owner"}));
  EXPECT_TRUE(
      failed(devreg_mcast_register_range(base, SIZE_MAX, first), DEVREG_INVALID_ARGUMENT, {"address space"}));
}

TEST_F(McastRanges, TheLimitIsStatedAndHolds) {
  for (size_t n = 0; n < 131072; ++n) mcast::register_range(base + 2 * n, 1, first);
  EXPECT_TRUE(failed(devreg_mcast_register_range(base + 1, 1, first), DEVREG_INVALID_ARGUMENT, {"131072"}));
  EXPECT_EQ(mcast::find_range(base + 2 * 131071).owner, first);
}

TEST_F(McastRanges, UnregisteringAnOwnerDropsItsRangesAlone) {
  for (int n = 0; n < 6; ++n) mcast::register_range(base + 10 * n, 10, n % 2 ? second : first);
  unregisterMcastDevMemBuffer(first);
  for (int n = 0; n < 6; ++n) EXPECT_EQ(mcast::find_range(base + 10 * n + 5).owner, n % 2 ? second : nullptr);
}

TEST_F(McastRanges, ReadersSeeAWholeRangeWhileOthersShiftAroundIt) {
  mcast::register_range(base + 5000, 100, first);
  std::atomic<bool> writing{true};
  std::atomic<int> wrong{0};
  together(3, [&](int t) {
    if (t > 0) {
      for (size_t n = 0; writing; ++n) {
        const mcast::Location found = mcast::find_range(base + 5000 + n % 100);
        wrong += found.owner != first || found.offset != n % 100;
      }
      return;
    }
    for (int round = 0; round < 300; ++round) {
      for (int n = 40; n > 0; --n) mcast::register_range(base + 250 * n + 150, 50, second);
      unregisterMcastDevMemBuffer(second);
    }
    writing = false;
  });
  EXPECT_EQ(wrong, 0);
}

TEST_F(McastRanges, TheListingHasPointersAndRangesByAddressAndMayChangeTheRegistry) {
  mcast::register_range(base + 8, 100, first);
  registerMcastDevMemBuffer(base, second);
  std::vector<std::tuple<void*, size_t, void*>> seen;
  mcast::list([&](const DevregMcastEntry& entry) {
    seen.emplace_back(entry.ptr, entry.size, entry.owner);
    unregisterMcastDevMemBuffer(first);
  });
  EXPECT_EQ(seen, (decltype(seen){{base, 0, second}, {base + 8, 100, first}}));
  EXPECT_THROW(mcast::list([](const DevregMcastEntry&) { throw HostException(); }), HostException);
}

TEST_F(McastRanges, ThousandsInAnyOrderAreAllFoundAndNoGapIs) {
  constexpr size_t kCount = 3001;  // a prime, so that every step visits each place once
  for (const size_t step : {size_t{1}, kCount - 1, size_t{1237}}) {
    for (size_t n = 0, place = 0; n < kCount; ++n, place = (place + step) % kCount) {
      mcast::register_range(base + 10 * place, 6, place % 3 ? second : first);
    }
    unregisterMcastDevMemBuffer(second);
    // Each of these covers two ranges that are gone.
    for (size_t place = 1; place < kCount; place += 3)
      mcast::register_range(base + 10 * place - 2, 20, second);
    for (size_t offset = 0; offset < 10 * (kCount - 1); ++offset) {
      const size_t within = offset % 30;
      ASSERT_EQ(mcast::find_range(base + offset).owner, within < 6                   ? first
                                                        : within >= 8 && within < 28 ? second
                                                                                     : nullptr)
          << offset;
    }
    unregisterMcastDevMemBuffer(first);
    unregisterMcastDevMemBuffer(second);
  }
}

TEST_F(McastRanges, OneRangeCanBeUnregisteredByItsOwnerAndStart) {
  mcast::register_range(base, 16, first);
  mcast::register_range(base + 16, 16, first);
  registerMcastDevMemBuffer(base, first);
  EXPECT_TRUE(throws([&] { mcast::unregister_range(base, second); }, DEVREG_NOT_FOUND, {"no range"}));
  EXPECT_TRUE(throws([&] { mcast::unregister_range(base + 1, first); }, DEVREG_NOT_FOUND));
  mcast::unregister_range(base, first);
  EXPECT_EQ(mcast::find_range(base).owner, nullptr);
  EXPECT_EQ(mcast::find_range(base + 16).owner, first);
  EXPECT_EQ(findMcastDevMemBuffer(base), first);
}
