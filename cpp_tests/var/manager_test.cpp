#include "device.h"

using namespace support;
using devreg::VarManager;

class Variables : public testing::Test {
 protected:
  FakeDevice device;
  VarManager manager{device.allocator()};
};

TEST_F(Variables, AreKeptApartByEveryByteOfTheKeyAndByDevice) {
  std::map<std::pair<std::string, uint32_t>, void*> made;
  for (const size_t size : {0, 1, 63, 64, 73, 79, 80, 81, 300}) {
    for (size_t at = 0; at <= size; ++at) {
      std::string key(size, '\0');
      if (at < size) key[at] = 'w';
      for (const uint32_t device_id : {0u, UINT32_MAX}) {
        ASSERT_EQ(manager.find(key, device_id), nullptr);
        made[{key, device_id}] = manager.get_or_create(key, device_id, 8);
      }
    }
  }
  for (const auto& [name, addr] : made) ASSERT_EQ(manager.find(name.first, name.second), addr);
  EXPECT_EQ(device.live(), made.size());
}

TEST_F(Variables, SizeZeroStoresNothingAndAnotherSizeIsRefused) {
  void* const addr = manager.get_or_create("conv\x1b%s", 3, 4096);
  EXPECT_EQ(manager.get_or_create("conv\x1b%s", 3, 0), nullptr);
  EXPECT_TRUE(throws([&] { manager.get_or_create("conv\x1b%s", 3, 8192); }, DEVREG_CONFLICT,
                     {"variable \"conv\\u{1b}%s\" on device 3", "4096", "8192"}));
  EXPECT_EQ(manager.get_or_create("conv\x1b%s", 3, 4096), addr);
}

TEST_F(Variables, RacingCreatorsAllocateOnceAndAFailureGoesToOneOfThem) {
  std::atomic<int> attempts{0}, failures{0};
  device.before_allocate = [&](size_t) { return linger(), ++attempts == 1 ? 207001 : 0; };
  together(8, [&](int) {
    failures += static_cast<bool>(
        throws([&] { manager.get_or_create("w", 0, 777); }, DEVREG_CALLBACK_FAILED, {"777", "207001"}));
  });
  EXPECT_EQ(failures, 1);
  EXPECT_EQ(device.allocations, 1);
}

TEST_F(Variables, AnAllocatorMayCallBackInButNotForItsOwnVariable) {
  device.before_allocate = [&](size_t size) {
    if (size == 1) {
      EXPECT_NE(manager.get_or_create("inner", 0, 2), nullptr);
      EXPECT_TRUE(throws([&] { manager.get_or_create("outer", 0, 1); }, DEVREG_DEADLOCK));
    }
    return 0;
  };
  device.before_free = [&](size_t) { return Om2VarManager_Finalize(manager.handle()); };
  manager.get_or_create("outer", 0, 1);
  manager.finalize();
  EXPECT_EQ(device.live(), 0u);
}

TEST_F(Variables, AFailingFreeIsReportedStopsNoOtherAndIsNotRetried) {
  Warnings warnings;
  for (const size_t size : {1, 2, 3}) manager.get_or_create("w" + std::to_string(size), 0, size);
  device.before_free = [](size_t size) { return size < 3 ? 507899 : 0; };
  EXPECT_TRUE(throws([&] { manager.finalize(); }, DEVREG_CALLBACK_FAILED, {"\"w1\"", "507899"}));
  manager.finalize();
  EXPECT_EQ(device.frees, 3);
  ASSERT_EQ(warnings.lines().size(), 2u);
  EXPECT_TRUE(mentions(warnings.lines()[1], {"\"w2\"", "cannot free 2 bytes"}));
  EXPECT_EQ(manager.stats(0).failed_frees, 2u);
}

TEST_F(Variables, ReleasingOneLeavesTheOthersAndFreesItsKeyForAnotherSize) {
  manager.get_or_create("a", 0, 8);
  void* const kept = manager.get_or_create("b", 0, 8);
  manager.release_var("a", 0);
  EXPECT_TRUE(throws([&] { manager.release_var("a", 0); }, DEVREG_NOT_FOUND, {"\"a\""}));
  EXPECT_EQ(manager.find("b", 0), kept);
  EXPECT_EQ(device.live(), 1u);
  EXPECT_NE(manager.get_or_create("a", 0, 16), nullptr);
}

TEST_F(Variables, OfRacingReleasesOneFrees) {
  manager.get_or_create("w", 0, 8);
  std::atomic<int> successes{0};
  together(8, [&](int) { successes += Om2VarManager_ReleaseVar(manager.handle(), "w", 1, 0) == DEVREG_OK; });
  EXPECT_EQ(successes, 1);
  EXPECT_EQ(device.frees, 1);
}

TEST_F(Variables, AdoptedMemoryIsFoundButNeverFreed) {
  char own[2][16];
  manager.adopt_var("w", 0, 16, own[0]);
  manager.adopt_var("w", 0, 16, own[0]);
  EXPECT_EQ(manager.get_or_create("w", 0, 16), own[0]);
  EXPECT_TRUE(throws([&] { manager.adopt_var("w", 0, 16, own[1]); }, DEVREG_CONFLICT, {"already"}));
  void* const ours = manager.get_or_create("ours", 0, 16);
  EXPECT_TRUE(throws([&] { manager.adopt_var("ours", 0, 16, ours); }, DEVREG_CONFLICT, {"manager's own"}));
  manager.finalize();
  EXPECT_EQ(device.frees, 1);
}

TEST_F(Variables, OfRacingAdoptersAndCreatorsAllAgreeOnOneAddress) {
  char own[4];
  std::atomic<int> adopted{0};
  together(8, [&](int t) {
    if (t < 4) {
      adopted += Om2VarManager_AdoptVar(manager.handle(), "w", 1, 0, 1, &own[t]) == DEVREG_OK;
    } else {
      void* const addr = manager.get_or_create("w", 0, 1);
      EXPECT_EQ(addr, manager.find("w", 0));
    }
  });
  EXPECT_EQ(adopted + device.allocations, 1);
}

TEST_F(Variables, AbandoningNeverCallsTheAllocator) {
  manager.get_or_create("w", 0, 8);
  manager.abandon();
  EXPECT_EQ(manager.find("w", 0), nullptr);
  device.owner.reset();
  EXPECT_EQ(device.frees, 0);
}

TEST_F(Variables, CountsAndListingFollowEachDevice) {
  char own[4];
  VarManager other(device.allocator());
  other.get_or_create("elsewhere", 1, 1000);
  manager.get_or_create("gone", 1, 100);
  void* const loaded = manager.get_or_load("loaded", 1, 10, [](void*, size_t) {});
  manager.adopt_var("adopted", 2, 4, own);
  manager.release_var("gone", 1);

  const auto figures = [](DevregMemoryStats stats) {
    return std::vector{stats.allocations, stats.live_bytes, stats.peak_bytes};
  };
  EXPECT_EQ(figures(manager.stats(1)), (std::vector<uint64_t>{1, 10, 110}));
  EXPECT_EQ(figures(manager.stats(2)), (std::vector<uint64_t>{0, 0, 0}));
  EXPECT_EQ(figures(devreg::allocator_stats(device.allocator(), 1)), (std::vector<uint64_t>{2, 1010, 1110}));
  std::vector<std::tuple<std::string, uint32_t, void*, size_t, bool, bool>> seen;
  manager.list([&](const DevregVarEntry& v) {
    seen.emplace_back(std::string(v.key, v.key_size), v.device_id, v.addr, v.size, v.loaded, v.adopted);
  });
  EXPECT_EQ(seen,
            (decltype(seen){{"loaded", 1, loaded, 10, true, false}, {"adopted", 2, own, 4, false, true}}));
}

TEST_F(Variables, AnEmptyVariableCanBeAdoptedFoundAndLoadedOnce) {
  char own;
  int loads = 0;
  const auto load = [&](const char* key) {
    return manager.get_or_load(key, 0, 0, [&](void*, size_t) { ++loads; });
  };
  manager.adopt_var("empty", 0, 0, &own);
  EXPECT_EQ(manager.find("empty", 0), &own);
  EXPECT_EQ((std::vector{load("empty"), load("empty"), load("absent")}),
            (std::vector<void*>{&own, &own, nullptr}));
  EXPECT_EQ(loads, 1);
  EXPECT_EQ(manager.get_or_create("empty", 0, 0), nullptr) << "as in GE";
}

TEST_F(Variables, AVariableIsLoadedFromASuccessfulLoadUntilItsRelease) {
  manager.get_or_create("w", 0, 8);
  EXPECT_THROW(manager.get_or_load("w", 0, 8, [](void*, size_t) { throw HostException(); }), HostException);
  manager.get_or_load("w", 0, 8, [&](void*, size_t) { EXPECT_FALSE(manager.is_loaded("w", 0)); });
  EXPECT_TRUE(manager.is_loaded("w", 0));
  EXPECT_FALSE(manager.is_loaded("w", 1));
  manager.release_var("w", 0);
  manager.get_or_create("w", 0, 8);
  EXPECT_FALSE(manager.is_loaded("w", 0));
}

TEST_F(Variables, AMemoryTypeReachesTheAllocatorAndAnotherTypeIsRefused) {
  auto options = devreg::detail::sized<DevregAllocatorOptions>();
  options.allocate = [](void*, uint32_t, size_t, void** addr) { return *addr = address(1), 0; };
  options.allocate_typed = [](void*, uint32_t, size_t, uint32_t type, void** addr) {
    return *addr = address(10 + type), 0;
  };
  options.deallocate = [](void*, uint32_t, void*, size_t) { return 0; };
  const devreg::Allocator allocator(options);
  VarManager typed(allocator.handle());
  EXPECT_EQ(typed.get_or_create("none", 0, 8), address(1));
  EXPECT_EQ(typed.get_or_create("zero", 0, 8, 0), address(10));
  EXPECT_EQ(typed.get_or_create("two", 0, 8, 2), address(12));
  EXPECT_EQ(typed.get_or_create("two", 0, 8, 2), address(12));
  EXPECT_TRUE(throws([&] { typed.get_or_create("two", 0, 8, 3); }, DEVREG_CONFLICT, {"type 2", "type 3"}));
  EXPECT_TRUE(
      throws([&] { typed.get_or_create("zero", 0, 8); }, DEVREG_CONFLICT, {"type 0", "default type"}));
  EXPECT_TRUE(throws([&] { typed.get_or_create("none", 0, 8, 0); }, DEVREG_CONFLICT, {"default type"}));
  EXPECT_TRUE(throws([&] { typed.get_or_create("two", 0, 8 + (size_t{1} << 63)); }, DEVREG_CONFLICT));
  for (int twice = 0; twice < 2; ++twice)
    EXPECT_EQ(typed.get_or_load("two", 0, 8, [](void*, size_t) {}), address(12));
  EXPECT_TRUE(
      throws([&] { manager.get_or_create("w", 0, 8, 2); }, DEVREG_INVALID_ARGUMENT, {"allocate_typed"}));
  EXPECT_TRUE(
      throws([] { VarManager().get_or_create("w", 0, 8, 2); }, DEVREG_INVALID_ARGUMENT, {"memory types"}));
}

TEST(HostAllocator, GivesAlignedMemoryAndRefusesAnImpossibleSize) {
  VarManager manager;
  void* const addr = manager.get_or_create("w", 0, 1000);
  std::memset(addr, 1, 1000);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(addr) % 256, 0u);
  EXPECT_TRUE(throws([&] { manager.get_or_create("huge", 0, SIZE_MAX); }, DEVREG_OUT_OF_MEMORY,
                     {"18446744073709551615"}));
}
