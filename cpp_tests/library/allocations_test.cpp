// Counts this program's allocations, the library's included, by standing in for glibc's functions.
#include "support/heap.h"
#include "support/testing.h"

namespace {

std::atomic<int> allocations{0};

}  // namespace

#ifndef DEVREG_SANITIZER_HEAP
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* old, size_t size) { return ++allocations, __libc_realloc(old, size); }
int posix_memalign(void** out, size_t alignment, size_t size) {
  ++allocations;
  return (*out = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}
}
#endif

TEST(PerTokenPath, AllocatesNothing) {
#ifdef DEVREG_SANITIZER_HEAP
  GTEST_SKIP() << "the sanitizer has its own allocator";
#endif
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

  allocations = 0;
  launch_by_name();
  cubins.find("key")->launch({1, 1, 1}, {128, 1, 1}, nullptr, nullptr);
  registerMcastDevMemBuffer(weight, findMcastDevMemBuffer(variables.find("weight", 0)));
  devreg::mcast::find_range(weight);
  EXPECT_EQ(allocations, 0);

  cubins.insert("another", *cubins.find("key"));
  EXPECT_GT(allocations, 0) << "the count sees the library";
  unregisterMcastDevMemBuffer(&cubins);
}
