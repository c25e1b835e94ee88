#include <set>

#include "support/testing.h"

using namespace support;

TEST(Library, HeaderAndLibraryHaveOneVersion) { EXPECT_EQ(devreg_version(), uint32_t{DEVREG_VERSION}); }

TEST(Library, WithoutADriverOnlyWhatNeedsOneFails) {
  devreg::CubinRegistry registry;
  registry.insert("key", devreg::Cubin(sample("small_sm90_abi8.cubin")));
  EXPECT_TRUE(throws([&] { registry.find("key")->initialize(); }, DEVREG_UNAVAILABLE,
                     {"DEVREG_CUDA_LIBRARY", "/no/such/driver"}));
  EXPECT_NE(devreg::CubinRegistry::deserialize(registry.serialize()).find("key"), nullptr);
}

TEST(Library, TheLastErrorBelongsToItsThreadAndOutlivesSuccess) {
  EXPECT_TRUE(failed(CubinObj_initialize(nullptr), DEVREG_INVALID_ARGUMENT, {"cubin is null"}));
  std::thread([] {
    EXPECT_STREQ(devreg_last_error(), "");
    Om2VarManager_Finalize(nullptr);
  }).join();
  devreg::CubinRegistry().clear();
  EXPECT_STREQ(devreg_last_error(), "cubin is null");
}

TEST(Library, OptionsFromOlderAndNewerHeadersAreUnderstoodOrRefused) {
  struct {
    DevregCubinRegistryOptions known;
    uint64_t newer;
  } options = {};
  const auto create = [&] { devreg::CubinRegistry{&options.known}; };
  EXPECT_TRUE(throws(create, DEVREG_INVALID_ARGUMENT, {"struct_size is 0"}));
  options.known.struct_size = sizeof options;
  EXPECT_NO_THROW(create());
  options.newer = 1;
  EXPECT_TRUE(throws(create, DEVREG_INVALID_ARGUMENT, {"newer libdevreg"}));
  options.known.flags = 1ull << 63;
  options.known.struct_size = sizeof options.known;
  EXPECT_TRUE(throws(create, DEVREG_INVALID_ARGUMENT, {"flags 0x8000000000000000"}));
  options.known.struct_size = sizeof(size_t);
  EXPECT_NO_THROW(create()) << "a field beyond struct_size is not read";
}

TEST(Library, StatsAreWrittenOnlyAsFarAsTheCallersStructGoes) {
  devreg::MapManager manager;
  manager.map(nullptr, nullptr, nullptr, [](void*, void*) { return 0; });
  DevregMapStats older = {offsetof(DevregMapStats, double_maps), 99, 99};
  EXPECT_EQ(memory_map_manager_get_stats(manager.handle(), &older), DEVREG_OK);
  EXPECT_EQ(std::vector({older.struct_size, older.open_mappings, older.double_maps}),
            std::vector<uint64_t>({16, 1, 99}));
}

TEST(Library, EveryStatusHasATextOfItsOwn) {
  std::set<std::string> texts;
  for (DevregStatus status = DEVREG_OK; status <= DEVREG_COMPILE_FAILED; ++status)
    EXPECT_TRUE(texts.insert(devreg_status_text(status)).second) << status;
  EXPECT_STREQ(devreg_status_text(DEVREG_NOT_FOUND), "not found");
  EXPECT_STREQ(devreg_status_text(-1), "unknown status");
  EXPECT_FALSE(texts.count("unknown status"));
}

TEST(Library, TheStateCanBeDumpedWhileObjectsComeAndGo) {
  std::atomic<int> busy{2};
  together(3, [&](int t) {
    if (t == 2) {
      while (busy) ASSERT_TRUE(mentions(devreg::dump_state(), {"\"var_managers\""}));
      return;
    }
    for (int round = 0; round < 200; ++round) {
      devreg::CubinRegistry().insert("key", devreg::Cubin("image"));
      const devreg::Lease lease(t);
      devreg::pool::manager(t).get_or_create("w", 0, 8);
    }
    --busy;
  });
  EXPECT_TRUE(mentions(devreg::dump_state(), {"\"var_managers\": []", "\"cubin_registries\": []"}));
}
