#include "support/heap.h"
#include "support/testing.h"

using namespace support;
using devreg::Cubin;
using devreg::CubinRegistry;

namespace {

std::string word(uint32_t value) { return std::string(reinterpret_cast<const char*>(&value), 4); }

// Entry 0 is at byte 4 and entry 1 at byte 25.
const std::string kBlob = word(2) + word(1) + "a" + word(12) + word(5) + std::string("first\0\0\0", 8) +  //
                          word(2) + "bb" + word(4) + word(0);

testing::AssertionResult refused(const std::string& blob, std::initializer_list<std::string> parts) {
  return throws([&] { CubinRegistry::deserialize(blob); }, DEVREG_BAD_DATA, parts);
}

}  // namespace

TEST(Blob, HasTheOriginalsLayoutSortedAndWithZeroFiller) {
  CubinRegistry registry;
  EXPECT_EQ(registry.serialize().str(), word(0));
  registry.insert("bb", Cubin(""));
  registry.insert("a", Cubin("first"));
  EXPECT_EQ(registry.serialize().str(), kBlob);
  std::string buffer(registry.serialized_size(), '#');
  registry.serialize(buffer.data(), buffer.size());
  EXPECT_EQ(buffer, kBlob);
}

TEST(Blob, IsReadAtAnyAlignment) {
  const std::string shifted = "x" + kBlob;
  EXPECT_EQ(CubinRegistry::deserialize({shifted.data() + 1, kBlob.size()}).serialize().str(), kBlob);
}

TEST(Blob, AWrongBufferSizeIsRefusedBeforeAnyWrite) {
  const CubinRegistry registry = CubinRegistry::deserialize(kBlob);
  std::string buffer(64, '#');
  for (const size_t size : {0, 38, 40}) {
    EXPECT_TRUE(throws([&] { registry.serialize(buffer.data(), size); }, DEVREG_INVALID_ARGUMENT,
                       {"has 39 bytes", "buffer has " + std::to_string(size)}));
  }
  EXPECT_TRUE(throws([&] { registry.find("a")->serialize(buffer.data(), 11); }, DEVREG_INVALID_ARGUMENT,
                     {"12", "11"}));
  EXPECT_EQ(buffer, std::string(64, '#'));
}

TEST(Blob, EveryTruncationNamesItsEntryAndOffset) {
  for (size_t size = 0; size < kBlob.size(); ++size) {
    const char* const place = size < 4    ? "entry count"
                              : size < 25 ? "entry 0 at byte 4"
                                          : "entry 1 at byte 25";
    EXPECT_TRUE(refused(kBlob.substr(0, size), {place})) << size;
  }
}

TEST(Blob, AShiftedFrameIsRefusedWithItsOffset) {
  EXPECT_TRUE(refused(kBlob + "tail", {"end at byte 39", "4 more bytes"}));
  EXPECT_TRUE(refused(kBlob.substr(1), {"entry 0 at byte 4"}));
}

TEST(Blob, ALengthBeyondTheBlobIsRefusedForWhatItIs) {
  const auto with_huge = [](size_t offset) {
    return std::string(kBlob).replace(offset, 4, word(0xFFFFFFF0));
  };
  EXPECT_TRUE(refused(with_huge(0), {"entry 2 at byte 39", "4294967280 entries"}));
  EXPECT_TRUE(refused(with_huge(4), {"4294967280-byte key", "31 bytes remain"}));
  EXPECT_TRUE(refused(with_huge(9), {"4294967280-byte object"}));
  EXPECT_TRUE(refused(with_huge(13), {"4294967280-byte image", "8 bytes remain"}));
  EXPECT_TRUE(throws([] { Cubin::deserialize(word(9) + "short"); }, DEVREG_BAD_DATA,
                     {"9-byte image", "5 bytes remain"}));
}

TEST(Blob, AKeyTypeMayRefuseOrLengthenAKey) {
  auto key_type = devreg::detail::sized<DevregKeyType>();
  key_type.hash = [](void*, const void*, size_t size) { return size; };
  key_type.equal = [](void*, const void* a, size_t m, const void* b, size_t n) {
    return m == n && !std::memcmp(a, b, n);
  };
  key_type.normalize = [](void* longest, const void* key, size_t size, void* out, size_t* out_size) {
    const std::string rewritten = devreg::ByteView(key, size).str() + "-v2";
    if (std::exchange(*out_size, rewritten.size()) >= rewritten.size())
      rewritten.copy(static_cast<char*>(out), *out_size);
    return size > *static_cast<size_t*>(longest) ? 1 : 0;
  };
  size_t longest = 2;
  key_type.context = &longest;
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.key_type = &key_type;
  EXPECT_NE(CubinRegistry::deserialize(kBlob, &options).find("a-v2"), nullptr);
  longest = 1;
  EXPECT_TRUE(throws([&] { CubinRegistry::deserialize(kBlob, &options); }, DEVREG_BAD_DATA,
                     {"entry 1 at byte 25", "2-byte key"}));
}

TEST(Blob, SerializingInOneCallIsWholeWhileAnotherThreadInserts) {
  CubinRegistry registry;
  together(2, [&](int t) {
    for (uint64_t seen = 0; t == 0 && seen < 300;) {
      const uint64_t now = CubinRegistry::deserialize(registry.serialize()).stats().entries;
      ASSERT_GE(now, std::exchange(seen, now));
    }
    for (int n = 0; t == 1 && n < 300; ++n) registry.insert(std::to_string(n), Cubin(std::string(n, 'x')));
  });
}

TEST(Blob, ClearingGivesTheImagesBack) {
  CubinRegistry source;
  for (const char* key : {"a", "b"}) source.insert(key, Cubin(std::string(1 << 20, 'x')));
  const std::string blob = source.serialize().str();
  const ptrdiff_t before = heap_in_use();
  CubinRegistry registry = CubinRegistry::deserialize(blob);
  EXPECT_GE(heap_in_use() - before, 2 << 20);
  registry.clear();
  EXPECT_LT(heap_in_use() - before, 32 << 10);
}
