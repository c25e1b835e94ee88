// A server runs for months, so memory must follow what is live and not what has been.
#include "support/heap.h"
#include "support/testing.h"

using namespace support;

namespace {

// Every request has twenty keys that none before it had, from 8 bytes to 4 KiB long.
void expect_flat_heap(const std::function<void(const std::string& key)>& add,
                      const std::function<void()>& end_request) {
  const auto serve = [&](int first, int last) {
    for (int request = first; request < last; ++request, end_request()) {
      for (int n = 0; n < 20; ++n) {
        std::string key = std::to_string(request * 20 + n);
        key.resize((8 << n % 10) - request % 3, '.');
        add(key);
      }
    }
  };
  serve(0, 10);
  const ptrdiff_t before = heap_in_use();
  serve(10, 200);
  EXPECT_LT(heap_in_use() - before, 32 << 10);
}

devreg::CubinRegistry with_host_keys() {
  auto type = devreg::detail::sized<DevregKeyType>();
  type.hash = [](void*, const void*, size_t size) { return size; };
  type.equal = [](void*, const void* a, size_t size, const void* b, size_t b_size) {
    return size == b_size && std::memcmp(a, b, size) == 0;
  };
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.key_type = &type;
  return devreg::CubinRegistry(&options);
}

}  // namespace

TEST(Lifetime, VariablesThatWereFinalizedReleasedOrNeverAllocatedCostNothing) {
  devreg::VarManager variables;
  const auto create = [&](const std::string& key) { variables.get_or_create(key, 0, 8); };
  expect_flat_heap(create, [&] { variables.finalize(); });
  expect_flat_heap([&](const std::string& key) { create(key), variables.release_var(key, 0); }, [] {});
  expect_flat_heap(
      [&](const std::string& key) { EXPECT_THROW(variables.get_or_create(key, 0, SIZE_MAX), devreg::Error); },
      [] {});
}

TEST(Lifetime, CubinsThatWereClearedOrFailedToCompileOrMergeCostNothing) {
  for (devreg::CubinRegistry (*make)() : {+[] { return devreg::CubinRegistry(); }, with_host_keys}) {
    devreg::CubinRegistry cubins = make(), other = make();
    const devreg::Cubin cubin("no kernel");
    expect_flat_heap([&](const std::string& key) { cubins.insert(key, cubin); }, [&] { cubins.clear(); });
    const auto fail = []() -> devreg::Cubin { throw HostException(); };
    expect_flat_heap(
        [&](const std::string& key) { EXPECT_THROW(cubins.insert_compiled(key, fail), HostException); },
        [] {});
    expect_flat_heap([&](const std::string& key) { other.insert(key, cubin); },
                     [&] {
                       EXPECT_THROW(cubins.merge(other, true), devreg::Error);
                       other.clear();
                     });
  }
}

TEST(Lifetime, AnImageFromABlobHoldsOnlyItsOwnBytes) {
  std::string blob;
  {
    devreg::CubinRegistry engine;
    for (int n = 0; n < 50; ++n) engine.insert(std::to_string(n), devreg::Cubin(std::string(50 << 10, 'k')));
    blob = engine.serialize().str();
  }
  const ptrdiff_t before = heap_in_use();
  const devreg::Cubin survivor = devreg::CubinRegistry::deserialize(blob).acquire("7");
  EXPECT_LT(heap_in_use() - before, 100 << 10);
}

TEST(Lifetime, ALookupNeverGivesAnotherKeysValueWhileRecordsAreRecycled) {
  devreg::VarManager variables;
  const auto key = [](uintptr_t id) { return std::string(20 + id % 40, '.') + std::to_string(id); };
  variables.adopt_var("steady", 0, 8, address(1000));
  std::atomic<bool> done{false};
  together(3, [&](int thread) {
    for (uintptr_t n = 0; thread == 0 && n < 20000; ++n) {
      variables.adopt_var(key(n % 100), 0, 8, address(1 + n % 100));
      if (n >= 4) variables.release_var(key((n - 4) % 100), 0);
    }
    if (thread == 0) done = true;
    for (uintptr_t n = 0; !done; ++n) {
      void* const found = variables.find(key(n % 100), 0);
      ASSERT_TRUE(found == nullptr || found == address(1 + n % 100));
      ASSERT_EQ(variables.find("steady", 0), address(1000));
    }
  });
}
