#include "support/testing.h"

using namespace support;
using devreg::Cubin;
using devreg::CubinRegistry;

namespace {

std::string image_at(const CubinRegistry& registry, devreg::ByteView key) {
  const Cubin* const cubin = registry.find(key);
  return cubin ? cubin->image().str() : "none";
}

CubinRegistry with_serial_compiles() {
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.flags = DEVREG_REGISTRY_SERIAL_COMPILES;
  return CubinRegistry(&options);
}

}  // namespace

TEST(CubinRegistry, KeysOfEverySizeAreToldApartByEveryByte) {
  CubinRegistry registry;
  std::vector<std::string> keys;
  for (size_t size = 0; size < 100; ++size) {
    keys.emplace_back(size, '\0');
    for (size_t at = 0; at < size; ++at) keys.push_back(std::string(size, '\0').replace(at, 1, "k"));
  }
  for (const std::string& key : keys) {
    ASSERT_EQ(registry.find(key), nullptr);
    registry.insert(key, Cubin(key));
  }
  for (const std::string& key : keys) ASSERT_EQ(image_at(registry, key), key);
}

TEST(CubinRegistry, TheFirstCubinOfAKeyStays) {
  CubinRegistry registry, other;
  registry.insert("key", Cubin("first"));
  registry.insert("key", Cubin("second"));
  registry.insert_compiled("key", []() -> Cubin { throw HostException(); });
  other.insert("key", Cubin("third"));
  other.insert("new", Cubin("fourth"));
  registry.merge(other);
  registry.merge(registry);
  EXPECT_EQ(image_at(registry, "key"), "first");
  EXPECT_EQ(image_at(registry, "new"), "fourth");
}

TEST(CubinRegistry, AnOversizedKeyIsRefused) {
  CubinRegistry registry;
  registry.insert(std::string(1 << 20, 'k'), Cubin("fits"));
  EXPECT_TRUE(throws([&] { registry.insert(std::string((1 << 20) + 1, 'k'), Cubin("x")); },
                     DEVREG_INVALID_ARGUMENT, {"1048577", "the limit is 1048576"}));
}

TEST(CubinRegistry, CloneAndMergeShareImagesButNotEntries) {
  CubinRegistry registry, merged;
  registry.insert("key", Cubin("image"));
  CubinRegistry clone = registry.clone();
  merged.merge(registry);
  EXPECT_EQ(clone.find("key")->image().data(), registry.find("key")->image().data());
  EXPECT_EQ(merged.find("key")->image().data(), registry.find("key")->image().data());
  registry.clear();
  EXPECT_EQ(image_at(registry, "key"), "none");
  EXPECT_EQ(image_at(clone, "key"), "image");
  registry.insert("key", Cubin("after the clear"));
  EXPECT_EQ(image_at(registry, "key"), "after the clear");
}

TEST(CubinRegistry, ALookupSurvivesGrowthAndAnAcquiredCubinSurvivesTheRegistry) {
  auto registry = std::make_unique<CubinRegistry>();
  registry->insert("key", Cubin("image"));
  const Cubin* const found = registry->find("key");
  for (int n = 0; n < 3000; ++n) registry->insert(std::to_string(n), Cubin("later"));
  EXPECT_EQ(registry->find("key"), found);
  EXPECT_TRUE(throws([&] { registry->acquire("\x01\xff"); }, DEVREG_NOT_FOUND, {"01ff"}));
  const Cubin acquired = registry->acquire("key");
  registry.reset();
  EXPECT_EQ(acquired.image().str(), "image");
}

TEST(CubinRegistry, FailedCompileWakesWaitersAndLeavesNoEntry) {
  CubinRegistry registry;
  std::atomic<int> compiles{0}, failures{0};
  together(16, [&](int) {
    try {
      registry.insert_compiled("key", [&] {
        linger();
        EXPECT_EQ(registry.find("key"), nullptr);
        return ++compiles == 1 ? throw HostException() : Cubin("image");
      });
      EXPECT_EQ(image_at(registry, "key"), "image");
    } catch (const HostException&) {
      ++failures;
    }
  });
  EXPECT_EQ(compiles, 2);
  EXPECT_EQ(failures, 1);
  const DevregCubinRegistryStats stats = registry.stats();
  EXPECT_EQ(std::tie(stats.entries, stats.image_bytes, stats.compiles, stats.failed_compiles),
            std::make_tuple(1u, 5u, 2u, 1u));
  EXPECT_GE(stats.compile_ns, 60'000'000u) << "each compile slept for 30 ms";
}

TEST(CubinRegistry, ACompileFunctionsCodeComesBackApartFromTheStatus) {
  CubinRegistry registry;
  const auto insert = [&](int32_t (*compile)(void*, DevregCubin**)) {
    return CubinObjRegistry_insertCubinIfNotExists(registry.handle(), "k", 1, compile, nullptr, false);
  };
  EXPECT_TRUE(
      failed(insert([](void*, DevregCubin**) { return 42; }), DEVREG_CALLBACK_FAILED, {"cubin 6b", "42"}));
  EXPECT_EQ(devreg_last_error_code(), 42);
  EXPECT_TRUE(failed(insert([](void*, DevregCubin**) { return 0; }), DEVREG_CALLBACK_FAILED, {"no cubin"}));
}

TEST(CubinRegistry, ACompileDelaysNoOtherKey) {
  CubinRegistry registry;
  Event started, other_done;
  together(2, [&](int t) {
    if (t == 0) {
      return registry.insert_compiled("slow", [&] {
        started.set();
        other_done.wait();
        return Cubin("slow");
      });
    }
    started.wait();
    registry.insert_compiled("quick", [] { return Cubin("quick"); });
    EXPECT_EQ(registry.clone().stats().entries, 1u);
    other_done.set();
  });
  EXPECT_EQ(image_at(registry, "slow"), "slow");
}

TEST(CubinRegistry, SerialCompilesNeverOverlapNotEvenInAClone) {
  CubinRegistry registry = with_serial_compiles().clone();
  std::atomic<int> running{0};
  together(4, [&](int t) {
    registry.insert_compiled(std::to_string(t), [&] {
      EXPECT_EQ(++running, 1);
      linger();
      --running;
      return Cubin("image");
    });
  });
  EXPECT_EQ(registry.stats().compiles, 4u);
}

TEST(CubinRegistry, ACompileMayCallBackInButNotWaitForItself) {
  CubinRegistry registry;
  registry.insert_compiled("outer", [&] {
    registry.insert_compiled("inner", [] { return Cubin("inner"); });
    EXPECT_TRUE(
        throws([&] { registry.insert_compiled("outer", [] { return Cubin("again"); }); }, DEVREG_DEADLOCK));
    return Cubin("outer");
  });
  EXPECT_EQ(image_at(registry, "outer") + image_at(registry, "inner"), "outerinner");
}

TEST(CubinRegistry, OfTwoCompilesThatWaitForEachOtherOneIsRefused) {
  CubinRegistry registry;
  Event started[2];
  std::atomic<int> refusals{0};
  together(2, [&](int t) {
    registry.insert_compiled(std::to_string(t), [&] {
      started[t].set();
      started[1 - t].wait();
      const auto wait_for_other = [&] {
        registry.insert_compiled(std::to_string(1 - t), [] { return Cubin("no"); });
      };
      refusals += static_cast<bool>(throws(wait_for_other, DEVREG_DEADLOCK));
      return Cubin("yes");
    });
  });
  EXPECT_EQ(refusals, 1);
  EXPECT_EQ(image_at(registry, "0") + image_at(registry, "1"), "yesyes");
}

TEST(CubinRegistry, AKeyTypeDecidesEqualityEvenIfEveryHashCollides) {
  auto key_type = devreg::detail::sized<DevregKeyType>();
  key_type.hash = [](void*, const void*, size_t) -> size_t { return 0; };
  key_type.equal = [](void*, const void* a, size_t, const void* b, size_t) {
    return std::memcmp(a, b, 1) == 0;
  };
  auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
  options.key_type = &key_type;
  CubinRegistry registry(&options);
  for (const char* key : {"a1", "b1", "a2", "c1"}) registry.insert(key, Cubin(key));
  EXPECT_EQ(image_at(registry, "a9") + image_at(registry.clone(), "b9") + image_at(registry, "d1"),
            "a1b1none");
  key_type.equal = nullptr;
  EXPECT_TRUE(throws([&] { CubinRegistry{&options}; }, DEVREG_INVALID_ARGUMENT, {"key_type->equal"}));
}

TEST(CubinRegistry, TheListingIsASnapshotThatOutlivesAClear) {
  CubinRegistry registry;
  registry.insert("a", Cubin("1"));
  registry.insert("b", Cubin("2"));
  std::string seen;
  registry.list([&](const DevregCubinEntry& entry) {
    registry.clear();
    seen += devreg::ByteView(entry.key, entry.key_size).str() + Cubin::view(entry.cubin)->image().str();
  });
  EXPECT_EQ(seen, "a1b2");
}
