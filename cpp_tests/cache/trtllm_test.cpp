// A host that swapped the headers gets the cache from its environment alone.
#include "fixture.h"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

namespace cache {

namespace jit = tensorrt_llm::kernels::jit;

jit::CubinObjKey xqa_key(uint32_t head_size, char padding) {
  const uint32_t words[8] = {1, 90, 1, head_size, 1, 4, 16, 32};
  std::string bytes(reinterpret_cast<const char*>(words), sizeof words);
  bytes += std::string("\1\0\0\2\1", 5) + std::string(3, padding);
  return {bytes.data(), bytes.size()};
}

// It is stored with a first byte that does not count, which no compiler can know to be padding.
template <int Type>
struct NameKey {
  explicit NameKey(const std::string& noise_and_name) : bytes(noise_and_name) {}
  NameKey(const void* from, size_t size) : bytes(static_cast<const char*>(from), size) {}
  bool operator==(const NameKey& other) const { return bytes.substr(1) == other.bytes.substr(1); }
  size_t getSerializationSize() const { return bytes.size(); }
  void serialize(void* to, size_t) const { std::memcpy(to, bytes.data(), bytes.size()); }

  std::string bytes;
};

struct OneHash {
  template <class Key>
  size_t operator()(const Key&) const {
    return 7;
  }
};

class SwappedHeader : public Test {
 protected:
  // The image that a new registry ends up with, when its engine would make `fresh`.
  template <class Hash = OneHash, class Key>
  static std::string get(const Key& key, const std::string& fresh) {
    jit::CubinObjRegistryTemplate<Key, Hash> registry;
    jit::CompileEngine engine([&] { return support::linger(), fresh; });
    registry.insertCubinIfNotExists(key, &engine, false);
    return registry.getCubin(key)->devreg().image().str();
  }

  static std::string get_xqa(uint32_t head_size, char padding, const std::string& fresh) {
    return get<jit::CubinObjHasher>(xqa_key(head_size, padding), fresh);
  }
};

TEST_F(SwappedHeader, EqualKeysWithDifferentPaddingHit) {
  EXPECT_EQ(get_xqa(128, '\x11', "first"), "first");
  in_new_process([] { EXPECT_EQ(get_xqa(128, '\x22', "second"), "first"); });
  EXPECT_EQ(get_xqa(64, '\x11', "third"), "third");
}

TEST_F(SwappedHeader, AnEntryThatIsNamedAfterOtherBytesAsInTheFirstReleaseIsServed) {
  in_new_process([] { get(NameKey<0>("1k"), "first"); });
  const fs::path entry = files().at(0);
  fs::rename(entry, folder() / (entry.filename().string().substr(0, 33) + "15d61c69cbe868bc.entry"));
  EXPECT_EQ(get(NameKey<0>("2k"), "second"), "first");
}

TEST_F(SwappedHeader, EightRanksWithEqualKeysInDifferentBytesCompileOnce) {
  ranks::run(8, [](const ranks::Rank& self) {
    const std::string mine = std::to_string(self.rank);
    self.barrier();
    EXPECT_EQ(how_many(self, get(NameKey<0>(mine + "k"), mine) == mine), 1);
  });
  EXPECT_EQ(files().size(), 1u);
}

TEST_F(SwappedHeader, UnequalKeysWithOneHashAreAllCached) {
  for (const std::string name : {"a", "b", "c"}) EXPECT_EQ(get(NameKey<0>("1" + name), name), name);
  for (const std::string name : {"a", "b", "c"})
    EXPECT_EQ(get(NameKey<0>("2" + name), "compiled again"), name);
}

TEST_F(SwappedHeader, DifferentKeyTypesShareNothing) {
  EXPECT_EQ(get(NameKey<0>("0k"), "first"), "first");
  EXPECT_EQ(get(NameKey<1>("0k"), "second"), "second");
  EXPECT_EQ(get(NameKey<0>("0k"), "third"), "first");
}

TEST_F(SwappedHeader, DifferentTagsShareNothing) {
  EXPECT_EQ(get_xqa(128, 0, "first"), "first");
  setenv("DEVREG_CACHE_TAG", "build 2", 1);
  EXPECT_EQ(get_xqa(128, 0, "second"), "second");
  setenv("DEVREG_CACHE_TAG", "build 1", 1);
  EXPECT_EQ(get_xqa(128, 0, "third"), "first");
}

TEST_F(SwappedHeader, WithoutATagNothingIsCachedAndNothingIsSaid) {
  support::Warnings warnings;
  setenv("DEVREG_CACHE_TAG", "", 1);
  EXPECT_EQ(get_xqa(128, 0, "first"), "first");
  unsetenv("DEVREG_CACHE_TAG");
  EXPECT_EQ(get_xqa(128, 0, "second"), "second");
  EXPECT_TRUE(warnings.lines().empty());
  EXPECT_TRUE(fs::is_empty(root));
}

}  // namespace cache
