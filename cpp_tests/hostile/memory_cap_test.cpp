#include <sys/resource.h>

#include "hostile.h"

namespace hostile {
namespace {

constexpr size_t kMiB = 1 << 20;

class MemoryCap : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer cannot run under a cap on the address space";
#endif
  }

  // Runs `call` in a child that may grow by `room` bytes. Whatever it does, all else must work afterwards.
  static void under_cap(size_t room, const Hook& call) {
    in_child([&] {
      size_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlim_t cap = pages * sysconf(_SC_PAGESIZE) + room;
      const rlimit limit{cap, cap};
      ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
      call();
      devreg::CubinRegistry registry;
      registry.insert("key", devreg::Cubin("image"));
      EXPECT_NE(registry.find("key"), nullptr);
    });
  }

  static void expect_refusal(size_t room, const Hook& call) {
    under_cap(room, [&] { EXPECT_TRUE(support::throws(call, DEVREG_OUT_OF_MEMORY, {"memory"})); });
  }

  // `call` checks its own result. It may be refused instead, but must not take the process down.
  static void expect_result_or_refusal(size_t room, const Hook& call) {
    under_cap(room, [&] {
      try {
        call();
      } catch (const devreg::Error& error) {
        EXPECT_EQ(error.status(), DEVREG_OUT_OF_MEMORY) << error.what();
      }
    });
  }
};

size_t state_size() {
  devreg::Bytes json;
  devreg::check(devreg_state_dump(json.out()));
  return json.size();
}

void append_word(std::string& blob, size_t value) {
  const auto word = static_cast<uint32_t>(value);
  blob.append(reinterpret_cast<const char*>(&word), sizeof word);
}

std::string blob_of(size_t entries, size_t key_size, size_t image_size) {
  std::string blob;
  append_word(blob, entries);
  for (size_t entry = 0; entry < entries; ++entry) {
    append_word(blob, key_size);
    append_word(blob, entry);
    blob.append(key_size - 4, 'k');
    append_word(blob, 4 + image_size);
    append_word(blob, image_size);
    blob.append(image_size, 'i');
  }
  return blob;
}

TEST_F(MemoryCap, AHugeImageOrVariableIsAnError) {
  const std::string blob = blob_of(1, 4, 64 * kMiB);
  const auto registry = devreg::CubinRegistry::deserialize(blob);
  const devreg::ByteView object(blob.data() + 16, blob.size() - 16);
  expect_refusal(8 * kMiB, [&] { devreg::Cubin{blob}; });
  expect_refusal(8 * kMiB, [&] { devreg::Cubin::deserialize(object); });
  expect_refusal(8 * kMiB, [&] { devreg::CubinRegistry::deserialize(blob); });
  expect_refusal(8 * kMiB, [&] { registry.serialize(); });
  for (const size_t size : {64 * kMiB, SIZE_MAX / 2, SIZE_MAX}) {
    expect_refusal(8 * kMiB, [&] { devreg::VarManager().get_or_create("weight", 0, size); });
  }
}

// Memory then runs out in the middle of many small allocations, wherever the cap is.
TEST_F(MemoryCap, AHugeNumberOfEntriesOrOfKeyBytesGivesTheWholeResultOrAnError) {
  for (const auto& [entries, key_size] : {std::pair<size_t, size_t>{50000, 4}, {10000, 1000}}) {
    const std::string blob = blob_of(entries, key_size, 0);
    const auto registry = devreg::CubinRegistry::deserialize(blob);
    const size_t whole_state = state_size();
    const auto expect_whole = [&](const devreg::CubinRegistry& copy) {
      EXPECT_EQ(copy.serialized_size(), blob.size());
    };
    for (size_t room = 2 * kMiB; room <= 64 * kMiB; room += room / 2) {
      SCOPED_TRACE(std::to_string(entries) + " entries, " + std::to_string(room / kMiB) + " MiB");
      expect_result_or_refusal(room, [&] { expect_whole(devreg::CubinRegistry::deserialize(blob)); });
      expect_result_or_refusal(room, [&] { expect_whole(registry.clone()); });
      expect_result_or_refusal(room, [&] { EXPECT_EQ(state_size(), whole_state); });
    }
  }
}

TEST_F(MemoryCap, APointerThatIsRegisteredAgainNeverKeepsItsOldOwner) {
  // The table is full, and so is the second owner's list of pointers.
  constexpr uintptr_t kHalf = 1 << 17;
  for (uintptr_t n = 0; n < 2 * kHalf; ++n) registerMcastDevMemBuffer(address(n), address(1 + n / kHalf));
  under_cap(kMiB / 4, [] {
    registerMcastDevMemBuffer(address(0), address(3));
    EXPECT_EQ(findMcastDevMemBuffer(address(0)), address(3));
    registerMcastDevMemBuffer(address(1), address(2));
    EXPECT_NE(findMcastDevMemBuffer(address(1)), address(1));
  });
  unregisterMcastDevMemBuffer(address(1)), unregisterMcastDevMemBuffer(address(2));
}

TEST_F(MemoryCap, AKeyTypeThatAsksForAHugeKeyGetsAnError) {
  auto type = devreg::detail::sized<DevregKeyType>();
  type.hash = [](void*, const void*, size_t size) { return size; };
  type.equal = [](void*, const void*, size_t a, const void*, size_t b) { return a == b; };
  type.normalize = [](void*, const void*, size_t, void*, size_t* size) { return *size = SIZE_MAX, 0; };
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.key_type = &type;
  expect_refusal(8 * kMiB, [&] { devreg::CubinRegistry::deserialize(blob_of(1, 4, 0), &options); });
}

}  // namespace
}  // namespace hostile
