// Registries with the caller's own keys, and taking one entry out.
#include <array>

#include "support/testing.h"

namespace {

struct Padded {
  bool causal;
  double scale;
  char kind;
  bool operator==(const Padded& other) const {
    return causal == other.causal && scale == other.scale && kind == other.kind;
  }
};

struct WeakHash {
  size_t operator()(const Padded& key) const { return key.causal; }
};

// The same fields, over padding that is filled with `junk`.
std::unique_ptr<Padded> padded(char kind, int junk, double scale = 0.0) {
  auto key = std::make_unique<Padded>();
  std::memset(key.get(), junk, sizeof(Padded));
  key->causal = true, key->scale = scale, key->kind = kind;
  return key;
}

struct Named {
  explicit Named(std::string text) : name(std::move(text)) {}
  Named(const void* bytes, size_t size) : name(static_cast<const char*>(bytes), size) {}
  size_t getSerializationSize() const { return name.size(); }
  void serialize(void* out, size_t size) const { name.copy(static_cast<char*>(out), size); }
  bool operator==(const Named& other) const { return name == other.name; }
  std::string name;
};

struct NamedHash {
  size_t operator()(const Named& key) const { return std::hash<std::string>()(key.name); }
};

// g++ 12 takes the first operand's `rows` for padding, all but its lowest byte.
struct Gemm {
  struct Operand {
    int64_t rows, columns;
    int32_t type;
    bool operator==(const Operand& other) const {
      return rows == other.rows && columns == other.columns && type == other.type;
    }
  };
  std::array<Operand, 3> operands;
  bool relu;
  bool operator==(const Gemm& other) const { return operands == other.operands && relu == other.relu; }
};

struct GemmHash {
  size_t operator()(const Gemm& key) const { return key.relu; }
};

using PaddedRegistry = devreg::TypedRegistry<Padded, WeakHash>;

}  // namespace

TEST(TypedKeys, AreEqualByTheirOperatorWhateverTheirBytes) {
  PaddedRegistry registry;
  for (const char* image : {"first", "second"})
    registry.insert_compiled(*padded('a', *image), [&] { return devreg::Cubin(image); });
  registry.insert(*padded('b', 1), devreg::Cubin("other"));
  EXPECT_EQ(registry.stats().entries, 2u);
  EXPECT_EQ(registry.acquire(*padded('a', 7, -0.0)).image().str(), "first");
  EXPECT_EQ(registry.find(*padded('c', 7)), nullptr);
  EXPECT_TRUE(registry.remove(*padded('a', 9, -0.0)));
  EXPECT_EQ(registry.find(*padded('a', 'f')), nullptr);
}

TEST(TypedKeys, ThatDifferInAnyFieldOfAnArrayOfPaddedStructsAreDifferent) {
  std::vector<Gemm> keys(11);
  keys[9].relu = true;
  for (size_t n = 0; n < 3; ++n) {
    keys[n].operands[n].rows = keys[3 + n].operands[n].columns = keys[6 + n].operands[n].type = 256;
  }
  devreg::TypedRegistry<Gemm, GemmHash> registry;
  for (size_t n = 0; n < keys.size(); ++n) registry.insert(keys[n], devreg::Cubin(std::to_string(n)));
  for (size_t n = 0; n < keys.size(); ++n)
    EXPECT_EQ(registry.acquire(keys[n]).image().str(), std::to_string(n));
}

TEST(TypedKeys, SurviveABlobACloneAndAMergeAndAForeignBlobIsRefused) {
  PaddedRegistry first, merged;
  first.insert(*padded('a', 1), devreg::Cubin("image"));
  merged.merge(PaddedRegistry::deserialize(first.serialize()).clone());
  EXPECT_EQ(merged.acquire(*padded('a', 2, -0.0)).image().str(), "image");
  EXPECT_TRUE(support::throws([&] { devreg::TypedRegistry<int>::deserialize(first.serialize()); },
                              DEVREG_BAD_DATA, {"24-byte key is not one of this registry's type"}));
}

TEST(TypedKeys, ThatOwnMemorySerializeThemselves) {
  devreg::TypedRegistry<Named, NamedHash> registry;
  for (const size_t size : {0, 5, 5000}) {
    registry.insert(Named(std::string(size, 'k')), devreg::Cubin(std::to_string(size)));
    const auto copy = decltype(registry)::deserialize(registry.serialize());
    EXPECT_EQ(copy.acquire(Named(std::string(size, 'k'))).image().str(), std::to_string(size));
  }
}

TEST(Removal, LeavesTheOtherEntriesAndAcquiredCubinsAsTheyAre) {
  devreg::TypedRegistry<int> registry;
  std::vector<const devreg::Cubin*> borrowed;
  for (int key = 0; key < 100; ++key) {
    registry.insert(key, devreg::Cubin(std::to_string(key)));
    borrowed.push_back(registry.find(key));
  }
  const devreg::Cubin acquired = registry.acquire(0);
  for (int key = 0; key < 100; key += 2) EXPECT_TRUE(registry.remove(key));
  EXPECT_FALSE(registry.remove(0));
  EXPECT_EQ(acquired.image().str(), "0");
  for (int key = 0; key < 100; ++key) EXPECT_EQ(registry.find(key), key % 2 ? borrowed[key] : nullptr);
  EXPECT_EQ(borrowed[99]->image().str(), "99");
  EXPECT_EQ(registry.stats().entries, 50u);
}

TEST(Removal, NeverHidesAnotherKeyFromAReader) {
  devreg::TypedRegistry<int> registry;
  registry.insert(-1, devreg::Cubin("stays"));
  const devreg::Cubin* const stays = registry.find(-1);
  support::together(3, [&](int thread) {
    for (int round = 0; round < 3000; ++round) {
      if (thread == 0) {
        ASSERT_EQ(registry.find(-1), stays);
      } else {
        registry.insert_compiled(round % 4, [] { return devreg::Cubin("comes and goes"); });
        registry.remove(round % 4);
      }
    }
  });
  EXPECT_EQ(registry.stats().entries, 1u);
}
