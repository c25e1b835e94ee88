#include <algorithm>

#include "device.h"
#include "runtime/om2/om2_var_manager.h"
#include "trace.h"

namespace parity {
namespace {

using GeTrace = Trace;

TEST_F(GeTrace, Variables) {
  using gert::Om2VarManager;
  std::vector<std::string> keys = {"", {"a\0b", 3}, {"a\0c", 3}, "a", "\xFF\xFE", "%s%n"};
  for (size_t i = 0; i < 30; ++i)
    keys.push_back("weight_" + std::string(i * 9, 'f') + ":" + std::to_string(i));
  Device& device = Device::Get();
  device.before_alloc = [&](size_t) { return roll(10) != 0; };
  auto& pool = gert::Om2VarManagerPool::Instance();
  gert::Om2VarManagerPtr held[] = {pool.GetManager(0), pool.GetManager(1), std::make_shared<Om2VarManager>()};

  for (int step = 0; step < 30000; ++step) {
    gert::Om2VarManagerPtr& manager = held[roll(3)];
    const unsigned action = roll(1000);
    const uint64_t session = roll(4) - uint64_t{1};
    const uint32_t card = roll(3) - 1U;
    const std::string& key = keys[roll(keys.size())];
    void* addr = pointer(999999);
    if (action < 500) {
      const ge::Status result = manager->GetOrCreateVarAddr(key, card, roll(3) * size_t{64}, addr);
      note("create", result, number(addr));
    } else if (action < 960) {
      const bool found = static_cast<const Om2VarManager&>(*manager).TryGetVarAddr(key, card, addr);
      note("get", found, number(addr));
    } else if (action < 985) {
      manager = pool.GetManager(session);
      note("same", held[0] == held[1], held[1] == held[2], manager == pool.GetManager(session));
    } else if (action < 990) {
      manager = std::make_shared<Om2VarManager>();
    } else if (action < 994) {
      manager->Finalize();
    } else if (action < 999) {
      pool.RemoveManager(session);
    } else {
      pool.Destroy();
    }
    std::sort(device.calls.begin(), device.calls.end());  // frees may come in any order within one call
    for (const std::string& call : device.calls) note(call);
    device.calls.clear();
  }

  for (gert::Om2VarManagerPtr& manager : held) manager.reset();
  pool.Destroy();
  device.before_alloc = nullptr;
  note("left", device.live.size(), "bad frees", device.bad_frees);
  expect_the_originals_answers("ge_variables.txt");
}

}  // namespace
}  // namespace parity
