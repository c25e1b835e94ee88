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
  cubins.find("key")->launch({1, 1, 1}, {128, 1, 1}, nullptr, nullptr);
  registerMcastDevMemBuffer(weight, findMcastDevMemBuffer(variables.find("weight", 0)));
  devreg::mcast::find_range(weight);
  EXPECT_EQ(support::allocations_so_far(), before);

  cubins.insert("another", *cubins.find("key"));
  EXPECT_GT(support::allocations_so_far(), before) << "the count sees the library";
  unregisterMcastDevMemBuffer(&cubins);
#endif
}
