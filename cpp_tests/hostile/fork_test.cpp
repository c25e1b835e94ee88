#include <optional>

#include "hostile.h"

namespace hostile {
namespace {

using ForkedChild = cuda_double::Test;

TEST_F(ForkedChild, KeepsTheRegistriesButMakesNoDriverCallAndFreesNoDeviceMemory) {
  Memory memory;
  std::optional<devreg::Allocator> allocator(memory.options());
  std::optional<devreg::VarManager> on_gpu(devreg_allocator_cuda());
  devreg::VarManager on_host_device(allocator->handle());
  void* const weight = on_gpu->get_or_create("weight", 0, 8);
  on_host_device.get_or_create("weight", 0, 8);
  devreg::CubinRegistry cubins;
  cubins.insert_compiled("key", loadable, true);
  const DevregMulticastOptions options = one_rank();
  DevregMulticast* buffer;
  ASSERT_EQ(devreg_multicast_create(&options, gather_alone, nullptr, &buffer), DEVREG_OK);
  const int calls = cuda_double::calls();

  in_child([&] {
    support::Warnings warnings;
    EXPECT_TRUE(every_registry_works());
    EXPECT_EQ(on_gpu->find("weight", 0), weight);
    for (const Hook& call : std::initializer_list<Hook>{
             [&] { cubins.find("key")->launch({1, 1, 1}, {1, 1, 1}, nullptr, nullptr); },
             [&] { loadable().initialize(); }, [&] { on_gpu->get_or_create("new", 0, 8); }}) {
      EXPECT_TRUE(support::throws(call, DEVREG_UNAVAILABLE, {"fork"}));
    }
    cubins.clear();
    on_gpu.reset();
    allocator.reset();
    devreg_multicast_destroy(buffer);
    EXPECT_EQ(cuda_double::calls(), calls);
    EXPECT_EQ(memory.live, 1);
    EXPECT_EQ(warnings.lines(), std::vector<std::string>{});
  });
  devreg_multicast_destroy(buffer);
}

// Forks while another thread is inside `call`'s callback. The child does not get that thread.
void fork_during(const std::function<void(const Hook& callback)>& call, const Hook& child) {
  support::Event entered, forked;
  std::thread caller(call, [&] { entered.set(), forked.wait(); });
  entered.wait();
  in_child(child);
  forked.set();
  caller.join();
}

TEST_F(ForkedChild, IsRefusedWhatAThreadOfItsParentWasWorkingOnInsteadOfWaitingForEver) {
  devreg::CubinRegistry cubins;
  devreg::VarManager variables;
  devreg::MapManager mappings;
  const std::function<void(const Hook&)> calls[] = {
      [&](const Hook& hook) {
        cubins.insert_compiled("key", [&] { return hook(), devreg::Cubin("image"); });
      },
      [&](const Hook& hook) { variables.get_or_load("key", 0, 8, [&](void*, size_t) { hook(); }); },
      [&](const Hook& hook) {
        devreg::check(mappings.map(address(1), nullptr, nullptr, [&](void*, void*) { return hook(), 0; }));
        devreg::check(mappings.unmap(address(1), nullptr, nullptr));
      }};
  for (const auto& call : calls) {
    fork_during(call, [&] {
      EXPECT_TRUE(support::throws([&] { call([] {}); }, DEVREG_UNAVAILABLE, {"fork"}));
      EXPECT_TRUE(every_registry_works());
    });
  }
}

// Static destructors do these when the child exits.
TEST_F(ForkedChild, CanDestroyAnAllocatorOrALoggerThatAThreadOfItsParentWasIn) {
  Memory memory;
  std::optional<devreg::Allocator> allocator(memory.options());
  devreg::VarManager variables(allocator->handle());
  fork_during([&](const Hook& hook) { memory.in_allocate = hook, variables.get_or_create("key", 0, 8); },
              [&] { allocator.reset(); });

  const auto warn = [](const Hook& hook) {
    const devreg::Logger logger([&](const char*) { hook(); });
    devreg::MapManager mappings;
    for (int twice = 0; twice < 2; ++twice)
      mappings.map(nullptr, nullptr, nullptr, [](void*, void*) { return 0; });
  };
  fork_during(warn, [] { devreg_logger_set(nullptr, nullptr); });
}

}  // namespace
}  // namespace hostile
