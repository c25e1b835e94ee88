#include "support/testing.h"

using namespace support;

namespace {

void cause_a_warning() {
  devreg::MapManager manager;
  for (int n = 0; n < 2; ++n) manager.map(address(1), nullptr, nullptr, [](void*, void*) { return 0; });
}

}  // namespace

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

TEST(Library, WarningsReachStandardErrorOnlyIfAsked) {
  const auto printed = [](const char* setting) {
    setting ? setenv("DEVREG_LOG", setting, 1) : unsetenv("DEVREG_LOG");
    testing::internal::CaptureStderr();
    cause_a_warning();
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(printed("1"), "devreg: storage 0x200000 was mapped again while mapped at 0x0\n");
  EXPECT_EQ(printed("0") + printed("") + printed(nullptr), "");
}

TEST(Library, RemovingTheLoggerWaitsForItAndALoggerMayRemoveItself) {
  Event logging;
  std::atomic<int> finished{0};
  auto logger = std::make_unique<devreg::Logger>([&](const char*) { logging.set(), linger(), ++finished; });
  together(2, [&](int t) {
    if (t == 0) return cause_a_warning();
    logging.wait();
    logger.reset();
    EXPECT_EQ(finished, 1);
  });
  const devreg::Logger once([&](const char*) { devreg_logger_set(nullptr, nullptr), ++finished; });
  cause_a_warning();
  cause_a_warning();
  EXPECT_EQ(finished, 2);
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
