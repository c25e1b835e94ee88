#include "device.h"
#include "plugin.h"
#include "runtime/om2/om2_var_manager.h"
#include "support/testing.h"

using namespace support;
using gert::Om2VarManagerPool;

namespace {

struct GePlugin : Plugin {
  using Plugin::Plugin;
  void* weight(uint64_t session, const char* key) const { return call<void*>("plugin_weight", session, key); }
};

}  // namespace

TEST(Ge, ASessionIsOneSharedPointerThatThePoolHolds) {
  Om2VarManagerPool& pool = Om2VarManagerPool::Instance();
  gert::Om2VarManagerPtr seen[8];
  together(8, [&](int t) { seen[t] = pool.GetManager(0); });
  const std::weak_ptr<gert::Om2VarManager> weak = seen[0];
  for (gert::Om2VarManagerPtr& manager : seen) EXPECT_EQ(std::exchange(manager, nullptr), weak.lock());
  EXPECT_EQ(weak.use_count(), 1);
  pool.RemoveManager(0);
  EXPECT_TRUE(weak.expired());
}

TEST(Ge, AFailureIsFailedWithALogLineThatKeepsTheKeyAsText) {
  gert::Om2VarManager manager;
  void* addr = nullptr;
  ASSERT_EQ(manager.GetOrCreateVarAddr("%s%n", 0, 64, addr), ge::SUCCESS);
  EXPECT_EQ(Device::Get().calls.back(), "alloc 64 type 2 module 0");
  EXPECT_EQ(manager.GetOrCreateVarAddr("%s%n", 0, 128, addr), ge::FAILED);
  EXPECT_EQ(addr, nullptr);
  EXPECT_TRUE(mentions(Device::Get().last_log, {"%s%n", "64", "128"}));
}

TEST(Ge, ALoadersOwnStatusComesBackAndTheNextLoaderRuns) {
  gert::Om2VarManager manager;
  void* addr = nullptr;
  EXPECT_EQ(
      manager.GetOrLoadVarAddr("w", 0, 64, [](void*) { return ge::PARAM_INVALID; }, addr), ge::PARAM_INVALID);
  EXPECT_EQ(addr, nullptr);
  void* written = nullptr;
  EXPECT_EQ(manager.GetOrLoadVarAddr(
                "w", 0, 64, [&](void* to) { return written = to, ge::SUCCESS; }, addr),
            ge::SUCCESS);
  EXPECT_EQ(manager.GetOrLoadVarAddr("w", 0, 64, [](void*) { return ge::FAILED; }, addr), ge::SUCCESS);
  EXPECT_EQ(addr, written);
}

TEST(Ge, LeasesAndAbandonWorkThroughThePool) {
  Om2VarManagerPool& pool = Om2VarManagerPool::Instance();
  const devreg::Lease lease = pool.Lease(5);
  void* addr = nullptr;
  pool.GetManager(5)->GetOrCreateVarAddr("w", 0, 64, addr);
  pool.RemoveManager(5);
  EXPECT_TRUE(pool.GetManager(5)->TryGetVarAddr("w", 0, addr));
  pool.Abandon();
  EXPECT_EQ(Device::Get().live.erase(reinterpret_cast<uintptr_t>(addr)), 1u) << "it was not freed";
}

TEST(Ge, TheDefaultMemoryTypeIsHbmAndNoOther) {
  gert::Om2VarManager manager;
  void* addr = nullptr;
  ASSERT_EQ(manager.GetOrCreateVarAddr("w", 0, 64, addr), ge::SUCCESS);
  EXPECT_EQ(manager.GetOrCreateVarAddr("w", 0, 64, RT_MEMORY_HBM, addr), ge::SUCCESS);
  EXPECT_EQ(manager.GetOrCreateVarAddr("w", 0, 64, RT_MEMORY_HBM + 1, addr), ge::FAILED);
}

TEST(Ge, AGlobalsDestructorFindsItsVariablesAndCanAllocate) {
  struct Trainer {
    ~Trainer() {
      void* scratch;
      const bool is_kept = Device::Get().live.count(reinterpret_cast<uintptr_t>(weight)) == 1;
      std::_Exit(is_kept && variables->GetOrCreateVarAddr("scratch", 0, 64, scratch) == ge::SUCCESS ? 7 : 1);
    }
    gert::Om2VarManagerPtr variables;
    void* weight;
  };
  const auto train = [](gert::Om2VarManagerPtr (*get_manager)()) {
    Device::Get();
    static Trainer trainer;  // made before anything of the header's
    trainer.variables = get_manager();
    trainer.variables->GetOrCreateVarAddr("weight", 0, 64, trainer.weight);
    std::exit(0);
  };
  EXPECT_EXIT(train([] { return std::make_shared<gert::Om2VarManager>(); }), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(train([] { return Om2VarManagerPool::Instance().GetManager(1); }), testing::ExitedWithCode(7),
              "");
}

TEST(GePlugins, AnIdleOneCanBeUnloadedWhileAnotherAllocates) {
  const GePlugin idle(PLUGIN_hidden), busy(PLUGIN_default);
  idle.weight(1, "earlier");
  Event allocating, unloaded;
  // The idle plugin's own static destructor allocates too, on this thread.
  Device::Get().before_alloc = [&, main = std::this_thread::get_id()](size_t) {
    if (std::this_thread::get_id() != main) allocating.set(), unloaded.wait();
    return true;
  };
  std::thread model([&] { EXPECT_NE(busy.weight(1, "later"), nullptr); });
  allocating.wait();
  idle.unload();
  unloaded.set();
  model.join();
  Device::Get().before_alloc = nullptr;
  busy.unload();
}

// The plugins must be the header's only users in the process, as they are when ctest runs one case.
TEST(GePlugins, TwoSeeOnePoolAndEitherMayBeUnloadedFirst) {
  if (devreg::dump_state().find("ge.om2") != std::string::npos) GTEST_SKIP() << "needs a process of its own";
  for (const auto& [a, b] : {std::pair{PLUGIN_hidden, PLUGIN_default}, {PLUGIN_default, PLUGIN_hidden}}) {
    const GePlugin first(a), second(b);
    void* const shared = first.weight(1, "shared");
    EXPECT_EQ(second.weight(1, "shared"), shared);
    first.unload();
    EXPECT_EQ(second.weight(1, "shared"), shared);
    EXPECT_NE(second.weight(1, "later"), nullptr);
    devreg::pool::remove(99);
    EXPECT_EQ(Device::Get().live.size(), 2u);

    second.unload();
    EXPECT_TRUE(Device::Get().live.empty()) << "the last to go frees everything";
    EXPECT_TRUE(mentions(devreg::dump_state(), {"\"sessions\": []"}));
    devreg::pool::destroy();
  }
  EXPECT_EQ(Device::Get().bad_frees, 0u);
}

TEST(GePlugins, AFailedFreeIsLoggedOnceWhicheverOfThemRemain) {
  Device& device = Device::Get();
  const GePlugin first(PLUGIN_hidden), second(PLUGIN_default);
  const auto expect_one_line = [&] {
    second.weight(1, "%s%n");
    device.log_lines = 0;
    device.free_result = 507899;
    (void)Om2VarManagerPool_RemoveManager(1);
    device.free_result = 0;
    EXPECT_EQ(device.log_lines, 1u);
    EXPECT_TRUE(mentions(device.last_log, {"507899"}));
  };
  first.weight(2, "w");
  expect_one_line();
  first.unload();
  expect_one_line();
  second.unload();
}
