#include <gtest/gtest.h>

#include <optional>

#include "device.h"
#include "om2_rt_var_manager.h"

TEST(GeSuccessor, TwoModelsShareOneUploadUntilTheSecondIsUnloaded) {
  std::optional<gert::Om2RTVarManager> first(7), second(7);
  int uploads = 0;
  const auto copy = [&](void*, size_t) { return ++uploads, ge::SUCCESS; };
  char arena[32];
  void* addr = nullptr;
  EXPECT_EQ(first->SetExternalVar("external", 0, sizeof arena, arena), ge::SUCCESS);
  EXPECT_EQ(first->GetOrCreateVarAddr("weight", 0, 64, addr), ge::SUCCESS);
  EXPECT_EQ(first->CommitVarData("weight", 0, 64, copy), ge::SUCCESS);
  EXPECT_EQ(second->CommitVarData("weight", 0, 64, copy), ge::SUCCESS);
  EXPECT_EQ(uploads, 1);

  first.reset();
  EXPECT_TRUE(second->TryGetVarAddr("external", 0, addr) && addr == arena);
  EXPECT_EQ(Device::Get().live.size(), 1u);
  second.reset();
  EXPECT_EQ(Device::Get().live.size() + Device::Get().bad_frees, 0u);
}
