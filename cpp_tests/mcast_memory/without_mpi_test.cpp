#include <gtest/gtest.h>

#include "tensorrt_llm/runtime/mcastDeviceMemory.h"

TEST(McastDeviceMemory, CompilesWithoutMpiAndSaysWhyItCannotBeMade) {
  try {
    tensorrt_llm::runtime::McastDeviceMemory memory(64, 1, 0, 0, false, 0);
    ADD_FAILURE() << "it was made";
  } catch (const tensorrt_llm::common::TllmException& error) {
    EXPECT_STREQ(error.what(), "multicast memory needs a build with ENABLE_MULTI_DEVICE");
  }
}
