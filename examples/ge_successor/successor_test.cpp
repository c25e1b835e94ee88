#include <gtest/gtest.h>

#include <utility>

#include "device.h"
#include "om2_rt_var_manager.h"

namespace {

class GeSuccessor : public testing::Test {
 protected:
  GeSuccessor() { entry.var_key = "w", entry.size = 4; }

  void use_arena(uint64_t offset) {
    manager.external_var_addr_ = arena;
    manager.external_var_size_ = sizeof arena;
    entry.logic_addr = manager.logic_var_base_ + offset;
  }

  ge::Status resolve() { return manager.GetVarDevAddr(entry, 0, addr); }

  Device& device = Device::Get();
  uint8_t arena[16] = {};
  gert::Om2RTVarManager manager;
  gert::RTVarEntry entry;
  void* addr = nullptr;
};

}  // namespace

TEST_F(GeSuccessor, AFailedUploadIsRepeatedAndASuccessfulOneIsNot) {
  use_arena(8);
  entry.init_data = {1, 2, 3, 4};
  device.copies_to_fail = 1;
  EXPECT_EQ(resolve(), ge::FAILED);
  EXPECT_FALSE(manager.IsLoaded(entry, 0));
  EXPECT_EQ(resolve(), ge::SUCCESS);
  EXPECT_TRUE(manager.IsLoaded(entry, 0));
  EXPECT_EQ(std::exchange(arena[11], 9), 4);
  EXPECT_EQ(resolve(), ge::SUCCESS);
  EXPECT_EQ(arena[11], 9);
}

TEST_F(GeSuccessor, FinalizeFreesNothingInTheCallersArena) {
  use_arena(12);
  ASSERT_EQ(resolve(), ge::SUCCESS);
  EXPECT_EQ(addr, arena + 12);
  manager.Finalize();
  EXPECT_EQ(device.bad_frees, 0u);
  use_arena(13);
  EXPECT_EQ(resolve(), ge::FAILED);
}

TEST_F(GeSuccessor, TheMemoryTypeReachesTheAllocatorAndFileConstantsHaveKeysOfTheirOwn) {
  entry.memory_type = 0;
  ASSERT_EQ(resolve(), ge::SUCCESS);
  EXPECT_EQ(device.calls.back(), "alloc 4 type 0 module 0");
  EXPECT_FALSE(manager.TryGetVarAddr("w", 0, addr));
  EXPECT_EQ(manager.GetOrCreateVarAddr("w", 0, 8, addr), ge::SUCCESS);
  EXPECT_EQ(device.calls.back(), "alloc 8 type 2 module 0");
  manager.Finalize();
  EXPECT_TRUE(device.live.empty());
}

TEST_F(GeSuccessor, ConvertedDataLoadsAVariableOrReplacesItsInitialData) {
  use_arena(0);
  ASSERT_EQ(resolve(), ge::SUCCESS);
  for (const std::vector<uint8_t>& converted : {std::vector<uint8_t>{1, 2, 3, 4}, {5, 6, 7, 8}}) {
    std::vector<uint8_t> read;
    EXPECT_EQ(manager.CopyVarToDevice(entry, 0, converted), ge::SUCCESS);
    EXPECT_TRUE(manager.IsLoaded(entry, 0));
    EXPECT_EQ(manager.CopyVarFromDevice(entry, 0, read), ge::SUCCESS);
    EXPECT_EQ(read, converted);
  }
}

TEST_F(GeSuccessor, SizeZeroHasAnAddressOnlyInTheCallersMemoryAndTakesNoData) {
  entry.size = 0;
  EXPECT_EQ(resolve(), ge::SUCCESS);
  EXPECT_EQ(addr, nullptr);
  entry.init_data = {1};
  EXPECT_EQ(resolve(), ge::FAILED);

  use_arena(sizeof arena);
  EXPECT_EQ(resolve(), ge::FAILED);
  entry.init_data.clear();
  EXPECT_EQ(resolve(), ge::SUCCESS);
  EXPECT_EQ(addr, arena + sizeof arena);
}
