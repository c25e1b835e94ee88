#include <optional>

#include "support/double/cuda_double.h"
#include "support/heap.h"
#include "support/testing.h"

TEST(PerTokenPath, AllocatesNothing) {
#ifdef DEVREG_SANITIZER_HEAP
  GTEST_SKIP() << "a sanitizer's allocator counts bytes, but not calls";
#else
  devreg::CubinRegistry cubins;
  devreg::VarManager variables;
  cubins.insert_compiled(
      "key", [] { return devreg::Cubin(support::sample("large_sm90a_abi8.cubin")); }, true);
  void* const weight = variables.get_or_create("weight", 0, 64);
  registerMcastDevMemBuffer(weight, &cubins);
  devreg::mcast::register_range(weight, 64, &cubins);

  const auto launch_by_name = [&] {
    cubins.find("key")->kernel("kernel_mha").launch({1, 1, 1}, {128, 1, 1}, 100 << 10, nullptr, nullptr);
  };
  launch_by_name();

  const ptrdiff_t before = support::allocations_so_far();
  launch_by_name();
  cubins.find("key")->launch({1, 1, 1}, {128, 1, 1}, /*a created stream*/ &cubins, nullptr);
  registerMcastDevMemBuffer(weight, findMcastDevMemBuffer(variables.find("weight", 0)));
  devreg::mcast::find_range(weight);
  EXPECT_EQ(support::allocations_so_far(), before);

  cubins.insert("another", *cubins.find("key"));
  EXPECT_GT(support::allocations_so_far(), before) << "the count sees the library";
  unregisterMcastDevMemBuffer(&cubins);
#endif
}

// They are called when memory has run out.
TEST(GivingMemoryBack, NeedsNoneHoweverManyEntriesThereAre) {
#ifdef DEVREG_SANITIZER_HEAP
  GTEST_SKIP() << "a sanitizer's allocator counts bytes, but not calls";
#else
  std::optional<devreg::CubinRegistry> cubins(std::in_place);
  std::optional<devreg::VarManager> variables(devreg::pool::manager(1));
  std::optional<devreg::MapManager> mappings(std::in_place);
  const std::function<void()> ways[] = {
      [&] { cubins->clear(), variables->finalize(), unregisterMcastDevMemBuffer(&cubins); },
      [&] { devreg::pool::remove(1); },
      [&] { cubins.reset(), variables.reset(), mappings.reset(), unregisterMcastDevMemBuffer(&cubins); }};
  for (const auto& give_back : ways) {
    for (uintptr_t n = 1; n <= 1000; ++n) {
      cubins->insert(std::to_string(n), devreg::Cubin("image"));
      variables->get_or_create(std::to_string(n), 0, 8);
      mappings->map(support::address(n), nullptr, nullptr, [](void*, void*) { return 0; });
      registerMcastDevMemBuffer(support::address(n), &cubins);
      devreg::mcast::register_range(support::address(n), 8, &cubins);
    }
    const ptrdiff_t allocations = support::allocations_so_far(), heap = support::heap_in_use();
    give_back();
    EXPECT_EQ(support::allocations_so_far(), allocations) << &give_back - ways;
    EXPECT_LT(support::heap_in_use(), heap - 8000);
  }
#endif
}

// The double allocates in each call, so this compares two sizes that make the same calls.
TEST(GivingMemoryBack, NeedsNoMoreForManyPackedVariablesThanForFew) {
#ifdef DEVREG_SANITIZER_HEAP
  GTEST_SKIP() << "a sanitizer's allocator counts bytes, but not calls";
#else
  const auto allocations_to_finalize = [](int count) {
    devreg::VarManager variables(devreg_allocator_cuda_packed());
    for (int n = 0; n < count; ++n) variables.get_or_create(std::to_string(n), 0, 8);
    // Replace every other one, so that the order of the entries is not that of their addresses.
    for (int n = 0; n < count; n += 2) {
      variables.release_var(std::to_string(n), 0);
      variables.get_or_create(std::to_string(n), 0, 8);
    }
    cuda_double::reset();
    const ptrdiff_t before = support::allocations_so_far();
    variables.finalize();
    return support::allocations_so_far() - before;
  };
  allocations_to_finalize(10);  // the double's history grows to its full size
  EXPECT_EQ(allocations_to_finalize(1000), allocations_to_finalize(10));
#endif
}

TEST(Counts, AreReadWithoutCopyingTheEntries) {
#ifdef DEVREG_SANITIZER_HEAP
  GTEST_SKIP() << "a sanitizer's allocator counts bytes, but not calls";
#else
  devreg::CubinRegistry cubins;
  devreg::MapManager mappings;
  cubins.insert("key", devreg::Cubin("image"));
  mappings.map(nullptr, nullptr, nullptr, [](void*, void*) { return 0; });
  const ptrdiff_t before = support::allocations_so_far();
  const uint64_t sum = cubins.stats().image_bytes + mappings.stats().open_mappings;
  EXPECT_EQ(support::allocations_so_far(), before);
  EXPECT_EQ(sum, 6u);
#endif
}

TEST(MapManagers, AreSmallWhileEmpty) {
  const ptrdiff_t before = support::heap_in_use();
  const std::vector<devreg::MapManager> managers(100);
  EXPECT_LT(support::heap_in_use() - before, 100 * 5000);
}
