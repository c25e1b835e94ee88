#include "common/memory_map_manager.hpp"
#include "plugin.h"
#include "support/heap.h"
#include "support/testing.h"

namespace impl = dnnl::impl;

namespace {

struct usm_tag;
struct buffer_tag;
using Usm = impl::memory_map_manager_t<usm_tag>;

impl::status_t decline(impl::stream_t*, void*) { return impl::status::invalid_arguments; }

}  // namespace

TEST(Dnnl, EachTagHasItsOwnMappings) {
  Usm::instance().map(nullptr, nullptr, nullptr,
                      [](impl::stream_t*, void*) { return impl::status::success; });
  EXPECT_EQ(impl::memory_map_manager_t<buffer_tag>::instance().unmap(nullptr, nullptr, nullptr),
            impl::status::runtime_error);
  EXPECT_EQ(Usm::instance().unmap(nullptr, nullptr, nullptr), impl::status::success);
}

TEST(Dnnl, TakesWhateverConvertsToItsFunctionTypeAndPassesItsStatusOn) {
  Usm manager;
  const auto unmap = [&] { return manager.unmap(nullptr, nullptr, nullptr); };
  manager.map(nullptr, nullptr, nullptr, decline);
  EXPECT_EQ(unmap(), impl::status::invalid_arguments);
  const Usm::unmap_func_type function = decline;
  manager.map(nullptr, nullptr, nullptr, function);
  EXPECT_EQ(unmap(), impl::status::invalid_arguments);
  manager.map(nullptr, nullptr, nullptr, {});
  EXPECT_THROW(unmap(), std::bad_function_call);
}

TEST(Dnnl, ADoubleMapReachesTheHostsLog) {
  testing::internal::CaptureStdout();
  Usm manager;
  for (int twice = 0; twice < 2; ++twice) manager.map(nullptr, nullptr, nullptr, decline);
  EXPECT_TRUE(support::mentions(testing::internal::GetCapturedStdout(), {"common,warning,devreg,", "map"}));
}

TEST(DnnlPlugin, AStaticDestructorCanUnmapAndUnloadingLeaksNothing) {
  constexpr int kReloads = 100;
  ptrdiff_t before = 0;
  for (int round = -10; round < kReloads; ++round) {
    if (round == 0) before = support::heap_in_use();
    int late_status = -1;
    const Plugin plugin(PLUGIN_dnnl);
    plugin.call<void>("plugin_map", &late_status);
    plugin.unload();
    ASSERT_EQ(late_status, impl::status::success);
  }
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the heap is not compared: ASan adds an exit handler at each load, and never removes it";
#endif
  EXPECT_EQ(support::heap_in_use() - before, 0);
}

// At exit, another thread may still be using the manager.
TEST(DnnlPlugin, OpenMappingsAreDroppedAtUnloadButNotAtExit) {
  const auto map_then = [](void (*leave)(const Plugin&)) {
    const Plugin plugin(PLUGIN_dnnl);
    plugin.call<void>("plugin_map_for_good", +[](void*) { std::_Exit(7); });
    leave(plugin);
    std::exit(0);
  };
  EXPECT_EXIT(map_then([](const Plugin& plugin) { plugin.unload(); }), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(map_then([](const Plugin&) {}), testing::ExitedWithCode(0), "");
}
